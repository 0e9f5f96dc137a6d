"""The files and folders of a project that a script imports or names, found without running it."""

import ast
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from promptdiff.contracts.folders import is_content

SCRIPT_SUFFIXES = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs")
# It may follow a folder that the code computes, as in `${__dirname}/rules.md`.
_QUOTED_PATH = re.compile(r"""(?:["'`]/?|\}/)([\w.@-][\w./@-]*(?<=\w))(?=[/"'`])""")


def top_of(path: Path) -> Path | None:
    return next((folder for folder in path.parents if (folder / ".git").exists()), None)


def used_by(entry: Path, top: Path) -> list[Path]:
    """The entry first, and only what is under `top`. Both are absolute."""
    found, known = [entry], {entry, *entry.parents}
    for file in found:
        for named in _named_by(file, top):
            path = Path(os.path.normpath(named))
            if path not in known and top in path.parents and os.path.exists(path):
                known.add(path)
                parts = path.relative_to(os.path.commonpath([path, entry])).parts
                is_own = all(is_content(part) and not _is_installed(part) for part in parts)
                found += [path] if is_own else []
    return found


def _is_installed(name: str) -> bool:
    return name.startswith(".") or name in ("node_modules", "venv")


def _named_by(file: Path, top: Path) -> Iterator[Path]:
    if file.suffix not in (".py", *SCRIPT_SUFFIXES) or not file.is_file():
        return
    folders = [folder for folder in file.parents if folder == top or top in folder.parents]
    for written in dict.fromkeys(_QUOTED_PATH.findall(file.read_text("utf-8", "replace"))):
        yield from (folder / written for folder in folders if len(written) < 200)
        if written.startswith(".") and file.suffix != ".py":
            stem = re.sub(r"\.[mc]?js$", "", written)  # TypeScript imports x.ts as x.js
            for suffix in (*SCRIPT_SUFFIXES, ".json"):
                yield from (file.parent / f"{stem}{end}{suffix}" for end in ("", "/index"))
    for level, module in _imports(file) if file.suffix == ".py" else ():
        for folder in file.parents[level - 1 : level] if level else [*folders, top / "src"]:
            for count in range(1, len(module) + 1):
                place = folder.joinpath(*module[:count])
                yield from (place.with_suffix(".py"), place / "__init__.py")


def _imports(file: Path) -> Iterator[tuple[int, list[str]]]:
    """How many dots each starts with, and its names."""
    with suppress(SyntaxError, ValueError, RecursionError):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((0, each.name.split(".")) for each in node.names)
            elif isinstance(node, ast.ImportFrom):
                start = node.module.split(".") if node.module else []
                yield from ((node.level, [*start, each.name]) for each in node.names)

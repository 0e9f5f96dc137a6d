"""Drafts for an application: a Python function or a script that answers one scenario."""

import ast
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from promptdiff.authoring.init.draft import Draft, scalar
from promptdiff.contracts.folders import is_content
from promptdiff.errors import Refusal

Function = ast.FunctionDef | ast.AsyncFunctionDef

_SCENARIO_KEYS = ("prompt", "vars", "messages")
_PROGRAMS = {".py": "python3"} | dict.fromkeys((".js", ".mjs", ".cjs", ".ts", ".mts"), "node")
_SCRIPT_SUFFIXES = (".ts", ".tsx", ".mts", ".js", ".jsx", ".mjs", ".cjs")
_READS_STDIN = re.compile(r"""readFileSync\(\s*(0|["']/dev/stdin)|\b(process|sys)\.stdin\b""")
_READS_SCENARIO = re.compile(r"""[.\["'{]\s*(prompt|vars|messages)\b""")
_QUOTED_PATH = re.compile(r"""["'`]([\w./@-]*\w)[/"'`]""")


def functions_in(path: Path) -> dict[str, Function]:
    with suppress(SyntaxError, ValueError, RecursionError):
        body = ast.parse(path.read_bytes()).body
        return {node.name: node for node in body if isinstance(node, Function)}
    return {}


def takes_scenario(function: Function) -> bool:
    """Whether its one argument is seen to be used as the dict that `app` passes."""
    arguments = [*function.args.posonlyargs, *function.args.args]
    if not arguments or len(arguments) - len(function.args.defaults) > 1:
        return False
    keys = "|".join(_SCENARIO_KEYS)
    return bool(re.search(rf"\b{arguments[0].arg}(\[|\.get\()'({keys})'", ast.unparse(function)))


def reads_scenario(path: Path) -> bool:
    text = path.read_text("utf-8", "replace")
    is_script = path.suffix in _PROGRAMS
    return is_script and bool(_READS_STDIN.search(text) and _READS_SCENARIO.search(text))


def function_draft(path: Path, function: Function) -> Draft:
    if not takes_scenario(function):
        is_async = isinstance(function, ast.AsyncFunctionDef)
        raise Refusal(
            f"{path}#{function.name} does not take a scenario, which is a dict with `prompt`, "
            "`vars` and `messages`. Add a function that does, and name that one:\n"
            f"  {'async ' * is_async}def answer_scenario(scenario):\n"
            f'      return {"await " * is_async}{function.name}(scenario["prompt"])'
        )
    return _draft(f"function: {scalar(f'{path.name}#{function.name}')}", path)


def command_draft(path: Path) -> Draft:
    return _draft(f"command: {scalar(shlex.join([_PROGRAMS[path.suffix], path.name]))}", path)


def _draft(entry: str, path: Path) -> Draft:
    path = Path(os.path.abspath(path))
    top = next((folder for folder in path.parents if (folder / ".git").exists()), None)
    found = _inputs(path, top or path.parent)
    written = (f"/{p.relative_to(top)}" if top else str(p.relative_to(path.parent)) for p in found)
    globs = (f"{each}/**" if p.is_dir() else each for each, p in zip(written, found, strict=True))
    return Draft(
        arm=[
            "app:",
            f"  {entry}",
            "  # It sees only these files, and only they are gated. Add any that it reads.",
            f"  inputs: [{', '.join(map(scalar, globs))}]",
        ]
    )


def _inputs(entry: Path, top: Path) -> list[Path]:
    """The folders of the files that the code imports or names. In the top folder, those files."""
    found, pending = {entry}, [entry]
    while pending:
        for path in _named_by(pending.pop(), top):
            path = Path(os.path.normpath(path))
            parts = path.relative_to(top).parts if top in path.parents else ()
            is_own = parts and all(is_content(p) and not _is_installed(p) for p in parts)
            if is_own and path not in found and os.path.exists(path):
                found.add(path)
                pending += [path] if path.is_file() else []
    places = {path if path.is_dir() or path.parent == top else path.parent for path in found}
    return sorted(place for place in places if places.isdisjoint(place.parents))


def _is_installed(name: str) -> bool:
    return name.startswith(".") or name in ("node_modules", "venv")


def _named_by(file: Path, top: Path) -> Iterator[Path]:
    if file.suffix not in (".py", *_SCRIPT_SUFFIXES):
        return
    folders = [folder for folder in file.parents if folder == top or top in folder.parents]
    for written in set(_QUOTED_PATH.findall(file.read_text("utf-8", "replace"))):
        yield from (folder / written for folder in folders if len(written) < 200)
        if written.startswith(".") and file.suffix != ".py":
            stem = re.sub(r"\.[mc]?js$", "", written)  # TypeScript imports x.ts as x.js
            for suffix in _SCRIPT_SUFFIXES:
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

"""The user's code that a config names as `file://FILE:NAME`, read without running it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from promptdiff.authoring.importing.draft import Draft, NotCarried
from promptdiff.authoring.importing.promptfoo import files

_JS_IMPORT = re.compile(
    r"""(?:\brequire\(|\bimport\(|^\s*(?:import|export|\})[^'"\n]*?(?:from)?)\s*['"]([^'"\n]+)['"]\s*(?:\)|;?\s*$)""",
    re.MULTILINE,
)
_PYTHON_IMPORT = re.compile(r"^\s*(?:from|import) +\.?(\w+)", re.MULTILINE)
_NODE_MODULES = re.compile(
    r"node:.*|(assert|buffer|child_process|crypto|events|fs|http|https|os|path|process|stream|url"
    r"|util|vm|zlib)(/.*)?"
)


class Code(NamedTuple):
    texts: dict[str, str]  # of its file and then of those that it imports, by path
    function: str  # with its colon, or empty
    packages: list[str]  # those of npm's that it imports

    @property
    def path(self) -> str:
        return next(iter(self.texts))


def read_code(folder: str, written: str) -> Code:
    file, colon, function = written.removeprefix(files.FILE).partition(":")
    if not file.endswith((*files.JAVASCRIPT, ".py")):
        raise NotCarried(f"{file} is neither JavaScript nor Python")
    paths, texts, packages = [files.path_of(folder, file)], {}, []
    for path in paths:
        texts[path] = text = files.text_in(path)
        names = [] if path.endswith(".py") else _JS_IMPORT.findall(text)
        packages += [each for each in names if each[0] != "." and not _NODE_MODULES.fullmatch(each)]
        found = _in_python(paths[0], text) if path.endswith(".py") else _in_node(path, names)
        paths += [each for each in dict.fromkeys(found) if each not in paths]
    return Code(texts, colon + function, packages)


def add_loader(draft: Draft, inputs: list[str]) -> list[str]:
    """The scripts that a script of ours needs, to run the user's files among these inputs."""
    has_python = any(each.endswith(".py") for each in inputs)
    return list(map(draft.add_script, ["user_code.mjs", *["user_code.py"] * has_python]))


def _in_python(script: str, text: str) -> Iterator[str]:
    """The modules and whole packages beside the script that the text imports."""
    for name in _PYTHON_IMPORT.findall(text):
        path = files.path_of(os.path.dirname(script), name)
        if os.path.isfile(f"{path}.py"):
            yield f"{path}.py"
        yield from map(str, sorted(Path(path).rglob("*.py")))


def _in_node(path: str, names: list[str]) -> Iterator[str]:
    for name in (each for each in names if each.startswith(".")):
        endings = ("", ".js", ".json", "/index.js")
        paths = (files.path_of(os.path.dirname(path), name + ending) for ending in endings)
        yield from list(filter(os.path.isfile, paths))[:1]

"""The user's code that a config names as `file://FILE:NAME`, read without running it."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from promptdiff.authoring.importing.draft import Draft, NotCarried
from promptdiff.authoring.importing.promptfoo import files
from promptdiff.authoring.used_files import top_of, used_by

_SUFFIXES = (*files.JAVASCRIPT, ".py")
_JS_IMPORT = re.compile(
    r"""(?:\b(?:require|import)\(|^import |^(?:import|export|\})[^'"\n]* from )"""
    r"""['"]([^.'"\n][^'"\n]*)['"]""",
    re.MULTILINE,
)
_NODE_MODULES = re.compile(
    r"node:.*|(assert|buffer|child_process|crypto|events|fs|http|https|os|path|process|stream|url"
    r"|util|vm|zlib)(/.*)?"
)


class Code(NamedTuple):
    paths: list[str]  # its file, and then the files and folders that it imports or names
    function: str  # with its colon, or empty
    texts: dict[str, str]  # of the paths that are code

    @property
    def packages(self) -> list[str]:
        """Those of npm's that it imports."""
        scripts = (text for path, text in self.texts.items() if not path.endswith(".py"))
        names = (name for text in scripts for name in _JS_IMPORT.findall(text))
        return [name for name in names if not _NODE_MODULES.fullmatch(name)]


def code_path(folder: str, written: str) -> str:
    """Raises NotCarried for a file that cannot be run."""
    file = written.removeprefix(files.FILE).partition(":")[0]
    if not file.endswith(_SUFFIXES):
        raise NotCarried(f"{file} is neither JavaScript nor Python")
    files.text_in(path := files.path_of(folder, file))
    return path


def read_code(folder: str, written: str) -> Code:
    entry = Path(os.path.abspath(code_path(folder, written)))
    top = top_of(entry) or Path(os.path.commonpath([entry, os.path.abspath(folder), Path.cwd()]))
    paths = list(map(os.path.relpath, used_by(entry, top)))
    scripts = (path for path in paths if path.endswith(_SUFFIXES) and os.path.isfile(path))
    _, colon, function = written.removeprefix(files.FILE).partition(":")
    texts = {path: Path(path).read_text("utf-8", "replace") for path in scripts}
    return Code(paths, colon + function, texts)


def add_loader(draft: Draft, inputs: list[str]) -> list[str]:
    """The scripts that a script of ours needs, to run the user's files among these inputs."""
    has_python = any(each.endswith(".py") for each in inputs)
    return list(map(draft.add_script, ["user_code.mjs", *["user_code.py"] * has_python]))

"""The files that a `command` or `python` grader needs, which are copied to where it runs."""

import hashlib
from typing import NamedTuple

from promptdiff.contracts.folders import Mount, place_of
from promptdiff.errors import Refusal, within
from promptdiff.files.source import Input
from promptdiff.suite.format.keys import CommandKeys, PythonKeys
from promptdiff.suite.reader import Reader, sandbox_path


class GraderInput(NamedTuple):
    path: str  # from the command's `cwd`
    content: Input

    @property
    def mount(self) -> Mount:
        """Names the content, so that a check stays small however many rows repeat it."""
        source, path = self.content
        is_folder = source.kind(path) == "folder"
        runs = not is_folder and source.is_executable(path)
        key = hashlib.sha256(f"{self.path}\0{runs:d}\0{self.content.content_id}".encode())
        return Mount(self.path if is_folder else ".", key.hexdigest())


def function_parts(grader: PythonKeys) -> tuple[str, str]:
    file, _, name = grader.function.rpartition("#")
    if not file.endswith(".py") or not name.isidentifier():
        raise Refusal(f'function: write "{grader.function}" as FILE.py#NAME, with no space.')
    return file, name


def read_inputs(reader: Reader, grader: CommandKeys | PythonKeys) -> list[GraderInput]:
    written = grader.inputs
    pairs = written.items() if isinstance(written, dict) else zip(written, written, strict=True)
    with within("inputs"):
        found = {sandbox_path(place_of(place)): reader.input(file, None) for place, file in pairs}
    if isinstance(grader, PythonKeys):
        file = function_parts(grader)[0]
        found[sandbox_path(place_of(file))] = reader.input(file)
    return [GraderInput(*each) for each in sorted(found.items(), key=lambda each: each[0])]

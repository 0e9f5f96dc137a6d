"""The files that a command grader needs, which are copied in once the agent has finished."""

import hashlib
from typing import NamedTuple

from promptdiff.contracts.folders import Mount, place_of
from promptdiff.errors import within
from promptdiff.files.source import Input
from promptdiff.suite.format.keys import CommandKeys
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


def read_inputs(reader: Reader, grader: CommandKeys) -> list[GraderInput]:
    written = grader.inputs
    pairs = written.items() if isinstance(written, dict) else zip(written, written, strict=True)
    with within("inputs"):
        found = {sandbox_path(place_of(place)): reader.input(file, None) for place, file in pairs}
    return [GraderInput(*each) for each in sorted(found.items(), key=lambda each: each[0])]

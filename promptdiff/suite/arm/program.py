"""The user's own code as an arm: the files that a `build` command or an application runs in."""

import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from promptdiff.contracts.folders import EXECUTABLE_MODE, FILE_MODE, Export, Folder, FolderEntry
from promptdiff.errors import Refusal
from promptdiff.files.source import Source
from promptdiff.suite.reader import Reader

_WILDCARD = re.compile(r"[*?]")


@dataclass(frozen=True, kw_only=True)
class Program:
    source: Source
    folder: str  # the suite's
    files: tuple[str, ...]
    left_out: tuple[str, ...] = ()  # files of the checkout that this side does not have

    def inputs(self) -> dict[str, Any]:
        """With their paths, unlike the rest of an arm: the code opens them by path."""
        return {
            posixpath.relpath(file, self.folder or "."): self.source.content_id(file)
            for file in self.files
        }

    def beside(self, later: "Program | None") -> Self:
        """Hides the inputs that a later revision adds, which the checkout may already hold."""
        added = set(later.files if later else ()).difference(self.files)
        absent = [file for file in sorted(added) if self.source.kind(file) is None]
        return replace(self, left_out=(*self.left_out, *absent))

    def export(self, keep: Callable[[bytes], str], start: str) -> tuple[Export, Folder]:
        """`keep` stores a file's content and names it. `start` is a folder on disk."""
        source = self.source
        entries = (
            FolderEntry(
                self.place(file),
                EXECUTABLE_MODE if source.is_executable(file) else FILE_MODE,
                keep(source.read(file)),
            )
            for file in self.files
        )
        absent = (os.path.relpath(source.on_disk(file), self.checkout) for file in self.left_out)
        export = Export(
            start=os.path.relpath(start, self._top),
            checkout=os.path.relpath(self.checkout, self._top),
            packages=tuple(map(self.place, dict.fromkeys(self.packages()))),
            left_out=tuple(path for path in absent if not path.startswith("../")),
        )
        return export, Folder(entries=tuple(entries))

    def place(self, path: str) -> str:
        """Where a file or folder is in the export."""
        return os.path.relpath(self.source.on_disk(path), self._top)

    @cached_property
    def checkout(self) -> str:
        start = Path(self.source.on_disk(self.folder))
        return str(next((up for up in (start, *start.parents) if (up / ".git").exists()), start))

    @cached_property
    def _top(self) -> str:
        """Outside git, inputs may lie above the suite's folder."""
        return os.path.commonpath([self.checkout, *map(self.source.on_disk, self.files)])

    def packages(self) -> Iterator[str]:
        """The Python packages that its files are in."""
        for folder in dict.fromkeys(posixpath.dirname(f) for f in self.files if f.endswith(".py")):
            while folder.strip("/") and self._is_package(folder):
                yield folder
                folder = posixpath.dirname(folder)

    def _is_package(self, folder: str) -> bool:
        inside = self.source.on_disk(folder).startswith(f"{self._top}/")
        return inside and self.source.kind(posixpath.join(folder, "__init__.py")) == "file"


def input_files(reader: Reader, written: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted({file for each in written for file in _files(reader, each)}))


def _files(reader: Reader, written: str) -> list[str]:
    source = reader.source
    wildcard = _WILDCARD.search(written)
    if wildcard is None:
        path = reader.input(written, None).path
        return [path] if source.kind(path) == "file" else source.files_under(path)
    fixed = written[: written.rfind("/", 0, wildcard.start()) + 1]
    folder = reader.input(fixed or ".", "folder").path
    pattern = written[len(fixed) :].split("/")
    found = [
        file
        for file in source.files_under(folder)
        if _matches(posixpath.relpath(file, folder or ".").split("/"), pattern)
    ]
    if not found:
        raise Refusal(f"no file matches {written}.")
    return found


def _matches(parts: list[str], pattern: list[str]) -> bool:
    if not parts or not pattern:
        return not parts and pattern in ([], ["**"])
    if pattern[0] == "**":
        return _matches(parts, pattern[1:]) or _matches(parts[1:], pattern)
    return fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])

"""A git tree as the source of a suite's files."""

import os
import posixpath
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from promptdiff.contracts.folders import (
    EXECUTABLE_MODE,
    SYMLINK_MODE,
    Folder,
    FolderEntry,
    is_content,
)
from promptdiff.errors import Refusal
from promptdiff.files.source import PathKind, check_file_size
from promptdiff.git.objects import Objects, digest
from promptdiff.git.repository import split_paths

TREE_MODE = 0o040000
SUBMODULE_MODE = 0o160000
_MOST_LINKS = 8
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


class Entry(NamedTuple):
    path: str  # with every link followed
    mode: int
    id: str


class TreeSource:
    """Paths are from the top of the repository, which is the empty path."""

    def __init__(self, objects: Objects, tree: str) -> None:
        self.objects = objects
        self.tree = tree
        self._consulted: set[str] = set()
        self._listings: dict[str, dict[str, tuple[int, str]]] = {}
        self._contents: dict[Entry, tuple[list[Entry], str, set[str]]] = {}
        self._paths: list[str] | None = None

    def paths(self) -> list[str]:
        if self._paths is None:
            self._paths = split_paths(self.objects.run("ls-tree", "-rz", "--name-only", self.tree))
        return self._paths

    @contextmanager
    def recording(self) -> Iterator[set[str]]:
        """Collects every path that is looked up, found or not. Only those can change the result."""
        outer, self._consulted = self._consulted, set()
        try:
            yield self._consulted
        finally:
            self._consulted = outer

    def locate(self, folder: str, written: str) -> str:
        return _normal(posixpath.join(folder, written).lstrip("/"))

    def on_disk(self, path: str) -> str:
        return os.path.normpath(os.path.join(self.objects.repository.root, path))

    def real_path(self, path: str) -> str:
        return self._existing(path).path

    def kind(self, path: str) -> PathKind | None:
        entry = self.find(path)
        return entry and ("folder" if entry.mode == TREE_MODE else "file")

    def read(self, path: str) -> bytes:
        return self._data(self._existing(path))

    def content_id(self, path: str) -> str:
        entry = self._existing(path)
        return self._content(entry)[1] if entry.mode == TREE_MODE else entry.id

    def is_executable(self, path: str) -> bool:
        return self._existing(path).mode == EXECUTABLE_MODE

    def files_under(self, path: str) -> list[str]:
        inside = (posixpath.join(path, e.path) for e in self._content(self._existing(path))[0])
        return [file for file in inside if self.kind(file) == "file"]

    def pack(self, path: str, keep: Callable[[bytes], str]) -> tuple[str, Folder]:
        entries, key = self._content(self._existing(path))
        packed = tuple(
            FolderEntry(e.path, e.mode, keep(self._data(e._replace(path=f"{path}/{e.path}"))))
            for e in entries
        )
        return key, Folder(name=posixpath.basename(path), entries=packed)

    def stamp(self, path: str) -> tuple[int, str] | None:
        """What is at this very path, links unfollowed."""
        found: tuple[int, str] | None = (TREE_MODE, self.tree)
        for name in filter(None, path.split("/")):
            found = self._entry(found[1], name) if found and found[0] == TREE_MODE else None
        return found

    def find(self, path: str) -> Entry | None:
        wanted = path
        for _ in range(_MOST_LINKS):
            if path.split("/")[0] == "..":
                if wanted == path and not os.path.exists(self.on_disk(path)):
                    return None
                raise _outside(wanted)
            self._consult(path)
            entry, rest = self._descend(path)
            if entry is None or entry.mode != SYMLINK_MODE:
                return entry
            self._consulted.add(entry.path)
            target = os.fsdecode(self.objects.blob(entry.id))
            if target.startswith("/"):
                raise _outside(wanted)
            path = _normal(posixpath.join(posixpath.dirname(entry.path), target, *rest))
        raise Refusal(f"{wanted} is a link that leads back to itself.")

    def _consult(self, path: str) -> None:
        self._consulted.add(path)

    def _descend(self, path: str) -> tuple[Entry | None, list[str]]:
        """Stops at the first link, and returns what is left of the path."""
        entry, names = Entry("", TREE_MODE, self.tree), path.split("/") if path else []
        while names and entry.mode != SYMLINK_MODE:
            name = names.pop(0)
            found = self._entry(entry.id, name) if entry.mode == TREE_MODE else None
            if found is None:
                return None, []
            entry = Entry(posixpath.join(entry.path, name), *found)
            if entry.mode == SUBMODULE_MODE:
                raise _in_submodule(path, entry.path)
        return entry, names

    def _existing(self, path: str) -> Entry:
        if entry := self.find(path):
            return entry
        raise Refusal(f"{path} does not exist.")

    def _entry(self, tree: str, name: str) -> tuple[int, str] | None:
        return self.objects.entry(tree, name)

    def _listing(self, tree: str) -> dict[str, tuple[int, str]]:
        if tree not in self._listings:
            self._listings[tree] = self.objects.entries(tree)
        return self._listings[tree]

    def _data(self, entry: Entry) -> bytes:
        check_file_size(entry.path, self.objects.size(entry.id))
        data = self.objects.blob(entry.id)
        if data.startswith(_LFS_POINTER) and len(data) < 1024:
            raise Refusal(
                f"{entry.path} is a Git LFS pointer. Keep a suite's inputs in git itself."
            )
        return data

    def _content(self, folder: Entry) -> tuple[list[Entry], str]:
        """A folder's files, by their paths within it, and a digest of them."""
        if folder not in self._contents:
            with self.recording() as reached:
                entries = list(self._walk(folder, folder.path, "", 0))
            listing = os.fsencode("".join(f"{e.mode:o} {e.id} {e.path}\0" for e in entries))
            self._contents[folder] = entries, digest(listing), reached
        entries, content_id, reached = self._contents[folder]
        self._consulted |= reached
        return entries, content_id

    def _walk(self, folder: Entry, top: str, inside: str, links: int) -> Iterator[Entry]:
        for name, (mode, object_id) in self._listing(folder.id).items():
            entry = Entry(posixpath.join(folder.path, name), mode, object_id)
            if not is_content(name):
                continue
            if mode == SUBMODULE_MODE:
                raise _in_submodule(top, entry.path)
            # A link out of the folder would dangle in a sandbox, so what it leads to is copied.
            followed = mode == SYMLINK_MODE and self._leaves(entry, top)
            if followed and links >= _MOST_LINKS:
                raise Refusal(f"{entry.path} is a link that leads back to itself.")
            entry = (followed and self.find(entry.path)) or entry
            if entry.mode == TREE_MODE:
                within = entry.path if followed else top
                yield from self._walk(entry, within, f"{inside}{name}/", links + followed)
            else:
                yield entry._replace(path=inside + name)

    def _leaves(self, link: Entry, top: str) -> bool:
        target = os.fsdecode(self.objects.blob(link.id))
        start = posixpath.relpath(posixpath.dirname(link.path) or ".", top or ".")
        return posixpath.normpath(posixpath.join(start, target)).split("/")[0] in ("", "..")


def _normal(path: str) -> str:
    path = posixpath.normpath(path)
    return "" if path == "." else path


def _outside(path: str) -> Refusal:
    return Refusal(f"{path} leads outside the repository, where git keeps no history. Move it in.")


def _in_submodule(path: str, submodule: str) -> Refusal:
    return Refusal(f"{path} needs the submodule {submodule}, whose files this repository lacks.")

"""The index and the worktree as trees.

Both go through a copy of the index. Only `git add` applies line-ending rules and filters exactly
as a commit will, so only then does the same content have the same digest everywhere.
"""

import os
import shutil
import tempfile
from bisect import bisect_left, bisect_right
from contextlib import suppress

from promptdiff.contracts.folders import SUITE_SUFFIXES
from promptdiff.errors import Refusal
from promptdiff.git.objects import Objects
from promptdiff.git.repository import GitFailure, join_paths, split_paths
from promptdiff.git.tree_source import TreeSource

# A scratch index must write no shared index file and set off no hook.
PLAIN_INDEX = ("-c", "core.splitIndex=false", "-c", "core.hooksPath=/dev/null")


class IndexCopy:
    def __init__(self, objects: Objects, *, keep_objects: bool = False) -> None:
        repository = objects.repository
        repository.require_worktree()
        self._objects = objects
        # The folder lasts as long as the objects that may point into it.
        folder = tempfile.TemporaryDirectory(prefix="promptdiff-")
        objects.folders.append(folder)
        self._path = os.path.join(folder.name, "index")
        with suppress(FileNotFoundError):
            shutil.copy2(repository.index, self._path)  # git needs its time to spot racy edits
        if not keep_objects and not objects.environment:
            objects.add_scratch(os.path.join(folder.name, "objects"))

    def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        options = (*PLAIN_INDEX, "-c", "core.safecrlf=false")
        environment = {**self._objects.environment, "GIT_INDEX_FILE": self._path}
        return self._objects.repository.run(
            *options, *arguments, stdin=stdin, environment=environment
        )

    def tree(self) -> str:
        try:
            return self.run("write-tree", "--missing-ok").decode().strip()
        except GitFailure:
            if self.run("ls-files", "--unmerged"):
                raise Refusal("The index has unresolved conflicts. Resolve them first.") from None
            raise


def staged_source(objects: Objects, *, keep_objects: bool = False) -> TreeSource:
    return TreeSource(objects, IndexCopy(objects, keep_objects=keep_objects).tree())


class WorktreeSource(TreeSource):
    """An untracked file is hashed only if a suite names it, since others may be huge."""

    def __init__(self, objects: Objects) -> None:
        self._index = IndexCopy(objects)
        unmerged = split_paths(self._index.run("ls-files", "-z", "--unmerged"))
        self._unmerged = {entry.partition("\t")[2] for entry in unmerged}
        self._index.run("add", "--update")
        listed = split_paths(self._index.run("ls-files", "-z", "--others", "--exclude-standard"))
        self._untracked = sorted(path for path in listed if not path.endswith("/"))
        self._add([path for path in self._untracked if path.endswith(SUITE_SUFFIXES)])
        super().__init__(objects, self._index.tree())

    def read(self, path: str) -> bytes:
        data = super().read(path)
        if path in self._unmerged and b"\n>>>>>>> " in data:
            raise Refusal(f"{path} holds merge conflict markers. Resolve them first.")
        return data

    def _consult(self, path: str) -> None:
        super()._consult(path)
        untracked, names = self._untracked, path.split("/")
        # A parent is in the list if it is an untracked link.
        parents = ("/".join(names[: depth + 1]) for depth in range(len(names)))
        wanted = [up for up in parents if bisect_left(untracked, up) < bisect_right(untracked, up)]
        inside = slice(bisect_left(untracked, f"{path}/"), bisect_left(untracked, f"{path}0"))
        if wanted := wanted + (untracked[inside] if path else untracked):
            self._add(wanted)
            self.tree, self._paths = self._index.tree(), None

    def _add(self, paths: list[str]) -> None:
        if paths:
            listing = join_paths(paths)
            self._index.run("update-index", "--add", "--remove", "-z", "--stdin", stdin=listing)
            self._untracked = sorted(set(self._untracked) - set(paths))

"""Git's objects, through pygit2.

Only the object folder is opened: libgit2 cannot open a repository that uses reftable, and it
misreads a hook's index.
"""

import os
from functools import lru_cache
from tempfile import TemporaryDirectory
from typing import TypeVar

import pygit2

from promptdiff.errors import Refusal
from promptdiff.git.repository import EMPTY_TREE, GitFailure, Repository

T = TypeVar("T", pygit2.Blob, pygit2.Tree, pygit2.Commit)


def digest(manifest: bytes) -> str:
    return str(pygit2.hash(manifest))


class Objects:
    def __init__(self, repository: Repository) -> None:
        if repository.hash_name != "sha1":
            raise Refusal(
                f"This repository uses {repository.hash_name} object ids; promptdiff needs sha1."
            )
        self.repository = repository
        # What git commands need in order to see the objects of the worktree's snapshot.
        self.environment: dict[str, str] = {}
        self.folders: list[TemporaryDirectory[str]] = []
        self._database = pygit2.Odb(repository.objects)
        # While a push is received, `objects` is its quarantine and the rest is named here.
        alternates = repository.environment.get("GIT_ALTERNATE_OBJECT_DIRECTORIES", "")
        for folder in filter(os.path.isdir, alternates.split(":")):
            self._database.add_disk_alternate(folder)
        self.store = pygit2.Repository()
        self.store.set_odb(self._database)
        self._tree = lru_cache(maxsize=256)(lambda tree_id: self.get(tree_id, pygit2.Tree))

    def add_scratch(self, folder: str) -> None:
        """Git commands then write there, so that looking at the worktree leaves nothing behind."""
        os.makedirs(f"{folder}/info")
        with open(f"{folder}/info/alternates", "wb") as file:
            file.write(os.fsencode(self.repository.objects) + b"\n")
        self._database.add_disk_alternate(folder)
        self.environment = {"GIT_OBJECT_DIRECTORY": folder}

    def get(self, object_id: str | pygit2.Oid, kind: type[T]) -> T:
        found = self.store.get(object_id)
        if found is None:
            # In a partial clone, git fetches what it is asked about.
            self.repository.attempt("cat-file", "-t", str(object_id))
            found = self.store.get(object_id)
        if not isinstance(found, kind):
            raise GitFailure(
                f"This clone lacks the object {object_id}, and git could not fetch it. "
                "Run `git fetch --refetch --no-filter`."
            )
        return found

    def entries(self, tree_id: str | pygit2.Oid) -> dict[str, tuple[int, str]]:
        """Each name's mode and id."""
        tree = () if str(tree_id) == EMPTY_TREE else self.get(tree_id, pygit2.Tree)
        return {os.fsdecode(e.raw_name or b""): (e.filemode, str(e.id)) for e in tree}

    def entry(self, tree_id: str, name: str) -> tuple[int, str] | None:
        """One of `entries`, at a cost that hardly grows with the folder."""
        if tree_id == EMPTY_TREE or "\0" in name:
            return None
        try:
            found = self._tree(tree_id)[name]
        except KeyError:
            return None
        return found.filemode, str(found.id)

    def blob(self, blob_id: str) -> bytes:
        return self.get(blob_id, pygit2.Blob).data

    def size(self, blob_id: str) -> int:
        return self.get(blob_id, pygit2.Blob).size

    def tree_of(self, commit: str) -> str:
        return str(self.get(commit, pygit2.Commit).tree_id)

    def is_commit(self, object_id: str) -> bool:
        return isinstance(self.store.get(object_id), pygit2.Commit)

    def first_parent(self, commit: str) -> str | None:
        """None also where a shallow clone lacks it."""
        parents = self.get(commit, pygit2.Commit).parent_ids
        return str(parents[0]) if parents and parents[0] in self.store else None

    def run(self, *arguments: str) -> bytes:
        return self.repository.run(*arguments, environment=self.environment)

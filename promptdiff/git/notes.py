"""The notes ref as a set of lines under each key. Lines are only ever added."""

import random
import time
from collections.abc import Callable, Iterator, Mapping

import pygit2

from promptdiff.contracts.folders import FILE_MODE
from promptdiff.errors import Unfinished
from promptdiff.git.objects import Objects
from promptdiff.git.repository import EMPTY_TREE, complaint
from promptdiff.git.tree_source import TREE_MODE

NOTES_REF = "refs/notes/promptdiff"
KEY_LENGTH = 40
STUCK_S = 5.0

Lines = Mapping[str, set[bytes]]


class Notes:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._repository = objects.repository
        self.tip = self._repository.resolve(NOTES_REF)
        self.incoming: str | None = None  # a notes commit that is being pushed to this repository

    def lines(self, key: str) -> set[bytes]:
        found: set[bytes] = set()
        for commit in filter(None, (self.tip, self.incoming)):
            # Git picks the depth of the fan-out anew whenever it writes.
            entries, rest = self._objects.entries(self._objects.tree_of(commit)), key
            while entries:
                if rest in entries:
                    found |= self._read(entries[rest][1])
                mode, subtree = entries.get(rest[:2], (0, ""))
                entries, rest = (
                    self._objects.entries(subtree) if mode == TREE_MODE else {},
                    rest[2:],
                )
        return found

    def every_line(self) -> set[bytes]:
        notes = self._only_in(self._tree(self.tip), EMPTY_TREE, "")
        return {line for blob in {blob for _, blob in notes} for line in self._read(blob)}

    def add(self, lines: Lines) -> None:
        def commit(tip: str | None) -> str:
            return self._commit(self._with(self._tree(tip), lines, 0), [tip], "Record a receipt")

        self._advance(commit)

    def merge(self, theirs: str) -> None:
        """Always takes the union: a fast-forward would lose any line that they dropped."""

        def commit(tip: str | None) -> str:
            if tip is None or tip == theirs:
                return theirs
            lines: dict[str, set[bytes]] = {}
            for key, blob in self._only_in(self._tree(theirs), self._tree(tip), ""):
                lines.setdefault(key, set()).update(self._read(blob))
            tree = self._with(self._tree(tip), lines, 0)
            if tree == self._tree(theirs) and self._repository.is_ancestor(tip, theirs):
                return theirs
            if tree == self._tree(tip) and self._repository.is_ancestor(theirs, tip):
                return tip
            return self._commit(tree, [tip, theirs], "Merge receipts")

        self._advance(commit)

    def _advance(self, commit: Callable[[str | None], str]) -> None:
        """`update-ref NEW OLD` is the one way that loses no concurrent writer's note."""
        last_move = time.monotonic()
        while (new := commit(self.tip)) != self.tip:
            moved = self._repository.attempt("update-ref", NOTES_REF, new, self.tip or "")
            if moved.returncode == 0:
                self.tip = new
                return
            time.sleep(random.uniform(0, 0.05))
            tried, self.tip = self.tip, self._repository.resolve(NOTES_REF)
            if self.tip != tried:
                last_move = time.monotonic()
            elif time.monotonic() - last_move > STUCK_S:
                raise Unfinished(f"The receipt cannot be written: {complaint(moved)}")

    def _with(self, tree: str, lines: Lines, depth: int) -> str:
        entries = self._objects.entries(tree)
        store = self._objects.store
        builder = store.TreeBuilder(store[tree].id) if entries else store.TreeBuilder()
        deeper: dict[str, dict[str, set[bytes]]] = {}
        for rest, added in lines.items():
            if rest not in entries and (depth == 0 or rest[:2] in entries):
                deeper.setdefault(rest[:2], {})[rest[2:]] = added
                continue
            held = self._read(entries[rest][1]) if rest in entries else set()
            if not added <= held:
                text = b"".join(line + b"\n" for line in sorted(held | added))
                builder.insert(rest, store.create_blob(text), FILE_MODE)
        for name, inside in deeper.items():
            subtree = entries[name][1] if name in entries else EMPTY_TREE
            builder.insert(name, self._with(subtree, inside, depth + 1), TREE_MODE)
        return str(builder.write())

    def _only_in(self, tree: str, other: str, prefix: str) -> Iterator[tuple[str, str]]:
        """The key and blob of each note that `other` does not have in the same place."""
        others = self._objects.entries(other)
        for name, (mode, object_id) in self._objects.entries(tree).items():
            other_mode, other_id = others.get(name, (TREE_MODE, EMPTY_TREE))
            if object_id == other_id:
                continue
            if mode == TREE_MODE:
                beside = other_id if other_mode == TREE_MODE else EMPTY_TREE
                yield from self._only_in(object_id, beside, prefix + name)
            elif len(prefix + name) == KEY_LENGTH:
                yield prefix + name, object_id

    def _read(self, blob: str) -> set[bytes]:
        return {line.strip() for line in self._objects.blob(blob).split(b"\n")} - {b""}

    def _tree(self, commit: str | None) -> str:
        return self._objects.tree_of(commit) if commit else EMPTY_TREE

    def _commit(self, tree: str, parents: list[str | None], message: str) -> str:
        name, _, email = (self._repository.identity or "").partition(" <")
        who = pygit2.Signature(name or "promptdiff", email.rstrip(">") or "promptdiff@invalid")
        known = [parent for parent in parents if parent]
        return str(self._objects.store.create_commit(None, who, who, f"{message}\n", tree, known))

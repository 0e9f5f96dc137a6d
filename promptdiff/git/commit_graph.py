"""The commits under a tip and the paths that each changed, read once for any number of walks."""

from collections.abc import Iterator, Set
from typing import NamedTuple

from promptdiff.git.objects import Objects
from promptdiff.git.repository import split_paths

_FIRST_BATCH = 64
_MOST_PATHSPECS = 64  # git tries each one on every entry, so more become their top folders


class Commit(NamedTuple):
    id: str
    parents: list[str]
    date: str
    author: str
    subject: str


class CommitGraph:
    def __init__(self, objects: Objects, tip: str, expected: Set[str] = frozenset()) -> None:
        """`expected` are paths that walks will ask about. Naming them now saves comparing twice."""
        self._objects = objects
        options = ("-z", "--topo-order", "--no-show-signature", "--format=%H%n%P%n%aI%n%an%n%s")
        entries = (e.split("\n", 4) for e in split_paths(objects.run("log", *options, tip, "--")))
        self._commits = [Commit(id, parents.split(), *rest) for id, parents, *rest in entries]
        self._watched: set[str] = set()
        self._changed: dict[int, list[set[str]]] = {}  # by position, against each parent
        self._batch = _FIRST_BATCH
        self._watch(expected)

    def touching(self, paths: set[str]) -> Iterator[Commit]:
        """As `git log --topo-order -- PATHS`, but the caller may add to `paths` on the way."""
        followed, watched = {commit.id for commit in self._commits[:1]}, 0
        for position, commit in enumerate(self._commits):
            if commit.id not in followed:
                continue
            if len(paths) != watched:
                watched = len(paths)
                self._watch(paths)
            if position not in self._changed:
                self._compare_from(position)
            for number, changed in enumerate(self._changed[position]):
                if paths.isdisjoint(changed):
                    # A merge that took one parent's version hides the other's commits.
                    followed.update(commit.parents[number : number + 1])
                    break
            else:
                followed.update(commit.parents)
                yield commit

    def _watch(self, paths: Set[str]) -> None:
        new = {path for path in paths if self._watched.isdisjoint(("", path, _top(path)))}
        if new:
            self._watched |= new
            if len(self._watched) > _MOST_PATHSPECS:
                self._watched = set(map(_top, self._watched))
            self._changed.clear()

    def _compare_from(self, start: int) -> None:
        """In batches that grow, so that the newest commits come at once."""
        commits = self._commits[start : start + self._batch]
        self._batch *= 2
        pairs = (f"{c.id} {parent}".rstrip() for c in commits for parent in c.parents or [""])
        listing = self._objects.repository.run(
            *("--literal-pathspecs", "diff-tree", "--stdin", "--always", "--root", "--no-renames"),
            *("-r", "-t", "-z", "--raw", "--", *(path or "." for path in self._watched)),
            stdin="".join(f"{pair}\n" for pair in pairs).encode(),
        )
        found: list[set[str]] = []
        fields = iter(split_paths(listing))
        for field in fields:
            if field.startswith(":"):
                found[-1] |= {"", next(fields)}  # the empty path is the top of the repository
            else:
                found.append(set())
        comparisons = iter(found)
        for position, commit in enumerate(commits, start):
            self._changed[position] = [next(comparisons) for _ in commit.parents or [""]]


def _top(path: str) -> str:
    return path.partition("/")[0]

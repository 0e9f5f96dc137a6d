"""The two sides of a comparison, picked as `git diff` picks them."""

import os
import posixpath
from typing import NamedTuple

from promptdiff.changes.tracked_suites import Suites
from promptdiff.errors import Refusal
from promptdiff.git.objects import Objects
from promptdiff.git.repository import EMPTY_TREE, Repository
from promptdiff.git.snapshots import WorktreeSource, staged_source
from promptdiff.git.tree_source import TreeSource


class Side(NamedTuple):
    label: str
    revision: str | None  # a commit or a tree; None for the index and the worktree
    suites: Suites


class Sides(NamedTuple):
    baseline: Side
    proposed: Side
    arguments: tuple[str, ...]  # the command-line words that select these sides
    remarks: tuple[str, ...] = ()
    only_suites: list[str] | None = None  # the paths of those to check, if not all
    by_hash: bool = False  # `arguments` are not the user's, so commands look for names


def side_at(objects: Objects, commit: str | None, label: str = "") -> Side:
    """With no commit, an empty side, against which every prompt is new."""
    tree = objects.tree_of(commit) if commit else EMPTY_TREE
    label = label or (commit[:7] if commit else "nothing")
    return Side(label, commit or EMPTY_TREE, Suites(TreeSource(objects, tree)))


def between(baseline: Side, proposed: Side) -> Sides:
    names = [side.revision or "" for side in (baseline, proposed)]
    hashes = tuple(name if name == EMPTY_TREE else name[:12] for name in names)
    return Sides(baseline, proposed, hashes, by_hash=True)


def named_side(objects: Objects, name: str) -> Side:
    repository = objects.repository
    commit = repository.resolve(name)
    if commit or name in ("HEAD", "@"):
        return side_at(objects, commit, name[:7] if commit and commit.startswith(name) else name)
    if tree := repository.resolve(name, "tree"):
        label = "nothing" if tree == EMPTY_TREE else name
        return Side(label, tree, Suites(TreeSource(objects, tree)))
    raise unknown_revision(repository, name)


def worktree_side(objects: Objects) -> Side:
    return Side("worktree", None, Suites(WorktreeSource(objects)))


def pick_sides(objects: Objects, revisions: list[str], *, staged: bool) -> Sides:
    names = _ends(objects.repository, revisions[0]) if len(revisions) == 1 else revisions
    if len(names) > 2 - staged:
        most = "--staged takes one revision" if staged else "Give two revisions"
        raise Refusal(f"{most} at most. Put paths after `--`.")
    baseline = named_side(objects, names[0] if names else "HEAD")
    if len(names) == 2:
        proposed = named_side(objects, names[1])
    elif staged:
        proposed = Side("staged", None, Suites(staged_source(objects)))
    else:
        proposed = worktree_side(objects)
    return Sides(baseline, proposed, ("--staged", *revisions) if staged else tuple(revisions))


def split_arguments(repository: Repository, words: list[str]) -> tuple[list[str], list[str]]:
    """Revisions, then paths. As in git, `--` may be left out before a file that exists."""
    for position, word in enumerate(words):
        if os.path.lexists(word) and not repository.resolve(word):
            return words[:position], words[position:]
    return words, []


def from_top(repository: Repository, written: str) -> str:
    if written.startswith(":/"):
        path = posixpath.normpath(written[2:] or ".")
    elif os.path.isabs(written):
        path = os.path.relpath(os.path.realpath(written), os.path.realpath(repository.root))
    else:
        path = posixpath.normpath(repository.prefix + written)
    if path.split("/")[0] == "..":
        raise Refusal(f"{written} is outside the repository.")
    return "" if path == "." else path


def unknown_revision(repository: Repository, name: str) -> Refusal:
    fix = "Put paths after `--`. For the commands, see `git promptdiff help`."
    if name == "HEAD":
        return Refusal("There is no commit yet.")
    if repository.is_shallow:
        fix = "This clone is shallow: `git fetch --unshallow --tags` may bring it."
    return Refusal(f'Unknown revision "{name}". {fix}')


def _ends(repository: Repository, word: str) -> list[str]:
    if word.endswith("^!"):
        return [f"{word[:-2]}^", word[:-2]]
    dots = "..." if "..." in word else ".."
    if dots not in word or repository.resolve(word):
        return [word]
    left, right = (end or "HEAD" for end in word.split(dots, 1))
    if dots == "..":
        return [left, right]
    commits = []
    for end in (left, right):
        if (commit := repository.resolve(end)) is None:
            raise unknown_revision(repository, end)
        commits.append(commit)
    if base := repository.merge_base(*commits):
        return [base, right]
    raise Refusal(f"{left} and {right} have no commit in common. Use {left}..{right}.")

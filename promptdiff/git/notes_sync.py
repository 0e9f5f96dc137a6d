"""Exchanges receipts with a remote, without touching how `git fetch` and `git push` behave."""

import random
import secrets
import time

from promptdiff.errors import Unfinished
from promptdiff.git.notes import NOTES_REF, Notes
from promptdiff.git.repository import Repository, complaint

ATTEMPTS = 30
_STUCK = 3
# No configured refspec, tag or filter applies: a partial clone would get notes without their text.
FETCH = (
    *("fetch", "--quiet", "--refmap=", "--no-tags", "--no-prune", "--no-filter"),
    *("--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc"),
)
_PUSH = ("push", "--quiet", "--no-verify", "--no-follow-tags", "--recurse-submodules=no")


def fetch_notes(repository: Repository, notes: Notes, remote: str) -> str | None:
    """Merges the remote's receipts into ours, and returns its tip."""
    if theirs := remote_notes(repository, remote):
        notes.merge(theirs)
    return theirs


def remote_notes(repository: Repository, remote: str) -> str | None:
    """Fetches the commit of the remote's notes, and leaves no ref on it."""
    landing = f"refs/promptdiff-fetched/{secrets.token_hex(6)}/notes"
    try:
        # A glob, because an exact name is an error when the remote has no notes yet.
        fetched = repository.attempt(*FETCH, "--", remote, f"+{NOTES_REF}*:{landing}*")
        if fetched.returncode:
            raise Unfinished(f"Receipts cannot be fetched: {complaint(fetched)}")
        return repository.resolve(landing)
    finally:
        pattern = landing.rpartition("/")[0]
        commands = repository.run("for-each-ref", "--format=delete %(refname)", pattern)
        repository.run("update-ref", "--stdin", stdin=commands)


def publish_notes(repository: Repository, notes: Notes, remote: str) -> None:
    seen: list[str | None] = []
    while notes.tip:
        pushed = repository.attempt(*_PUSH, "--", remote, f"{notes.tip}:{NOTES_REF}")
        if pushed.returncode == 0:
            return
        # If the remote's notes moved, a teammate pushed first: retry. If not, give up soon.
        seen.append(fetch_notes(repository, notes, remote))
        if seen.count(seen[-1]) >= _STUCK or len(seen) >= ATTEMPTS:
            raise Unfinished(f"Receipts cannot be pushed: {complaint(pushed)}")
        time.sleep(random.uniform(0, 0.05 * len(seen)))

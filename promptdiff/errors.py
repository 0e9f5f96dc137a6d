"""Exit codes, and the expected errors: those shown as one message, never as a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

PASSED = 0
FAILED = 1
REFUSED = 2
UNFINISHED = 3
INTERRUPTED = 130


class PromptdiffError(Exception):
    """Its message gives the cause, the place and the fix."""

    exit_code = REFUSED


class Refusal(PromptdiffError):
    """Stopped before anything was spent."""

    suite: str | None = None  # the path of the suite that it is about, if it is about one


class MissingKey(Refusal):
    """A call is needed, and the environment has no key for it."""


class Unfinished(PromptdiffError):
    """The input was valid, but the work could not be completed."""

    exit_code = UNFINISHED


@contextmanager
def within(place: str) -> Iterator[None]:
    """Puts the place in front of the message of any refusal."""
    try:
        yield
    except Refusal as refusal:
        refusal.args = (f"{place}: {refusal}" if place else str(refusal),)
        raise


@contextmanager
def in_suite(path: str) -> Iterator[None]:
    """Like `within`, and also records which suite the refusal is about."""
    try:
        with within(path):
            yield
    except Refusal as refusal:
        refusal.suite = path or None
        raise


def did_you_mean(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    from difflib import get_close_matches

    spellings = {name.lower(): name for name in known}
    nearest = get_close_matches(word.lower(), spellings, cutoff=cutoff)
    nearest.sort(key=lambda name: sorted(name) != sorted(word.lower()))  # swapped letters first
    return f' Did you mean "{spellings[nearest[0]]}"?' if nearest else ""

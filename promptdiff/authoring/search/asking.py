"""A search is a generator. It yields the samples that it needs, and is sent them."""

from collections import deque
from collections.abc import Callable, Generator, Hashable, Iterable
from contextlib import suppress
from itertools import islice
from typing import NamedTuple, TypeVar

from promptdiff.gating.evidence import Observation

T = TypeVar("T")


class Ask(NamedTuple):
    """The first `total` samples of a scenario, on one variant of the prompt."""

    variant: Hashable
    case: int
    total: int


Answers = list[list[Observation] | None]  # None for a variant that cannot be built
Search = Generator[list[Ask], Answers, T]
Draw = Callable[[list[Ask]], Answers]

SEARCHES_AT_ONCE = 16


def run(search: Search[T], draw: Draw) -> T:
    try:
        asks = next(search)
        while True:
            asks = search.send(draw(asks))
    except StopIteration as end:
        found: T = end.value
        return found


def together(searches: Iterable[Search[None]]) -> Search[None]:
    """Runs them in step, so that their calls are in flight at once and their order never varies."""
    waiting = deque(searches)
    active: dict[Search[None], list[Ask]] = {}
    while waiting or active:
        while waiting and len(active) < SEARCHES_AT_ONCE:
            with suppress(StopIteration):
                search = waiting.popleft()
                active[search] = next(search)
        if not active:
            return
        answers = iter((yield [ask for asks in active.values() for ask in asks]))
        for search, asks in list(active.items()):
            try:
                active[search] = search.send(list(islice(answers, len(asks))))
            except StopIteration:
                del active[search]

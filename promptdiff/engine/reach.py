"""Finds the scenarios that an edit to an application does not reach.

A prompt's requests show that before any call. An application's are known only once it has run.
"""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence

from promptdiff.contracts.job import Job
from promptdiff.contracts.order import Progress
from promptdiff.engine.sampling.cache_keys import Sample
from promptdiff.engine.sampling.series import SampleSeries, SeriesTable
from promptdiff.gating.evidence import Series

ROWS_AT_ONCE = 64  # as many as a dataset's first round draws in any case
MOST_ROWS = 1_000  # past these, a row is taken to be reached
NOT_EXERCISED = (
    "No request or answer changed, so the edit is a refactoring or is not exercised. If it is "
    "meant to change one, add a scenario that leads there."
)

Draw = Callable[[SampleSeries, int], Awaitable[Sample | None]]  # None if it could not be had


class Reach:
    def __init__(
        self, job: Job, table: SeriesTable, draw: Draw, width: int, progress: Progress
    ) -> None:
        self._job, self._table, self._draw, self._progress = job, table, draw, progress
        self._running = asyncio.Semaphore(width)
        self._failed = False

    async def mark_unreached(self) -> bool:
        """Whether every sample that this took could be had."""
        named: list[int] = []
        datasets: dict[str, list[int]] = defaultdict(list)
        for number, scenario in enumerate(self._job.scenarios):
            if self._table.can_replay(number):
                (named if scenario.dataset is None else datasets[scenario.dataset]).append(number)
        await asyncio.gather(self._count_reached(named), *map(self._search, datasets.values()))
        return not self._failed

    async def _search(self, rows: Sequence[int]) -> None:
        """Unreached rows would make a loss on one branch look small, so it looks for the others."""
        rows = sorted(rows, key=lambda row: self._job.scenarios[row].content)[:MOST_ROWS]
        reached = 0
        for start in range(0, len(rows), ROWS_AT_ONCE):
            if reached < ROWS_AT_ONCE * 0.9:
                reached += await self._count_reached(rows[start : start + ROWS_AT_ONCE])

    async def _count_reached(self, scenarios: Iterable[int]) -> int:
        return sum(await asyncio.gather(*map(self._is_reached, scenarios)))

    async def _is_reached(self, scenario: int) -> bool:
        first, *rest = range(self._job.scenarios[scenario].runs)
        if await self._differs(scenario, first):
            return True
        if any(await asyncio.gather(*(self._differs(scenario, index) for index in rest))):
            return True
        self._table.share_samples(scenario)
        return False

    async def _differs(self, scenario: int, index: int) -> bool:
        arms = (self._table.get(scenario, each) for each in (Series.BASELINE, Series.PROPOSED))
        old, new = await asyncio.gather(*(self._sample(series, index) for series in arms))
        return not (old and new) or _conduct(old) != _conduct(new)

    async def _sample(self, series: SampleSeries, index: int) -> Sample | None:
        self._progress.total += 1
        async with self._running:
            sample = None if self._failed else await self._draw(series, index)
        self._progress.done += 1
        self._failed |= sample is None
        return sample


def _conduct(sample: Sample) -> object:
    """An index may be embedded by whichever sample comes first, so those calls tell nothing."""
    reply = sample.reply
    requests = sorted(step.digest for step in reply.steps if not step.embeds)
    return requests, reply.earlier, reply.output, reply.rejected

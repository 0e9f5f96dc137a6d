"""Draws the samples of each round, and starts on the next while the slowest calls are still out."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress

from promptdiff.contracts.order import Progress
from promptdiff.engine.sampling.series import SampleSeries, SeriesTable
from promptdiff.gating.evidence import Draw

Slot = tuple[SampleSeries, int]

LOOK_AHEAD_EVERY_S = 0.05
WAITING_PER_LOOK = 10  # times as long as the last look ahead took, since it holds up the event loop


class Rounds:
    def __init__(
        self,
        table: SeriesTable,
        score: Callable[[SampleSeries, int], Awaitable[None]],
        workers: asyncio.TaskGroup,
        width: int,
        progress: Progress,
    ) -> None:
        """`score` leaves the sample in its series, unless it fails."""
        self._table, self._score, self._workers = table, score, workers
        self._idle, self._progress = width, progress
        self._queue: deque[Slot] = deque()
        self._started: set[Slot] = set()  # and not finished
        self._failed: set[Slot] = set()
        self._awaited: set[Slot] = set()
        self._arrived = asyncio.Event()

    async def fill(self, draws: list[Draw], look_ahead: Callable[[], list[Draw]]) -> bool:
        """Whether every sample that was asked for is now scored."""
        missing = self._start(draws)
        for case, series, total in draws:
            held = self._table.get(case, series)
            for each in filter(None, (held, held.rival)):
                each.wanted = max(each.wanted, total)
        self._awaited = self._started.intersection(missing)
        self._arrived.clear()
        pause, seen = LOOK_AHEAD_EVERY_S, len(self._awaited)
        while self._awaited:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._arrived.wait(), pause)
            if self._idle and 0 < len(self._awaited) < seen and not self._failed:
                began, seen = time.monotonic(), len(self._awaited)
                self._start(look_ahead())
                pause = max(LOOK_AHEAD_EVERY_S, WAITING_PER_LOOK * (time.monotonic() - began))
        return all(position in series.scored for series, position in missing)

    async def finish(self) -> None:
        """Drops what was started early and is still queued, and waits for the rest."""
        self._started.difference_update(self._queue)
        self._queue.clear()
        self._awaited = set(self._started)
        self._arrived.clear()
        if self._awaited:
            await self._arrived.wait()

    def _start(self, draws: list[Draw]) -> list[Slot]:
        # By position, then by case: both arms then meet the same load, and a stop leaves them even.
        places = {case: place for place, case in enumerate(dict.fromkeys(d.case for d in draws))}
        ordered = sorted(draws, key=lambda draw: (places[draw.case], draw.series.is_proposed))
        wanted = ((self._table.get(case, series), total) for case, series, total in ordered)
        missing = [(s, n) for s, total in wanted for n in range(total) if n not in s.scored]
        missing.sort(key=lambda slot: slot[1])
        new = [slot for slot in missing if slot not in self._started and slot not in self._failed]
        self._started.update(new)
        self._queue.extend(new)
        self._progress.total += len(new)
        for _ in range(min(self._idle, len(new))):
            self._idle -= 1
            self._workers.create_task(self._work())
        return missing

    async def _work(self) -> None:
        while self._queue:
            series, position = slot = self._queue.popleft()
            await self._score(series, position)
            if position not in series.scored:
                self._failed.add(slot)
            self._started.remove(slot)
            self._awaited.discard(slot)
            self._progress.done += 1
            if not self._awaited:
                self._arrived.set()
            await asyncio.sleep(0)  # a run of cached samples would never let other clients in
        self._idle += 1

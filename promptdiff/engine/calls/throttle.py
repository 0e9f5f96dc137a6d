"""How many calls may be in flight at one endpoint, and how often, for all jobs together."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from promptdiff.engine.calls.cancellation import Cancellation

RECOVERY = 0.25  # of a slot, for each answered call


class Throttle:
    """The highest limit that a current job asks for, halved on a 429 and regained call by call.

    Calls start at even intervals, at the lowest rate that a current job asks for.
    """

    def __init__(self) -> None:
        self.answered = 0
        self._in_flight = 0
        self._window = float("inf")
        self._epoch = 0
        self._wanted: Counter[int] = Counter()
        self._queue: deque[asyncio.Future[None]] = deque()
        self._rates: Counter[int] = Counter()
        self._pacing = asyncio.Lock()
        self._last_start = float("-inf")

    @asynccontextmanager
    async def slot(
        self, limit: int, per_minute: int | None, cancellation: Cancellation
    ) -> AsyncIterator[int]:
        """Waits for a free slot. Yields the epoch to pass to `slow_down` after a 429."""
        self._wanted[limit] += 1
        rate = Counter([per_minute] if per_minute else [])
        self._rates += rate
        turn = asyncio.get_running_loop().create_future()
        self._queue.append(turn)
        self._admit()
        try:
            if not turn.done():
                async with cancellation.watching():
                    await turn
            if self._rates:
                async with cancellation.watching(), self._pacing:
                    await asyncio.sleep(self._until_next_start())
            self._last_start = time.monotonic()
            yield self._epoch
        finally:
            turn.cancel()
            self._in_flight -= not turn.cancelled()
            self._wanted -= Counter([limit])
            self._rates -= rate
            self._admit()

    def speed_up(self) -> None:
        self.answered += 1
        self._window += RECOVERY

    def slow_down(self, epoch: int) -> None:
        # Calls sent together often all get a 429. Halve the limit once for them, not for each.
        if epoch == self._epoch:
            self._epoch += 1
            self._window = max(1.0, min(self._window, max(self._wanted)) / 2)

    def _until_next_start(self) -> float:
        interval = 60 / min(self._rates, default=float("inf"))
        return max(0.0, self._last_start + interval - time.monotonic())

    def _admit(self) -> None:
        while self._queue and self._in_flight + 1 <= min(
            self._window, max(self._wanted, default=1)
        ):
            turn = self._queue.popleft()
            if not turn.done():
                self._in_flight += 1
                turn.set_result(None)

"""Stops a job from starting calls, and wakes its tasks that are waiting to start one."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

GRACE_S = 2.0


class Cancelled(Exception):
    pass


class Cancellation:
    def __init__(self) -> None:
        self.reason: str | None = None
        self._waiting: set[asyncio.Timeout] = set()
        self._calling: set[asyncio.Timeout] = set()

    def stop(self, reason: str, *, abandon: bool = False) -> None:
        """Calls in flight are paid for, so they finish. With `abandon`, they get only GRACE_S."""
        if self.reason is not None:
            return
        self.reason = reason
        now = asyncio.get_running_loop().time()
        for timeout in self._waiting:
            timeout.reschedule(now)
        for timeout in self._calling if abandon else ():
            timeout.reschedule(now + GRACE_S)

    def check(self) -> None:
        if self.reason is not None:
            raise Cancelled

    @asynccontextmanager
    async def watching(self, *, in_flight: bool = False) -> AsyncIterator[None]:
        self.check()
        watched = self._calling if in_flight else self._waiting
        try:
            async with asyncio.timeout(None) as timeout:
                watched.add(timeout)
                try:
                    yield
                finally:
                    watched.discard(timeout)
        except TimeoutError:
            self.check()
            raise

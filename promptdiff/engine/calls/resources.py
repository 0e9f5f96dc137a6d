"""What all jobs of a process share."""

import asyncio
import os
from collections import defaultdict

from promptdiff.cache import Cache
from promptdiff.engine.calls.routes import Endpoint
from promptdiff.engine.calls.throttle import Throttle
from promptdiff.runners.protocol import Runner
from promptdiff.runners.registry import RUNNERS


class Resources:
    def __init__(self, cache: Cache) -> None:
        self.cache = cache
        self.in_flight: dict[tuple[bytes, int], asyncio.Event] = {}
        # Too many test commands at once would time each other out.
        self.commands = asyncio.Semaphore(max(4, os.cpu_count() or 1))
        self._runners: dict[str, Runner] = {}
        self._throttles: dict[Endpoint, Throttle] = defaultdict(Throttle)

    def runner(self, name: str) -> Runner:
        if name not in self._runners:
            self._runners[name] = RUNNERS[name].create()
        return self._runners[name]

    def throttle(self, endpoint: Endpoint) -> Throttle:
        return self._throttles[endpoint]

    async def close(self) -> None:
        for runner in self._runners.values():
            await runner.close()
        self.cache.close()

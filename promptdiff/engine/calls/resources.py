"""What all jobs of a process share."""

import asyncio
import os
from collections import defaultdict
from contextlib import suppress

from promptdiff import locations
from promptdiff.cache import Cache
from promptdiff.engine.calls.routes import Endpoint
from promptdiff.engine.calls.throttle import Throttle
from promptdiff.errors import PromptdiffError
from promptdiff.runners.protocol import Runner
from promptdiff.runners.registry import RUNNERS


class Resources:
    def __init__(self, cache: Cache) -> None:
        self.cache = cache
        self.in_flight: dict[tuple[bytes, int], asyncio.Event] = {}
        # Too many test commands at once would time each other out.
        self.commands = asyncio.Semaphore(max(4, os.cpu_count() or 1))
        # The optional settings that each model has rejected.
        self.unsupported: dict[tuple[Endpoint, str], set[str]] = defaultdict(set)
        # The day's spend is kept in the user's cache, also when samples are not.
        usual = locations.cache_folder()
        self._spending = cache if cache.folder == usual else Cache(usual)
        self._runners: dict[str, Runner] = {}
        self._throttles: dict[Endpoint, Throttle] = defaultdict(Throttle)

    def runner(self, name: str) -> Runner:
        if name not in self._runners:
            self._runners[name] = RUNNERS[name].create()
        return self._runners[name]

    def throttle(self, endpoint: Endpoint) -> Throttle:
        return self._throttles[endpoint]

    def record_spend(self, usd: float) -> None:
        with suppress(PromptdiffError):  # the commands on plain files need no writable home
            self._spending.record_spend(usd)

    async def close(self) -> None:
        for runner in self._runners.values():
            await runner.close()
        self.cache.close()
        self._spending.close()

"""One evaluation's way to the cache: each thing is made once, by whichever job asks first."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

import msgspec

from promptdiff.cache import EntryKind
from promptdiff.contracts.reply import Reply
from promptdiff.engine.calls.cancellation import Cancellation
from promptdiff.engine.calls.resources import Resources
from promptdiff.engine.sampling.cache_keys import Sample
from promptdiff.graders.protocol import Grade

T = TypeVar("T")


class Store:
    def __init__(self, resources: Resources, cancellation: Cancellation, oldest: float) -> None:
        self.batch = secrets.token_hex(6)
        self._resources, self._cancellation, self._oldest = resources, cancellation, oldest

    def stored(self, key: bytes, slot: int, shape: type[T]) -> T | None:
        data = self._resources.cache.get(key, slot, self._oldest)
        try:
            return msgspec.msgpack.decode(data, type=shape) if data else None
        except (msgspec.DecodeError, UnicodeDecodeError):
            return None

    async def once(
        self,
        kind: EntryKind,
        key: bytes | None,
        slot: int,
        shape: type[T],
        make: Callable[[], Awaitable[T]],
        usable: Callable[[T], bool] = lambda _: True,
    ) -> T:
        """What is stored under the key, or is being made for it by any job, or else `make`."""
        if key is None:
            return await make()
        in_flight = self._resources.in_flight
        # If the job that is making it fails or is stopped, this one gets its own try.
        while (value := self.stored(key, slot, shape)) is None or not usable(value):
            if (key, slot) not in in_flight:
                in_flight[key, slot] = asyncio.Event()
                try:
                    made = await make()
                    self._resources.cache.put(kind, key, slot, msgspec.msgpack.encode(made))
                    return made
                finally:
                    in_flight.pop((key, slot)).set()
            finished = in_flight[key, slot]
            async with self._cancellation.watching():
                await finished.wait()
        return value

    def new_sample(
        self, reply: Reply, grades: tuple[Grade, ...] = (), question: str = ""
    ) -> Sample:
        identity = secrets.token_hex(8)
        return Sample(
            id=identity,
            batch=self.batch,
            drawn_at=time.time(),
            reply=reply,
            grades=grades,
            question=question,
        )

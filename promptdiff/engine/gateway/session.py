"""The calls that an application makes for one sample."""

import asyncio
import hashlib
import re
import time
import zlib
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from promptdiff.contracts.reply import Reply
from promptdiff.engine.calls.cancellation import Cancelled
from promptdiff.errors import PromptdiffError
from promptdiff.runners.protocol import Forwarded, RunnerError, Wire

# A replayed answer waits, or calls that are sent together would seem to be in a row: as long as it
# first took if it overlapped another then, and otherwise this long.
REPLAY_S = 0.05
_HELD_UP_S = 1.0
_SHOWN_CHARACTERS = 200_000
_ENCODED = re.compile(r"[A-Za-z0-9+/=]{1000,}")


class StoredCall(Struct, frozen=True, kw_only=True):
    """One call of an application's, with the provider's reply as it came. A stored format."""

    id: str
    batch: str  # the evaluation that made the call
    drawn_at: float
    reply: Reply
    status: int
    kind: str
    deflated: bytes
    overlapped: bool = False  # another call of its sample was out at the same time

    @property
    def wire(self) -> Wire:
        return Wire(self.status, self.kind, zlib.decompress(self.deflated))


class Answered(NamedTuple):
    call: StoredCall
    replayed: bool


class Record(NamedTuple):
    asked: Forwarded
    digest: str
    call: StoredCall
    replayed: bool


# Is given the request, its digest, and a way to ask whether it has overlapped another so far.
Answer = Callable[[Forwarded, str, Callable[[], bool]], Awaitable[Answered]]


class Refused(Exception):
    """Says what the application is told in place of an answer."""


class Session:
    def __init__(self, answer: Answer, most_calls: int, export: str) -> None:
        """`export` is the application's folder, whose name differs from run to run."""
        self.error: Exception | None = None  # why the sample cannot be had, whatever it returns
        self.overran = False
        self.gave_up = False  # the application stopped waiting for a call that we held up
        self.unknown_paths: set[str] = set()
        self.latency_ms = 0.0  # of the calls alone. Those that overlapped count once
        self._answer, self._most_calls, self._export = answer, most_calls, export
        self._seen: Counter[bytes] = Counter()
        self._out: set[str] = set()
        self._overlapped: set[str] = set()
        self._calls: list[asyncio.Task[Record]] = []

    async def handle(self, asked: Forwarded, has_left: Callable[[], bool]) -> Wire:
        self.overran |= len(self._calls) >= self._most_calls
        if self.error or self.overran:
            raise Refused("this sample has been stopped.")
        parts = (asked.provider, asked.path, asked.query, asked.headers, asked.body)
        request = msgspec.json.encode(parts).replace(self._export.encode(), b"")
        content = hashlib.sha256(request).digest()
        self._seen[content] += 1
        digest = f"{content.hex()[:32]}-{self._seen[content]}"
        self._calls.append(call := asyncio.create_task(self._record(asked, digest, has_left)))
        return (await asyncio.shield(call)).call.wire

    async def records(self) -> list[Record]:
        """Waits for the calls in flight, which are paid for. Raises what kept one unanswered."""
        outcomes = await asyncio.gather(*self._calls, return_exceptions=True)
        if self.error:
            raise self.error
        for outcome in outcomes:
            if isinstance(outcome, BaseException):
                raise outcome
        return [each for each in outcomes if isinstance(each, Record)]

    async def _record(self, asked: Forwarded, digest: str, has_left: Callable[[], bool]) -> Record:
        start_ms, began = self.latency_ms, time.monotonic()
        self._out.add(digest)
        self._overlapped |= self._out if len(self._out) > 1 else set()
        try:
            call, replayed = await self._answer(asked, digest, lambda: digest in self._overlapped)
        except (RunnerError, PromptdiffError, Cancelled) as error:
            self.error = self.error or error
            raise Refused("the provider did not answer, or the evaluation has stopped.") from None
        seconds = call.reply.latency_ms / 1000
        self.gave_up |= has_left() and time.monotonic() - began > seconds + _HELD_UP_S
        if replayed:
            await asyncio.sleep(seconds if call.overlapped else min(seconds, REPLAY_S))
        self._out.remove(digest)
        self.latency_ms = max(self.latency_ms, start_ms + call.reply.latency_ms)
        return Record(asked, digest, call, replayed)


def readable(body: Any) -> str:
    """A request's body as indented text, in which a prompt keeps its lines."""
    return _ENCODED.sub("…", "\n".join(_lines(body, "")))[:_SHOWN_CHARACTERS]


def _lines(value: Any, indent: str) -> Iterator[str]:
    if isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        for item in value:
            yield from _lines(item, indent)
    elif isinstance(value, dict):
        for key, item in value.items():
            first, *rest = [*_lines(item, f"{indent}  ")] or [""]
            is_short = not rest and not isinstance(item, dict)
            label = f"{indent}{key}:"
            yield from [f"{label} {first.strip()}"] if is_short else [label, first, *rest]
    else:
        text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
        yield from (indent + line for line in text.split("\n"))

"""Keeps slow grading off the event loop, and gives it a deadline."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar, copy_context
from typing import TypeVar

from promptdiff.graders.protocol import GraderError

T = TypeVar("T")

LIMIT_S = 3.0
_INLINE_S = 0.02
_INLINE_CHARACTERS = 20_000

# In the thread's own processor time, so that a busy machine does not make a grader fail.
_deadline: ContextVar[float] = ContextVar("deadline")


class TooSlow(Exception):
    """Its message says what took too long, and the fix."""


def start_clock(seconds: float = LIMIT_S) -> None:
    _deadline.set(time.thread_time() + seconds)


def seconds_left() -> float:
    return _deadline.get() - time.thread_time()


async def paced(work: Callable[[], T], size: int) -> T:
    """Tries a small input briefly on the event loop, since switching threads costs more."""

    def within(seconds: float) -> T:
        start_clock(seconds)
        return work()

    if size <= _INLINE_CHARACTERS:
        with suppress(TooSlow):
            return copy_context().run(within, _INLINE_S)
    try:
        return await asyncio.to_thread(within, LIMIT_S)
    except TooSlow as error:
        raise GraderError(str(error)) from None

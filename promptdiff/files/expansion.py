"""Bounds the work and memory that a small file can ask for."""

import time
from typing import Any

from promptdiff import limits


class TooLarge(Exception):
    """Its message names the limit."""


class Allowance:
    """What is left for reading one Python file, or for rendering one template once."""

    def __init__(self) -> None:
        self._characters = limits.EXPANSION_CHARACTERS
        self._steps = limits.EXPANSION_STEPS
        self._spendings = 0
        # Processor time, so that a busy machine refuses nothing.
        self._deadline = time.thread_time() + limits.EXPANSION_SECONDS

    def expect(self, characters: int) -> None:
        """Refuses text of this length before it is built."""
        if characters > self._characters:
            raise TooLarge(f"the limit of {limits.EXPANSION_CHARACTERS:,} characters")

    def spend(self, *, characters: int = 0, steps: int = 0) -> None:
        self.expect(characters)
        self._characters -= characters
        self._steps -= steps
        if self._steps < 0:
            raise TooLarge(f"the limit of {limits.EXPANSION_STEPS:,} steps")
        self._spendings += 1  # reading the clock costs more than most steps do
        if self._spendings % 64 == 0 and time.thread_time() > self._deadline:
            raise TooLarge(f"the limit of {limits.EXPANSION_SECONDS} seconds")

    def spend_on(self, value: Any, times: int = 1) -> None:
        """Counts the value as if it were written out: a list that it holds twice counts twice."""
        if isinstance(value, str):
            self.spend(characters=len(value) * times)
            return
        characters, steps, pending = 0, 0, [value]
        while pending and steps * times <= self._steps:
            item = pending.pop()
            if isinstance(item, str | bytes):
                characters += len(item)
            elif isinstance(item, list | tuple | dict):
                steps += len(item)
                pending += [*item, *item.values()] if isinstance(item, dict) else item
        self.spend(characters=characters * times, steps=steps * times)

"""Remembers which scenario guarded which instruction, so that an edit needs no new search.

A hint only says what to try first. Each is proven again on the prompt as it stands.
"""

from contextlib import closing, suppress

import msgspec
from msgspec import Struct

from promptdiff import locations
from promptdiff.cache import Cache
from promptdiff.changes.tracked_suites import TrackedSuite
from promptdiff.git.objects import digest

Pairs = list[tuple[str, str]]  # the digests of a scenario's name and of an instruction


class _Record(Struct):
    arm: str = ""
    used: Pairs = []  # another run on this arm starts from the same, and so finds all in the cache
    found: Pairs = []


class Hints:
    def __init__(self, suite: TrackedSuite, instructions: list[str], scenarios: list[str]) -> None:
        self._key = ascii(("coverage hints 1", suite.source.on_disk(suite.path))).encode()
        self._instructions = [digest(ascii(text).encode()) for text in instructions]
        self._scenarios = [digest(ascii(name).encode()) for name in scenarios]
        record = _Record()
        with suppress(msgspec.DecodeError), closing(Cache(locations.cache_folder())) as cache:
            record = msgspec.msgpack.decode(cache.get(self._key) or b"", type=_Record)
        self._arm = suite.arm_digest
        self._used = record.used if record.arm == self._arm else record.found

    @property
    def earlier(self) -> dict[int, list[int]]:
        """By case, the instructions that it guarded."""
        hints: dict[int, list[int]] = {}
        for scenario, instruction in self._used:
            if scenario in self._scenarios and instruction in self._instructions:
                case = self._scenarios.index(scenario)
                hints.setdefault(case, []).append(self._instructions.index(instruction))
        return hints

    def keep(self, guarded: dict[int, list[int]]) -> None:
        found = [(self._scenarios[cases[0]], self._instructions[n]) for n, cases in guarded.items()]
        record = msgspec.msgpack.encode(_Record(self._arm, self._used, found))
        with closing(Cache(locations.cache_folder())) as cache:
            cache.put("mark", self._key, 0, record)

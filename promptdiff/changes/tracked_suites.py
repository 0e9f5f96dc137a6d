"""The suites of one side, each read when it is first needed."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TypeVar

from promptdiff.contracts.folders import SUITE_SUFFIXES
from promptdiff.errors import Refusal
from promptdiff.files.source import Source
from promptdiff.git.objects import digest
from promptdiff.git.overlay import Overlay
from promptdiff.git.tree_source import SUBMODULE_MODE, TREE_MODE, TreeSource
from promptdiff.suite.arm.arm import Arm, keys_that_ship, read_arm
from promptdiff.suite.bench.bench import Bench, read_bench
from promptdiff.suite.format.loading import SuiteFile, read_suite

T = TypeVar("T")


class TrackedSuite:
    """Each property raises Refusal if that part of the suite is broken."""

    def __init__(self, source: TreeSource, path: str) -> None:
        self.source = source
        self.path = path
        self.consulted: set[str] = set()  # by the parts that have been read so far

    @property
    def files(self) -> Source:
        """Where the arm is read from."""
        return self.source

    @cached_property
    def file(self) -> SuiteFile:
        return self._recorded(lambda: read_suite(self.source, self.path))

    @cached_property
    def arm(self) -> Arm:
        keys = keys_that_ship(self.file.keys)
        return self._recorded(lambda: read_arm(self.files, self.file, keys))

    @cached_property
    def arm_digest(self) -> str:
        return digest(self._recorded(self.arm.manifest))

    @property
    def arm_inputs(self) -> set[str]:
        """The files and folders that the arm is read from, and what their links lead to."""
        if self.fault():
            return self.consulted
        arm = self.arm
        paths = {*arm.paths, *(arm.program.files if arm.program else ())}
        return paths | {entry.path for entry in map(self.source.find, paths) if entry}

    @cached_property
    def bench(self) -> Bench:
        return self._recorded(lambda: read_bench(self.source, self.file))

    @cached_property
    def bench_digest(self) -> str:
        return digest(self._recorded(self.bench.manifest))

    def fault(self, *, bench: bool = False) -> Refusal | None:
        """Reads the arm and, if asked, the bench."""
        try:
            _ = self.arm_digest, bench and self.bench_digest
        except Refusal as refusal:
            return refusal
        return None

    def _recorded(self, read: Callable[[], T]) -> T:
        with self.source.recording() as consulted:
            try:
                return read()
            finally:
                self.consulted |= consulted


class RemovedSuite(TrackedSuite):
    """A suite of the baseline side, reading its prompt from the proposed side."""

    def __init__(self, suite: TrackedSuite, proposed: TreeSource, how: str) -> None:
        super().__init__(proposed, suite.path)
        self.how = how
        self._suite = suite
        # Follows renames. A file that was deleted reads as it was, so deleting a prompt is free.
        self._files = Overlay(proposed, suite.source)

    @property
    def files(self) -> Source:
        return self._files

    @cached_property
    def file(self) -> SuiteFile:
        return self._suite.file

    @cached_property
    def bench(self) -> Bench:
        return self._suite.bench


class Suites:
    def __init__(self, source: TreeSource) -> None:
        self.source = source
        self._tracked: dict[str, TrackedSuite] = {}

    @cached_property
    def paths(self) -> list[str]:
        named = (path for path in self.source.paths() if path.endswith(SUITE_SUFFIXES))
        return [path for path in named if not self._is_in_a_copy_of_promptdiff(path)]

    def has(self, path: str) -> bool:
        """Whether a suite's path is among `paths`, without listing the whole tree."""
        stamp = self.source.stamp(path)
        is_file = stamp is not None and stamp[0] not in (TREE_MODE, SUBMODULE_MODE)
        return is_file and not self._is_in_a_copy_of_promptdiff(path)

    def _is_in_a_copy_of_promptdiff(self, path: str) -> bool:
        """A repository may hold one to use as its action. The examples there are not its suites."""
        names = path.split("/")
        folders = ("/".join(names[:depth]) for depth in range(1, len(names)))
        marks = ("action.yml", "promptdiff/__main__.py")
        return any(all(self.source.stamp(f"{up}/{mark}") for mark in marks) for up in folders)

    def at(self, path: str) -> TrackedSuite:
        return self._tracked.setdefault(path, TrackedSuite(self.source, path))

    @cached_property
    def all(self) -> list[TrackedSuite]:
        """Every suite, leaving out files that only hold settings for others to extend."""
        extended, bare = set[str](), set[str]()
        for path in self.paths:
            with suppress(Refusal):
                file = self.at(path).file
                extended.update(file.extended)
                if not file.has_scenarios:
                    bare.add(path)
        return [self.at(path) for path in self.paths if path not in bare & extended]

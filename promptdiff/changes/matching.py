"""Matches the suites of two sides, and finds what changed in each."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from promptdiff.changes.bench_changes import weakenings, with_later_variables
from promptdiff.changes.tracked_suites import RemovedSuite, Suites, TrackedSuite
from promptdiff.errors import Refusal
from promptdiff.git.objects import digest
from promptdiff.git.overlay import Overlay
from promptdiff.git.repository import EMPTY_TREE
from promptdiff.git.tree_source import TreeSource
from promptdiff.suite.arm.arm import Arm, read_arm
from promptdiff.suite.bench.bench import Bench

if TYPE_CHECKING:
    from promptdiff.changes.sibling_changes import SiblingChange


class Comparison(NamedTuple):
    """What a receipt is about, as digests."""

    baseline: str | None
    proposed: str
    bench: str


@dataclass(eq=False)
class Change:
    suite: TrackedSuite
    earlier: TrackedSuite | None  # None when the suite is new
    baseline: Arm | None  # None when the prompt is new
    overlay: Overlay
    on_earlier_tests: bool = False  # it is judged by the tests that the edit weakens or removes

    @cached_property
    def baseline_digest(self) -> str | None:
        return digest(self.baseline.manifest()) if self.baseline else None

    @property
    def arm_changed(self) -> bool:
        return self.baseline_digest != self.suite.arm_digest or bool(self.unsent_edits)

    @cached_property
    def unsent_edits(self) -> list["SiblingChange"]:
        """To the turns and settings beside a selected prompt. They ship, but no digest has them."""
        suite = self.suite
        if not (self.baseline and suite.arm.selections):
            return []
        from promptdiff.changes.sibling_changes import sibling_changes

        edits = sibling_changes(self.overlay, suite.files, self.baseline, suite.arm)
        scenarios = suite.bench.scenarios if edits and not suite.fault(bench=True) else ()
        sent = {each.prompt.origin for each in scenarios if each.prompt}
        return [edit for edit in edits if f"{edit.path}#{edit.selector}" not in sent]

    @property
    def comparison(self) -> Comparison:
        bench = self.tests.bench_digest
        if self.unsent_edits:  # so that only a waiver of these very edits counts
            bench = digest(repr([bench, *map(tuple, self.unsent_edits)]).encode())
        return Comparison(self.baseline_digest, self.suite.arm_digest, bench)

    @property
    def tests(self) -> TrackedSuite:
        return self.earlier if self.earlier and self.on_earlier_tests else self.suite

    @cached_property
    def bench(self) -> Bench:
        if not self.on_earlier_tests:
            return self.suite.bench
        return with_later_variables(self.tests.bench, self.suite.bench, self.suite.arm.bindings)

    @cached_property
    def with_earlier_tests(self) -> "Change | None":
        """The same edit under the tests that it weakens. Those count as well as its own."""
        weakens = self.arm_changed and self.baseline and self.bench_changes
        return (
            replace(self, on_earlier_tests=True) if weakens and not self.on_earlier_tests else None
        )

    @cached_property
    def earlier_bench(self) -> Bench | None:
        with suppress(Refusal):
            return self.earlier.bench if self.earlier else None
        return None

    @cached_property
    def bench_changes(self) -> list[str]:
        if isinstance(self.suite, RemovedSuite):
            return [self.suite.how]
        return weakenings(self.earlier_bench, self.suite.bench) if self.earlier_bench else []


class SuiteChanges:
    """What became of each suite between two sides."""

    def __init__(self, old: Suites, new: Suites, paths: list[str] | None = None) -> None:
        """Raises Refusal for a broken suite that the change concerns. Others go in `faults`."""
        overlay = Overlay(old.source, new.source)
        self.changes: list[Change] = []
        self.faults: list[Refusal] = []
        self.selected = 0
        self.touched = 0  # selected or not
        # Naming a suite's file selects that suite alone, not those that extend it.
        inputs = set(paths or ()) - {suite.path for suite in new.all}
        for suite in new.all:
            fault = suite.fault(bench=True)
            touched = any(old.source.stamp(p) != new.source.stamp(p) for p in suite.consulted)
            self.touched += touched
            if paths and suite.path not in paths and not any(selects(p, suite) for p in inputs):
                continue
            self.selected += 1
            if fault and (touched or _mentions_a_change(suite, overlay)):
                raise fault
            if fault:
                self.faults.append(fault)
            elif touched:
                change = matched(old, new, suite, overlay)
                self.changes += filter(None, (change, change.with_earlier_tests))
        kept = {change.earlier for change in self.changes}
        self.removed = [] if paths else [gone.path for gone in _gone(old, new) if gone not in kept]
        for change in _no_longer_tested(old, new, kept, overlay):
            self.touched += change.suite.path not in new.paths
            if not paths or any(selects(path, change.tests) for path in paths):
                self.selected += 1
                self.changes.append(change)


def each_as_new(suites: Suites, paths: list[str]) -> list[Change]:
    """Every suite that reads one of the paths, with no baseline, whatever has been edited."""
    nothing = Suites(TreeSource(suites.source.objects, EMPTY_TREE))
    return SuiteChanges(nothing, suites, paths).changes


def _no_longer_tested(
    old: Suites, new: Suites, kept: set[TrackedSuite | None], overlay: Overlay
) -> Iterator[Change]:
    """Edits to prompts whose suite was removed, or was pointed at other files."""
    removed = [gone for gone in _gone(old, new) if gone not in kept]
    edited = [suite for suite in kept if suite and not suite.fault()]
    still_read = {path for suite in new.all for path in suite.arm_inputs} if edited else set()
    for suite in (*removed, *sorted(edited, key=lambda suite: suite.path)):
        left = [
            path
            for path in suite.arm_inputs - still_read
            if new.source.stamp(path) not in (None, old.source.stamp(path))
        ]
        if suite in edited and not any(new.source.kind(path) == "file" for path in left):
            continue
        how = "suite removed" if suite in removed else "the suite no longer reads this prompt"
        as_it_was = RemovedSuite(suite, new.source, how)
        if (
            not (suite.fault(bench=True) or as_it_was.fault())
            and as_it_was.arm_digest != suite.arm_digest
        ):
            yield Change(as_it_was, suite, suite.arm, overlay, on_earlier_tests=True)


def matched(
    old: Suites, new: Suites, suite: TrackedSuite, overlay: Overlay | None = None
) -> Change:
    overlay = overlay or Overlay(old.source, new.source)
    in_place = old.has(suite.path)
    earlier = old.at(suite.path) if in_place else _renamed_from(suite, _gone(old, new), overlay)
    if earlier and not earlier.fault():
        # One with no scenarios gated nothing, so its keys are as free as a new suite's.
        was_gate = earlier.file.keys.scenarios != [] and earlier.file.has_scenarios
        baseline = earlier.arm if was_gate else earlier_arm(suite, overlay)
        return Change(suite, earlier, baseline, overlay)
    # The old suite is broken or missing, so read the old prompt with the new suite's keys.
    # If it was broken, its model may have changed unseen: measure an unchanged prompt as new.
    baseline = earlier_arm(suite, overlay)
    if earlier and baseline and baseline.manifest() == suite.arm.manifest():
        baseline = None
    return Change(suite, earlier, baseline, overlay)


def selects(path: str, suite: TrackedSuite) -> bool:
    return not path or any(
        f"{read}/".startswith(f"{path}/") or path.startswith(f"{read}/") or fnmatchcase(read, path)
        for read in suite.consulted
    )


def _gone(old: Suites, new: Suites) -> list[TrackedSuite]:
    def remains(path: str) -> bool:
        """Reads only a file that changed, since `log` asks this of every new suite."""
        same = old.source.stamp(path) == new.source.stamp(path)
        return new.has(path) and (same or new.at(path).file.has_scenarios)

    with suppress(Refusal):
        if all(map(remains, old.paths)):
            return []
    missing = set(old.paths) - {suite.path for suite in new.all}
    return [suite for suite in old.all if suite.path in missing] if missing else []


def _renamed_from(
    suite: TrackedSuite, gone: list[TrackedSuite], overlay: Overlay
) -> TrackedSuite | None:
    """Matches by prompt files first: git's rename detection confuses small, similar suites."""

    def likeness(old: TrackedSuite) -> tuple[int, bool, bool]:
        shared = set(map(overlay.old_path, suite.arm.paths)).intersection(old.arm.paths)
        return (
            len(shared),
            old.path == overlay.old_path(suite.path),
            old.file.name == suite.file.name,
        )

    best = max((old for old in gone if not old.fault()), key=likeness, default=None)
    return best if best and any(likeness(best)) else None


def _mentions_a_change(suite: TrackedSuite, overlay: Overlay) -> bool:
    """Which files a broken suite would read is unknown, so its text is searched for them."""
    text = b""
    with suppress(Refusal):
        text = suite.source.read(suite.path)
    changed = overlay.differences("--name-only", "--no-renames")
    return any(os.fsencode(path.rpartition("/")[2]) in text for path in changed)


def earlier_arm(suite: TrackedSuite, overlay: Overlay) -> Arm | None:
    """None when the prompt itself is new."""
    arm = suite.arm
    try:
        earlier = read_arm(overlay, suite.file, arm.keys)
    except Refusal:
        return None  # the constant that a selector picks is new, say
    new = {path for path in arm.paths if overlay.old_path(path) is None}
    if (arm.agent and arm.agent.path in new) or new == set(arm.paths):
        return None
    prompts = {
        *(template.path for template in arm.templates),
        *(skill.folder.path for skill in arm.installed_skills),
        *(file.path for file in arm.files.values()),
    }
    return None if new & prompts and earlier.manifest() == arm.manifest() else earlier

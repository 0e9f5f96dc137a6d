"""Matches the suites of two sides, and finds what changed in each."""

import os
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from promptdiff.changes.bench_changes import weakenings
from promptdiff.changes.tracked_suites import Suites, TrackedSuite
from promptdiff.errors import Refusal
from promptdiff.git.objects import digest
from promptdiff.git.overlay import Overlay
from promptdiff.suite.arm.arm import Arm, read_arm
from promptdiff.suite.bench.bench import Bench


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

    @cached_property
    def baseline_digest(self) -> str | None:
        return digest(self.baseline.manifest()) if self.baseline else None

    @property
    def arm_changed(self) -> bool:
        return self.baseline_digest != self.suite.arm_digest

    @property
    def comparison(self) -> Comparison:
        return Comparison(self.baseline_digest, self.suite.arm_digest, self.suite.bench_digest)

    @cached_property
    def earlier_bench(self) -> Bench | None:
        with suppress(Refusal):
            return self.earlier.bench if self.earlier else None
        return None

    @cached_property
    def bench_changes(self) -> list[str]:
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
                self.changes.append(matched(old, new, suite, overlay))
        kept = {change.earlier for change in self.changes}
        self.removed = [] if paths else [gone.path for gone in _gone(old, new) if gone not in kept]


def matched(
    old: Suites, new: Suites, suite: TrackedSuite, overlay: Overlay | None = None
) -> Change:
    overlay = overlay or Overlay(old.source, new.source)
    in_place = suite.path in old.paths
    earlier = old.at(suite.path) if in_place else _renamed_from(suite, _gone(old, new), overlay)
    if earlier and not earlier.fault():
        return Change(suite, earlier, earlier.arm, overlay)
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

"""A tag ships the prompt that it points at, and production's history holds prompts that failed."""

from collections.abc import Iterator
from functools import cached_property

from promptdiff.changes.matching import matched
from promptdiff.changes.sides import Side, Sides, between, side_at
from promptdiff.changes.tracked_suites import TrackedSuite
from promptdiff.git.objects import Objects
from promptdiff.git.repository import EMPTY_TREE
from promptdiff.receipts.history import Step, steps_of
from promptdiff.receipts.ledger import Ledger
from promptdiff.workflow.fetching import fetch_receipts
from promptdiff.workflow.production import Remote


def unproven_sides(
    objects: Objects, ledger: Ledger, remote: Remote, base: str | None, released: Side
) -> Iterator[Sides]:
    """`base` is where the release leaves production's history.

    For each prompt there that was never fit to ship, yields the release against the last that was.
    """
    if base in (None, EMPTY_TREE, remote.production_tip) or remote.production_tip is None:
        return
    tip = side_at(
        objects, remote.fetched(remote.production_tip, remote.production_ref or "")
    ).suites
    then = side_at(objects, base).suites
    changes = [matched(tip, then, suite) for suite in then.all if not suite.fault(bench=True)]
    if differing := [change for change in changes if change.arm_changed or not change.earlier]:
        fetch_receipts(objects.repository, ledger, remote)
    for change in differing:
        in_production = change.baseline_digest if change.earlier else None
        history = _History(objects, ledger, change.suite, base or "", in_production)
        if not history.is_fit(change.suite.arm_digest):
            last = history.last_fit_commit()
            sides = between(side_at(objects, last), released)
            yield sides._replace(only_suites=[change.suite.path])


class _History:
    def __init__(
        self,
        objects: Objects,
        ledger: Ledger,
        suite: TrackedSuite,
        tip: str,
        in_production: str | None,
    ) -> None:
        self._objects, self._ledger, self._suite, self._tip = objects, ledger, suite, tip
        self._in_production = in_production

    def is_fit(self, arm: str | None) -> bool:
        """Whether passing receipts lead to it from nothing, or from an arm that needed none."""
        reached, pending = {arm}, [arm]
        while pending and None not in reached and self._in_production not in reached:
            receipts = self._ledger.decisive_for(pending.pop() or "")
            failed = {each.baseline_digest for each in receipts if each.verdict == "fail"}
            pending += (new := {each.baseline_digest for each in receipts} - failed - reached)
            reached |= new
        return bool(reached & {None, self._in_production}) or self._first_arm in reached

    def last_fit_commit(self) -> str | None:
        for step in self._steps:
            for parent, change in zip(step.parents, step.changes, strict=False):
                if change.arm_changed and self.is_fit(change.baseline_digest):
                    return parent
        return None

    @cached_property
    def _steps(self) -> list[Step]:
        return list(steps_of(self._objects, self._suite, self._tip))

    @cached_property
    def _first_arm(self) -> str | None:
        """The prompt as it was before it had a suite, or in this clone's first commit."""
        if not self._steps:
            return None
        first = self._steps[-1]
        return first.changes[0].baseline_digest if first.parents else self._unless_failed(first)

    def _unless_failed(self, step: Step) -> str | None:
        arm = step.changes[0].suite.arm_digest
        return (
            None if any(each.verdict == "fail" for each in self._ledger.decisive_for(arm)) else arm
        )

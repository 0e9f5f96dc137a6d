"""A tag ships the prompt that it points at, and production's history holds prompts that failed."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice, takewhile

from promptdiff.changes.lapses import before_lapses, is_in_lapse
from promptdiff.changes.matching import matched
from promptdiff.changes.sides import Side, Sides, between, side_at
from promptdiff.changes.tracked_suites import TrackedSuite
from promptdiff.git.objects import Objects
from promptdiff.git.repository import EMPTY_TREE
from promptdiff.receipts.held_arms import MOST_ARMS_BACK, HeldArm, held_arms
from promptdiff.receipts.history import Step, steps_of
from promptdiff.receipts.ledger import Ledger, without_excused
from promptdiff.receipts.receipt import Receipt
from promptdiff.workflow.fetching import fetch_receipts
from promptdiff.workflow.production import Remote


def unproven_sides(
    objects: Objects, ledger: Ledger, remote: Remote, base: str | None, released: Side
) -> Iterator[Sides]:
    """`base` is where the release leaves production's history.

    Yields the release against earlier commits, for each suite that `base` cannot vouch for.
    """
    if base is None or base in (EMPTY_TREE, remote.production_tip) or not remote.production_tip:
        return
    tip = side_at(
        objects, remote.fetched(remote.production_tip, remote.production_ref or "")
    ).suites
    starts = [(base, suite.path) for suite in side_at(objects, base).suites.all]
    for suite in tip.all:
        for commit in before_lapses(objects, suite, base):
            starts.append((commit, suite.path))
            yield between(side_at(objects, commit), released)._replace(only_suites=[suite.path])
    fetched = False
    for start, path in starts:
        then = side_at(objects, start).suites
        if then.at(path).fault(bench=True):
            continue
        change = matched(tip, then, then.at(path))
        if change.earlier and not change.arm_changed:
            continue
        if not fetched:
            fetch_receipts(objects.repository, ledger, remote)
            fetched = True
        in_production = change.baseline_digest if change.earlier else None
        history = _History(objects, ledger, change.suite, start, in_production)
        if not history.is_fit(change.suite.arm_digest):
            sides = between(side_at(objects, history.last_fit_commit()), released)
            yield sides._replace(only_suites=[path])


def unproven_in_production(
    objects: Objects, ledger: Ledger, remote: Remote, released: Side
) -> Iterator[Sides]:
    """For CI, which runs after the push: production may by then hold a prompt that failed.

    Yields `released` against the last prompt that was fit to ship, for each such suite.
    """
    tip, commit = remote.production_tip, released.revision
    if not (tip and commit):
        return
    production = side_at(objects, remote.fetched(tip, remote.production_ref or "")).suites
    for suite in released.suites.all:
        if suite.fault(bench=True) or matched(production, released.suites, suite).arm_changed:
            continue
        arms = list(islice(held_arms(objects, ledger, suite, commit), MOST_ARMS_BACK))
        fit, fault = _last_fit_and_fault(ledger, arms)
        if fault is None:
            continue
        last_held = (
            parent
            for step in (steps_of(objects, suite, commit) if fit else ())
            for parent, change in zip(step.parents, step.changes, strict=False)
            if change.baseline_digest == fit
        )
        how = "failed" if fault.receipt else "has no receipt"
        remark = (
            f"The prompt that {suite.file.name} got in {fault.commit[:7]} reached production, but "
            f"{how}. Until one passes against the prompt before it, each is compared with that."
        )
        sides = between(side_at(objects, next(last_held, None)), released)
        yield sides._replace(only_suites=[suite.path], remarks=(remark,))


def _last_fit_and_fault(ledger: Ledger, arms: list[HeldArm]) -> tuple[str | None, HeldArm | None]:
    """The last arm that was fit to ship, and the one after it if nothing has made up for that.

    `arms` are newest first. A pass against an arm that failed does not make up for the failure.
    An arm with no receipt counts only until a later one has shipped, since a team's history may
    hold many from before it had the gate.
    """
    has_passed = arms and arms[0].receipt and arms[0].receipt.verdict != "fail"
    unproven = [] if has_passed else list(takewhile(lambda held: not held.shipped, arms))
    fit: list[str | None] = [
        arms[-1].receipt.baseline_digest if arms and arms[-1].receipt else None
    ]
    fault = None
    for held in reversed(arms):
        receipts = [r for r in ledger.decisive_for(held.digest) if r.baseline_digest == fit[-1]]
        against_fit = {each.verdict for each in without_excused(receipts)}
        failed = not held.shipped and held.receipt and held.receipt.verdict == "fail"
        if fault and (held.digest in fit or (against_fit and "fail" not in against_fit)):
            fault = None
        elif failed or held in unproven:
            fault = fault or held
        if fault is None:
            fit.append(held.digest)
    return fit[-1], fault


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
            passed = {each.baseline_digest for each in receipts if not self._is_lapsed(each)}
            pending += (new := passed - failed - reached)
            reached |= new
        return bool(reached & {None, self._in_production}) or self._first_arm in reached

    def last_fit_commit(self) -> str | None:
        for step in self._steps:
            for parent, change in zip(step.parents, step.changes, strict=False):
                if change.arm_changed and self.is_fit(change.baseline_digest):
                    return parent
        return None

    def _is_lapsed(self, receipt: Receipt) -> bool:
        commit = self._commits.get((receipt.proposed_digest, receipt.bench_digest))
        return commit is not None and is_in_lapse(self._objects, self._suite, commit)

    @cached_property
    def _commits(self) -> dict[tuple[str, str], str]:
        """The latest commit with each arm and bench."""
        suites = ((step.changes[0].suite, step.commit) for step in reversed(self._steps))
        return {(suite.arm_digest, suite.bench_digest): commit for suite, commit in suites}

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

"""No slow decay: an edit that passes is also compared with an earlier arm that seems better."""

import dataclasses
import os
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from promptdiff.changes.matching import Change
from promptdiff.changes.sides import Sides, side_at
from promptdiff.changes.trust import distrust
from promptdiff.contracts.job import CANNOT_RUN, Job
from promptdiff.contracts.result import ArmLabel, CommitLabel, EarlierComparison, Result
from promptdiff.errors import Refusal
from promptdiff.gating.evidence import COST
from promptdiff.gating.sequential.levels import (
    CASES_FOR_COST,
    MOST_ARMS,
    Level,
    Suspicion,
    own_history,
    suspicions,
)
from promptdiff.git.repository import split_paths
from promptdiff.receipts.endpoints import is_from_here
from promptdiff.receipts.held_arms import HeldArm, held_arms
from promptdiff.receipts.ledger import Finding, Ledger
from promptdiff.receipts.levels import Contents
from promptdiff.receipts.recall import other_failures
from promptdiff.receipts.receipt import Receipt
from promptdiff.suite.assembly.assemble import assemble
from promptdiff.suite.bench.names import bypassable, resolved


def check_for_decay(
    sides: Sides,
    ledger: Ledger,
    evaluated: dict[Change, tuple[Job, Result]],
    evaluate: Callable[[list[Job]], list[Result]],
) -> None:
    """Adds what it finds to each result, which may then fail or be incomplete."""
    looks = [
        (result, look)
        for change, (job, result) in evaluated.items()
        if result.verdict == "pass" and not result.plan
        if (due := _still_to_excuse(ledger, change, job) if result.excuses_something else job)
        for look in _EarlierArms(sides, ledger, change, due, result).looks()
    ]
    answers = evaluate([look.job for _, look in looks]) if looks else []
    for (result, look), answer in zip(looks, answers, strict=True):
        _add(result, look, answer)


def with_possible_comparisons(ledger: Ledger, change: Change, job: Job) -> Job:
    """For a dry run, which has no samples to screen."""
    receipts = ledger.decisive_for(change.baseline_digest) if change.baseline_digest else []
    if not any(each.verdict == "pass" and not each.bypass for each in receipts):
        return job
    return replace(job, may_look_back=True)


def _still_to_excuse(ledger: Ledger, change: Change, job: Job) -> Job | None:
    """A bypass sets a new level, but does not overturn decay that it does not name."""
    failure = ledger.standing(change.comparison).decisive
    if not (failure and failure.verdict == "fail" and failure.earlier):
        return None
    failed = set(resolved(failure.to_excuse, bypassable(change.bench)))
    # Any other scenario that is bypassed would take its pairs out of the proof.
    named = tuple(name for name in job.bypass if name in failed)
    return None if failed <= set(named) else replace(job, bypass=named)


class _Look(NamedTuple):
    job: Job
    held: HeldArm
    metric: str
    since: list[CommitLabel]


def _add(result: Result, look: _Look, answer: Result) -> None:
    result.calls += answer.calls
    result.cost_usd += answer.cost_usd
    if answer.nothing_passed:  # with either prompt, so nothing was lost
        return
    if answer.verdict == "measured":  # the provider refuses the earlier prompt
        result.warnings += [
            f"It may be worse than the prompt of {look.held.commit[:7]}. {warning}"
            for warning in answer.warnings
            if warning.startswith(CANNOT_RUN)
        ]
        return
    if answer.verdict == "incomplete":
        where = f"In the comparison with the prompt of {look.held.commit[:7]}"
        result.verdict = "incomplete"
        result.errors += [f"{where}: {error}" for error in answer.errors]
        return
    result.earlier.append(
        EarlierComparison(
            commit=look.held.commit,
            arm_digest=look.held.digest,
            metric=look.metric,
            since=look.since,
            result=replace(answer, production_got_worse=[]),
        )
    )
    if answer.verdict == "fail" and not result.errors:
        result.verdict = "fail"
        result.to_excuse = list(dict.fromkeys([*result.to_excuse, *answer.to_excuse]))


def _without_rolled_back(history: Iterator[HeldArm]) -> Iterator[HeldArm]:
    """A rollback restores the level that its arm had, so the arms that it undid do not count."""
    restored = None
    for held in history:
        if restored in (None, held.digest):
            restored = held.digest if held.shipped == "rollback" else None
            if restored is None:
                yield held


class _EarlierArms:
    def __init__(
        self, sides: Sides, ledger: Ledger, change: Change, job: Job, result: Result
    ) -> None:
        self._sides, self._ledger, self._change = sides, ledger, change
        self._job, self._result = job, result
        self._objects = change.suite.source.objects
        self._contents = Contents(change.bench, change.tests.bench_digest)
        self._tip = self._objects.repository.resolve(sides.baseline.revision or "HEAD")

    def looks(self) -> Iterator[_Look]:
        arms = self._arms
        if len(arms) < 2:
            return
        levels, now = self._levels(), self._contents.level(self._draft, "proposed")
        intervals = {name: metric.interval for name, metric in self._result.metrics.items()}
        found = suspicions(now, levels, self._change.bench.policy, intervals)
        suspected = {each.key: (each, tuple[str, ...]()) for each in found}
        suspected |= {each.key: (each, failed) for each, failed in self._failed_before(now, levels)}
        for each, failed in suspected.values():
            held = arms[each.arm]
            try:
                job = self._job_against(held, each, len(suspected))
            except Refusal as refusal:
                self._result.warnings.append(
                    f"It may be worse than the prompt of {held.commit[:7]}, which cannot be run "
                    f"on these tests. {refusal}"
                )
                continue
            if any(scenario.baseline != scenario.proposed for scenario in job.scenarios):
                job = replace(job, failed_before=failed)
                yield _Look(job, held, each.metric, self._since(held, arms[: each.arm]))

    @cached_property
    def _draft(self) -> Receipt:
        return self._ledger.draft(Finding(self._change, self._result, [], 1))

    @cached_property
    def _arms(self) -> list[HeldArm]:
        """From the baseline back to the arm that last set the level."""
        suite, arms = self._change.earlier, list[HeldArm]()
        if self._tip is None or suite is None or suite.fault():
            return arms
        label = self._result.baseline
        history = held_arms(self._objects, self._ledger, suite, self._tip)
        for held in _without_rolled_back(islice(history, MOST_ARMS)):
            receipt = held.receipt
            if not self._is_same_model(held, receipt.proposed if receipt else label):
                break
            arms.append(held)
            if receipt and (receipt.bypass or receipt.waiver):
                break
            label = receipt.baseline if receipt else None
        return arms

    def _is_same_model(self, held: HeldArm, then: ArmLabel | None) -> bool:
        old, new, now = held.arm, self._change.suite.arm, self._result.proposed
        if (old.keys.runner, old.model, old.base_url) != (new.keys.runner, new.model, new.base_url):
            return False
        if not (then and now and then.reported_models and now.reported_models):
            return True
        # An application calls several models, and a run may not reach them all.
        before, after = set(then.reported_models), set(now.reported_models)
        return before <= after or after <= before

    def _levels(self) -> list[Level]:
        """Each arm's own receipt, the next arm's, and any later comparison with it."""
        contents = self._contents
        receipts = [
            held.receipt if held.receipt and is_from_here(held.receipt, self._change) else None
            for held in self._arms
        ]
        levels = []
        for at, held in enumerate(self._arms):
            own, later = receipts[at], receipts[at - 1] if at else self._draft
            level = contents.level(own, "proposed") if own else Level()
            if later and later.baseline_digest == held.digest:
                level = level.filled_from(contents.level(later, "baseline"))
            for receipt in filter(None, reversed(receipts[:at])):
                for record in receipt.earlier:
                    if record.arm_digest == held.digest:
                        level = level.corrected_by(contents.second_look(receipt, record))
            never_passed = held.shipped is None and own is not None and own.verdict == "fail"
            levels.append(Level() if never_passed and at else level)
        return levels

    def _failed_before(
        self, now: Level, levels: list[Level]
    ) -> Iterator[tuple[Suspicion, tuple[str, ...]]]:
        """What stopped another edit of this baseline is looked at whatever the screen says."""
        positions = {held.digest: at for at, held in enumerate(self._arms) if at}
        for receipt in other_failures(self._ledger, self._change):
            for record in receipt.earlier:
                if record.verdict == "fail" and (at := positions.get(record.arm_digest)):
                    names = self._contents.second_look(receipt, record).counts or now.counts
                    histories = {name: own_history(levels[at].counts.get(name)) for name in names}
                    failed = resolved(receipt.to_excuse, bypassable(self._change.bench))
                    yield Suspicion(at, record.metric, histories), failed

    def _job_against(self, held: HeldArm, suspicion: Suspicion, looks: int) -> Job:
        """The new prompt's own samples are in the cache by now."""
        from promptdiff.engine.preflight import validate

        self._refuse_if_foreign(held)
        suite, bench, job = self._change.suite, self._change.bench, self._job
        kept = [e for e in bench.scenarios if (e.dataset or e.name) in suspicion.histories]
        if suspicion.metric == COST:  # the rows that are drawn first, and a fair sample of the rest
            sample = set(sorted(kept, key=lambda each: each.content)[:CASES_FOR_COST])
            kept = [each for each in kept if each in sample]
        part = dataclasses.replace(bench, scenarios=tuple(kept), as_written=False)
        against = assemble(
            *(suite.source, suite.file, part, held.arm, suite.arm),
            rules="gate",
            kinds={each.name: "regression" for each in kept},
            environment=os.environ,
            cached_arms=job.cached_arms,
        )
        scenarios = tuple(
            replace(
                e, history=suspicion.histories[e.dataset or e.name], min_pass_rate=None, group=None
            )
            for e in against.scenarios
        )
        against = replace(
            against,
            scenarios=scenarios,
            transport=replace(job.transport, spent_usd=self._result.cost_usd),
            policy=suspicion.policy(bench.policy),
            strict=False,
            suites=job.suites * looks,
            best_of=len(self._arms),
            baseline_optional=True,
            bypass=job.bypass,
            retest=job.retest,
            warnings=(),
        )
        validate(against)
        return against

    def _refuse_if_foreign(self, held: HeldArm) -> None:
        """--trust covers the two sides, and not the commits behind them."""
        sides = self._sides._replace(
            baseline=side_at(self._objects, held.commit),
            proposed=self._sides.proposed._replace(revision=None),
        )
        change = Change(self._change.suite, held.suite, held.arm, self._change.overlay)
        if distrust(sides, change):
            raise Refusal("It is outside HEAD's history, and its commands or endpoint may differ.")

    def _since(self, held: HeldArm, later: list[HeldArm]) -> list[CommitLabel]:
        """The commits that changed the prompt after this arm, oldest first."""
        suite, repository = self._change.suite, self._objects.repository
        paths = {*suite.arm_inputs, *(path for each in (held, *later) for path in each.arm.paths)}
        paths |= {suite.path, *suite.file.extended}
        end = self._sides.proposed.revision and repository.resolve(self._sides.proposed.revision)
        options = ("-z", "--reverse", "--topo-order", "--no-merges", "--no-show-signature")
        listing = self._objects.run(
            *("--literal-pathspecs", "log", *options, "--no-follow", "--format=%H%n%s"),
            *(*filter(None, (self._tip, end)), f"^{held.commit}", "--"),
            *(path or "." for path in sorted(paths)),
        )
        return [CommitLabel(*entry.split("\n", 1)) for entry in split_paths(listing)]

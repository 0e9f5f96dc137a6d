"""Gets each changed suite its verdict, and the verdict its receipt."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from msgspec.structs import replace

from promptdiff.changes.matching import Change
from promptdiff.changes.sides import Sides
from promptdiff.changes.trust import distrust
from promptdiff.contracts.job import Job
from promptdiff.contracts.result import Override, Result, ScenarioResult
from promptdiff.errors import MissingKey, Refusal
from promptdiff.receipts.endpoints import is_from_here
from promptdiff.receipts.ledger import Finding, Ledger, Standing
from promptdiff.receipts.outputs import keep_outputs, with_outputs
from promptdiff.receipts.prompt_files import prompt_changes
from promptdiff.receipts.receipt import Receipt, ScenarioRecord
from promptdiff.suite.bench.names import (
    bypassable,
    check_bypass,
    check_only,
    labelled,
    metrics_of,
    only,
    resolved,
)
from promptdiff.workflow.earlier_tests import settled, unrunnable
from promptdiff.workflow.jobs import job_for, unevaluated, validated
from promptdiff.workflow.next_steps import NextSteps
from promptdiff.workflow.rollbacks import is_against_production

Evaluator = Callable[[list[Job]], list[Result]]


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    bypass: Override | None = None
    retest: Override | None = None
    waiver: Override | None = None
    trust: bool = False
    dry_run: bool = False
    full: bool = False
    only: tuple[str, ...] = ()  # the scenarios to run. No receipt is written for a part of a suite
    flags: tuple[str, ...] = ()  # to repeat in the command that tries again
    # Hooks accept an existing receipt. The diff command evaluates again, from the cache.
    receipts_suffice: bool = False


class Verdicts:
    def __init__(self, sides: Sides, ledger: Ledger, options: RunOptions, *, suites: int) -> None:
        """`suites` counts those that differ between the sides, evaluated or not."""
        self._suites = max(suites, 1)
        self._sides = sides
        self._ledger = ledger
        self._options = options

    def of(self, changes: list[Change], evaluate: Evaluator) -> dict[Change, Result]:
        options = self._options
        if options.bypass and changes:
            check_bypass(options.bypass.names, [change.bench for change in changes])
        if options.only and changes:
            changes = self._narrowed(changes)
        prepared = {change: self._prepare(change) for change in changes}
        jobs = {change: job for change, job in prepared.items() if isinstance(job, Job)}
        if options.dry_run and not options.only:
            from promptdiff.workflow.decay import with_possible_comparisons

            jobs = {c: with_possible_comparisons(self._ledger, c, job) for c, job in jobs.items()}
        with self._offering_waiver(list(jobs)):
            evaluated = dict(zip(jobs, evaluate(list(jobs.values())) if jobs else [], strict=True))
            if jobs and not options.only:
                from promptdiff.workflow.decay import check_for_decay

                finished = {change: (jobs[change], result) for change, result in evaluated.items()}
                check_for_decay(self._sides, self._ledger, finished, evaluate)
        for change, result in evaluated.items():
            if change.on_earlier_tests:
                evaluated[change] = settled(change, result, self._bypass(change))
        results = {
            change: each if isinstance(each, Result) else evaluated[change]
            for change, each in prepared.items()
        }
        for change, result in results.items():
            if result.receipt is None:
                result.bench_changes = change.bench_changes
            if change.arm_changed:
                result.prompts = prompt_changes(change)
            if options.only:
                result.notes.append("Only a part of the suite was run, so there is no receipt.")
        if not (options.dry_run or options.only):
            self._record({change: r for change, r in results.items() if change.arm_changed})
            keep_outputs(list(evaluated.values()))
        return results

    def _narrowed(self, changes: list[Change]) -> list[Change]:
        options = self._options
        if options.bypass or options.retest or options.waiver:
            raise Refusal(
                "--only writes no receipt, so it cannot go with --bypass, --retest or --waive."
            )
        own = [change for change in changes if not change.on_earlier_tests]
        check_only(options.only, [change.bench for change in own])
        return [change for change in own if only(change.bench, options.only).scenarios]

    def _prepare(self, change: Change) -> Job | Result:
        options = self._options
        if not change.arm_changed:
            return validated(change, trusted=options.trust or not distrust(self._sides, change))
        if options.waiver:
            return replace(unevaluated(change), verdict="waived", waiver=options.waiver)
        if receipt := self._reusable(change):
            return with_outputs(receipt)
        if not options.trust and (refusal := distrust(self._sides, change)):
            raise refusal
        if not change.on_earlier_tests:
            with self._offering_waiver([change]):
                return self._job_if_needed(change)
        try:
            return self._job_if_needed(change)
        except Refusal as problem:
            return unrunnable(change, str(problem), self._bypass(change))

    def _reusable(self, change: Change) -> Receipt | None:
        options, standing = self._options, self._ledger.standing(change.comparison)
        receipt = standing.decisive
        if receipt is None or options.bypass or options.retest or options.only:
            return None
        if receipt.waiver or not options.receipts_suffice:
            return receipt if receipt.waiver else None
        alike = (each for each in reversed(standing.live) if each.verdict == receipt.verdict)
        return next((each for each in alike if is_from_here(each, change)), None)

    def _job_if_needed(self, change: Change) -> Job | Result:
        options = self._options
        bench = only(change.bench, options.only) if options.only else change.bench
        job = job_for(self._sides, self._ledger, change, bench, self._suites)
        if isinstance(job, Result):
            return job
        if change.on_earlier_tests:
            from promptdiff.engine.preflight import validate

            validate(job)  # here, so that a fault in these does not refuse the suite's own tests
        bypass = self._bypass(change)
        return replace(
            job,
            bypass=resolved(bypass.names if bypass else (), bypassable(bench)),
            retest=options.retest is not None,
            full=options.full,
        )

    @contextmanager
    def _offering_waiver(self, changes: list[Change]) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            meant = [each for each in changes if each.suite.path == refusal.suite]
            if not meant and len(changes) != 1:
                raise
            steps, lines = self._steps((meant or changes)[0]), [str(refusal)]
            for step in steps.without_key() if isinstance(refusal, MissingKey) else ():
                lines += ["Or leave it to CI:", f"  {step.command}"]
            lines += ["Or ship it untested, on the record:", f"  {steps.waiver().command}"]
            raise type(refusal)("\n".join(lines)) from None

    def _bypass(self, change: Change) -> Override | None:
        """The names under --bypass that this suite has, or else the bypass in its receipt."""
        if given := self._options.bypass:
            known = bypassable(change.bench)
            names = tuple(name for name in given.names if name in known)
            if names:
                return replace(given, names=names)
        standing = self._ledger.standing(change.comparison).decisive
        return standing.bypass if standing and not self._options.retest else None

    def _record(self, results: dict[Change, Result]) -> None:
        findings, outweighed = [], []
        for change, result in results.items():
            standing = self._ledger.standing(change.comparison)
            result.warnings += standing.problems
            if result.receipt or result.errors:  # with errors, nothing was measured
                continue
            overrides = self._overrides(change, result, standing)
            same = [
                receipt
                for receipt in standing.live
                if _describes(receipt, result) and is_from_here(receipt, change)
            ]
            if overrides or not (same or (standing.failed and result.verdict != "fail")):
                superseded = [receipt.id for receipt in standing.live] if overrides else []
                certain = is_against_production(self._sides, change)
                findings.append(Finding(change, result, superseded, self._suites, certain))
            elif standing.failed and result.verdict != "fail":
                outweighed.append((change, result, standing))
            else:
                result.receipt, result.recorded = same[-1].id, same[-1].as_result().recorded
        self._ledger.record(findings)
        for change, result in results.items():
            result.next_steps = self._steps(change).after(result, self._options.flags)
        for change, result, standing in outweighed:
            self._let_failure_stand(change, result, standing)

    def _overrides(self, change: Change, result: Result, standing: Standing) -> bool:
        """Puts the bypass and retest on the result. Returns whether any override is new."""
        if result.scenarios:
            result.retest = self._options.retest
            if bypass := self._bypass(change):
                used = result.excuses_something or set(bypass.names) - set(metrics_of(change.bench))
                result.bypass = bypass if used or standing.failed else None
        known = [
            receipt.bypass
            for receipt in standing.live
            if not standing.failed or receipt is standing.decisive
        ]
        is_new = result.bypass and labelled(result.bypass, change.bench) not in known
        return bool(result.waiver or result.retest or is_new)

    def _let_failure_stand(self, change: Change, result: Result, standing: Standing) -> None:
        assert standing.decisive
        failure, steps = standing.decisive.as_result(), self._steps(change)
        result.verdict = "fail"
        result.errors.append(
            f"These samples pass, but the same comparison failed in receipt {failure.receipt}, "
            f"recorded {failure.recorded}. A failure stands until it is retested or bypassed."
        )
        result.next_steps = [*steps.after(failure), steps.retest()]

    def _steps(self, change: Change) -> NextSteps:
        return NextSteps(self._sides, change, one_of_several=self._suites > 1)


def _describes(receipt: Receipt, result: Result) -> bool:
    """Whether it holds this very verdict and these numbers, so that its id may stand by them."""

    def counts(scenarios: Sequence[ScenarioRecord | ScenarioResult]) -> list[tuple[int, int]]:
        whole = (each for each in scenarios if not each.is_group)
        arms = (arm for each in whole for arm in (each.baseline, each.proposed) if arm)
        return [(arm.passes, arm.total_runs) for arm in arms]

    recorded = {name: (each.before, each.after) for name, each in receipt.metrics.items()}
    return (
        receipt.verdict == result.verdict
        and counts(receipt.scenarios) == counts(result.scenarios)
        and recorded == {name: (each.before, each.after) for name, each in result.metrics.items()}
    )

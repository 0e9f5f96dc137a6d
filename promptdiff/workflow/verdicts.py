"""Gets each changed suite its verdict, and the verdict its receipt."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from msgspec.structs import replace

from promptdiff.changes.bench_changes import new_targets
from promptdiff.changes.frontmatter_changes import frontmatter_changes
from promptdiff.changes.matching import Change, SuiteChanges
from promptdiff.changes.sides import Sides
from promptdiff.changes.trust import distrust
from promptdiff.contracts.job import Job, Kind
from promptdiff.contracts.result import ArmLabel, Override, Report, Result, report_of
from promptdiff.errors import Refusal, in_suite
from promptdiff.receipts.ledger import Ledger, Standing
from promptdiff.receipts.outputs import keep_outputs, with_outputs
from promptdiff.receipts.prompt_files import prompt_changes
from promptdiff.runners.registry import RUNNERS
from promptdiff.suite.arm.arm import Arm
from promptdiff.suite.assembly.assemble import assemble
from promptdiff.suite.bench.calibration import require_calibrated
from promptdiff.suite.bench.policy import METRICS, check_bypass
from promptdiff.workflow.next_steps import NextSteps

USUAL_MAX_TOTAL_USD = 5.0

Evaluator = Callable[[list[Job]], list[Result]]


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    bypass: Override | None = None
    retest: Override | None = None
    waiver: Override | None = None
    trust: bool = False
    dry_run: bool = False
    flags: tuple[str, ...] = ()  # to repeat in the command that tries again
    # Hooks accept an existing receipt. The diff command evaluates again, from the cache.
    receipts_suffice: bool = False


class Verdicts:
    def __init__(self, sides: Sides, ledger: Ledger, options: RunOptions, *, several: bool) -> None:
        """With `several` suites changed, a printed command must name its own."""
        self._several = several
        self._sides = sides
        self._ledger = ledger
        self._options = options

    def of(self, changes: list[Change], evaluate: Evaluator) -> list[Result]:
        if self._options.bypass and changes:
            scenarios = (each.name for change in changes for each in change.suite.bench.scenarios)
            check_bypass(self._options.bypass.names, scenarios)
        prepared = {change: self._prepare(change) for change in changes}
        jobs = {change: job for change, job in prepared.items() if isinstance(job, Job)}
        with self._offering_waiver(list(jobs)):
            evaluated = dict(zip(jobs, evaluate(list(jobs.values())) if jobs else [], strict=True))
        results = {
            change: each if isinstance(each, Result) else evaluated[change]
            for change, each in prepared.items()
        }
        for change, result in results.items():
            if result.receipt is None:
                result.bench_changes = change.bench_changes
            if change.arm_changed:
                result.prompts = prompt_changes(change)
        if not self._options.dry_run:
            self._record({change: r for change, r in results.items() if change.arm_changed})
            keep_outputs(list(evaluated.values()))
        return list(results.values())

    def _prepare(self, change: Change) -> Job | Result:
        options = self._options
        if not change.arm_changed:
            return _validated(change)
        if options.waiver:
            return replace(unevaluated(change), verdict="waived", waiver=options.waiver)
        standing = self._ledger.standing(change.comparison).decisive
        settled = standing and (options.receipts_suffice or standing.waiver)
        if standing and settled and not (options.bypass or options.retest):
            return with_outputs(standing)
        if not options.trust and (refusal := distrust(self._sides, change)):
            raise refusal
        with self._offering_waiver([change]):
            return self._job_if_needed(change)

    @contextmanager
    def _offering_waiver(self, changes: list[Change]) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            meant = [each for each in changes if each.suite.path == refusal.suite]
            if not meant and len(changes) != 1:
                raise
            waiver = self._steps((meant or changes)[0]).waiver().command
            raise Refusal(f"{refusal}\nOr ship it untested, on the record:\n  {waiver}") from None

    def _job_if_needed(self, change: Change) -> Job | Result:
        job = _job(change, change.baseline)
        edits = (
            list(frontmatter_changes(change.baseline, change.suite.arm)) if change.baseline else []
        )
        untested = [edit.advice() for edit in edits if edit.settings]
        unchanged = all(scenario.baseline == scenario.proposed for scenario in job.scenarios)
        if untested and (unchanged or _could_send_settings(change)):
            with in_suite(change.suite.path):
                raise Refusal(untested[0])
        if unchanged:
            parts = [f"the frontmatter of {edit.path}" for edit in edits]
            parts = parts or [f"the edit to {each.path}" for each in prompt_changes(change)]
            note = f"No request changed, so no call was made. Not exercised: {', '.join(parts)}."
            return replace(unevaluated(change, note), warnings=list(job.warnings))
        for judge in change.suite.bench.judges:
            require_calibrated(judge, change.suite.arm.access)
        bypass = self._bypass(change)
        return replace(
            job,
            bypass=bypass.names if bypass else (),
            retest=self._options.retest is not None,
            warnings=(*job.warnings, *untested),
        )

    def _bypass(self, change: Change) -> Override | None:
        """The names under --bypass that this suite has, or else the bypass in its receipt."""
        if given := self._options.bypass:
            known = {*METRICS, *(scenario.name for scenario in change.suite.bench.scenarios)}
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
            if result.receipt or result.verdict == "incomplete":
                continue
            overrides = self._overrides(change, result, standing)
            same = [receipt for receipt in standing.live if receipt.verdict == result.verdict]
            if overrides or not (same or standing.failed):
                superseded = [receipt.id for receipt in standing.live] if overrides else []
                findings.append((change, result, superseded))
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
                excused = [s.bypassed for s in result.scenarios]
                excused += [metric.bypassed for metric in result.metrics.values()]
                used = any(excused) or set(bypass.names) - set(METRICS)
                result.bypass = bypass if used or standing.failed else None
        known = [
            receipt.bypass
            for receipt in standing.live
            if not standing.failed or receipt is standing.decisive
        ]
        return bool(
            result.waiver or result.retest or (result.bypass and result.bypass not in known)
        )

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
        return NextSteps(self._sides, change, one_of_several=self._several)


def _could_send_settings(change: Change) -> bool:
    """False if the runner takes none, or if the suite's own were edited in step."""
    old, new = change.baseline, change.suite.arm
    as_before = old is not None and (old.model, old.params) == (new.model, new.params)
    return as_before and RUNNERS[new.keys.runner].request_params


def unevaluated(change: Change, *notes: str) -> Result:
    def label(arm: Arm) -> ArmLabel:
        return ArmLabel(runner=arm.keys.runner, model=arm.model)

    return Result(
        name=change.suite.file.name,
        path=change.suite.path,
        verdict="pass",
        baseline=label(change.baseline) if change.baseline else None,
        proposed=label(change.suite.arm),
        notes=list(notes),
        bench_changes=change.bench_changes,
    )


def _validated(change: Change) -> Result:
    from promptdiff.engine.preflight import validate

    result = unevaluated(change, "The prompt did not change, so no call or receipt is needed.")
    if change.suite.arm.build is None:
        job = _job(change, None)
        validate(job)
        result.warnings = list(job.warnings)
    return result


def _job(change: Change, baseline: Arm | None) -> Job:
    suite = change.suite
    claims = new_targets(change.earlier_bench, suite.bench) if baseline else set()
    kinds: dict[str, Kind] = {
        each.name: "target"
        if each.name in claims
        else "compare"
        if each.keys.kind == "compare"
        else "regression"
        for each in suite.bench.scenarios
    }
    job = assemble(
        suite.source,
        suite.file,
        suite.bench,
        baseline,
        suite.arm,
        rules="gate",
        kinds=kinds,
        environment=os.environ,
        cached_arms=("baseline", "proposed"),
    )
    if job.transport.max_total_usd is None:
        job = replace(job, transport=replace(job.transport, max_total_usd=USUAL_MAX_TOTAL_USD))
    return job


def report_on(
    sides: Sides, suite_changes: SuiteChanges, results: list[Result], unclaimed: list[str]
) -> Report:
    report = report_of(results)
    report.baseline, report.proposed = sides.baseline.label, sides.proposed.label
    report.notes += sides.remarks
    report.notes += [f"Suite removed: {path}" for path in suite_changes.removed]
    report.notes += [
        f"A suite that this does not touch is broken. {f}" for f in suite_changes.faults
    ]
    report.notes += unclaimed
    if unclaimed:
        report.verdict = "fail"
    return report

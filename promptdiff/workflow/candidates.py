"""What `git promptdiff --model` decides: how each candidate model does against the baseline."""

import dataclasses
from functools import cached_property

from msgspec.structs import replace

from promptdiff.changes.matching import Change, each_as_new, matched
from promptdiff.changes.sides import Sides
from promptdiff.changes.tracked_suites import TrackedSuite
from promptdiff.changes.trust import distrust
from promptdiff.contracts.job import Job
from promptdiff.contracts.result import Report, Result, report_of, total_plan
from promptdiff.errors import Refusal, in_suite
from promptdiff.receipts.ledger import Ledger
from promptdiff.suite.arm.arm import Arm
from promptdiff.suite.bench.names import check_only, only
from promptdiff.workflow.jobs import job_for, unevaluated
from promptdiff.workflow.verdicts import Evaluator, RunOptions

_INSTEAD = "Change it there and run `git promptdiff`, or name the other suites after `--`."


class _OnModel(TrackedSuite):
    """A suite as it would be with another `model`."""

    def __init__(self, suite: TrackedSuite, model: str) -> None:
        super().__init__(suite.source, suite.path)
        self.file, self.bench, self.consulted = suite.file, suite.bench, suite.consulted
        self._suite, self._model = suite, model

    @cached_property
    def arm(self) -> Arm:
        arm = self._suite.arm
        return dataclasses.replace(
            arm, model=self._model, keys=replace(arm.keys, model=self._model)
        )


def compare_models(
    sides: Sides, paths: list[str], models: list[str], options: RunOptions, evaluate: Evaluator
) -> Report:
    """Each job is the one that committing that model would make, so the commit finds it cached."""
    if options.bypass or options.retest or options.waiver:
        raise Refusal(
            "--model writes no receipt, so it cannot go with --bypass, --retest or --waive."
        )
    if not all(model.strip() for model in models):
        raise Refusal("--model needs the name of a model.")
    suites = _selected(sides, paths, options.only)
    ledger = Ledger(sides.proposed.suites.source.objects)
    changes = [
        matched(sides.baseline.suites, sides.proposed.suites, _OnModel(suite, model))
        for suite in suites
        for model in dict.fromkeys(models)
    ]
    prepared = [_prepared(sides, ledger, change, options, len(suites)) for change in changes]
    jobs = [each for each in prepared if isinstance(each, Job)]
    answers = iter(evaluate(jobs) if jobs else [])
    results = [each if isinstance(each, Result) else next(answers) for each in prepared]
    report = report_of(results)
    # A candidate that would be blocked is an answer, not an error.
    unfinished = any(each.verdict == "incomplete" for each in results)
    report.verdict = "incomplete" if unfinished else "pass"
    report.baseline, report.proposed = sides.baseline.label, sides.proposed.label
    report.plan = total_plan(results) if options.dry_run else None
    for change, result in zip(changes, results, strict=True):
        if result.verdict == "measured" and change.baseline and not options.only:
            result.baseline = unevaluated(change).baseline
            result.baseline_on_record = _on_record(ledger, change)
    return report


def _selected(sides: Sides, paths: list[str], names: tuple[str, ...]) -> list[TrackedSuite]:
    every = each_as_new(sides.proposed.suites, paths)
    if not every:
        where = f"reads {', '.join(paths)}" if paths else "is here"
        raise Refusal(f"No suite {where}. Write one with `git promptdiff init`.")
    check_only(names, [change.bench for change in every])
    suites = [each.suite for each in every if not names or only(each.bench, names).scenarios]
    for suite in suites:
        if suite.arm.app:
            with in_suite(suite.path):
                raise Refusal(f"its `app` picks the model, so --model cannot. {_INSTEAD}")
    return suites


def _prepared(
    sides: Sides, ledger: Ledger, change: Change, options: RunOptions, suites: int
) -> Job | Result:
    if not options.trust and (refusal := distrust(sides, change)):
        raise refusal
    bench = only(change.bench, options.only) if options.only else change.bench
    if change.suite.arm.build:
        _refuse_if_build_names_model(sides, ledger, change)
    job = job_for(sides, ledger, change, bench, suites)
    if isinstance(job, Result):
        return replace(job, notes=["It is the baseline's own model and prompt."])
    return replace(job, full=options.full)


def _refuse_if_build_names_model(sides: Sides, ledger: Ledger, change: Change) -> None:
    alone = job_for(
        sides, ledger, Change(change.suite, None, None, change.overlay), change.bench, 1
    )
    assert isinstance(alone, Job)
    if any(each.proposed.model != change.suite.arm.model for each in alone.scenarios):
        with in_suite(change.suite.path):
            raise Refusal(f"its `build` command names the model, so --model cannot. {_INSTEAD}")


def _on_record(ledger: Ledger, change: Change) -> dict[str, float]:
    """The old model no longer answers, so its receipt is all there is to go by."""
    receipts = ledger.decisive_for(change.baseline_digest or "")
    same = [r for r in receipts if r.metrics and r.bench_digest == change.tests.bench_digest]
    metrics = same[-1].metrics if same else {}
    return {name: each.after for name, each in metrics.items() if each.after is not None}

"""Hands a job's samples to the comparison with its receipts, and fills in the result."""

from msgspec.structs import replace

from promptdiff.contracts.job import Job
from promptdiff.contracts.result import (
    ArmResult,
    MetricResult,
    ProductionLoss,
    Result,
    ScenarioResult,
)
from promptdiff.engine.gate_rules import design_of
from promptdiff.engine.sampling.series import SeriesTable
from promptdiff.gating.evidence import Draw
from promptdiff.gating.findings import ScenarioFinding
from promptdiff.gating.sequential.recheck import Recheck


class RecheckRules:
    def __init__(self, job: Job, table: SeriesTable) -> None:
        self._recorded = job.recorded or {}
        self._recheck = Recheck(
            design_of(job, table),
            self._recorded,
            lambda case, series, at: table.get(case, series).scored[at].observation,
        )

    def next_round(self) -> list[Draw]:
        return self._recheck.next_round()

    def certain_draws(self) -> list[Draw]:
        return []

    def most_samples(self) -> int:
        return self._recheck.most_samples()

    def conclude(self, result: Result) -> None:
        conclusion = self._recheck.conclude()
        entries = {entry.name: entry for entry in result.scenarios}
        result.scenarios = [self._entry(entries[each.name], each) for each in conclusion.scenarios]
        result.metrics = {
            each.metric: MetricResult(before=each.before, after=each.after, verdict=each.verdict)
            for each in conclusion.metrics
        }
        result.verdict = conclusion.verdict
        result.production_got_worse = list(map(ProductionLoss.of, conclusion.declines))
        if conclusion.replays:
            result.verdict = "fail" if result.verdict == "fail" else "incomplete"
            result.errors.append(
                f"The endpoint replayed {conclusion.replays:,} of its earlier replies, id and "
                "all, so these samples are not fresh. Turn its cache off for these calls."
            )

    def _entry(self, entry: ScenarioResult, found: ScenarioFinding) -> ScenarioResult:
        after = replace(entry.proposed, passes=found.after.passes, total_runs=found.after.runs)
        entry = replace(entry, proposed=after, verdict=found.verdict, status=found.status)
        if (count := self._recorded.get(found.name)) is None:
            return entry
        is_scored = entry.metric is not None and count.metric in after.scores
        before = ArmResult(passes=count.passes, total_runs=count.runs, recorded=count.runs)
        return replace(
            entry,
            baseline=replace(before, scores={count.metric: count.score} if is_scored else {}),
            metric=count.metric if is_scored else None,
            p=found.p,
            interval=None if is_scored else found.interval,
        )

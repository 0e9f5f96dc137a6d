"""The ways to decide: by the gate, by receipts, by `compare`'s literal rules, or not at all."""

from statistics import fmean
from typing import Protocol

from promptdiff.contracts.job import Job
from promptdiff.contracts.result import MetricResult, Result, ScenarioResult
from promptdiff.engine.one_round import OneRound
from promptdiff.engine.probe_rules import ProbeRules
from promptdiff.engine.sampling.series import SeriesTable
from promptdiff.gating.evidence import Draw, Series
from promptdiff.gating.findings import ScenarioStatus
from promptdiff.gating.policy import exceeds

SIGNIFICANCE = 0.05
_FAILING: tuple[ScenarioStatus, ...] = (
    "regressed",
    "target_no_gap",
    "target_missed",
    "below_minimum",
)


class Rules(Protocol):
    def next_round(self) -> list[Draw]:
        """Empty once it can conclude. The round before must be drawn by then."""

    def certain_draws(self) -> list[Draw]:
        """Those of the next round that do not depend on the samples still missing from this one."""

    def most_samples(self) -> int: ...

    def conclude(self, result: Result) -> None: ...


def rules_for(job: Job, table: SeriesTable) -> Rules:
    if job.rules != "gate":
        return LiteralRules(job)
    if job.probe:
        return ProbeRules(job, table)
    if job.recorded is not None:
        from promptdiff.engine.recheck_rules import RecheckRules

        return RecheckRules(job, table)
    from promptdiff.engine.gate_rules import GateRules

    return GateRules(job, table)


class LiteralRules(OneRound):
    """Exactly `runs` samples, and rates taken at their word."""

    def __init__(self, job: Job) -> None:
        self._job = job
        draws = [
            Draw(number, series, scenario.runs)
            for number, scenario in enumerate(job.scenarios)
            for series in (Series.BASELINE, Series.PROPOSED)
            if scenario.baseline or series.is_proposed
        ]
        super().__init__(draws)

    def conclude(self, result: Result) -> None:
        for scenario, found in zip(self._job.scenarios, result.scenarios, strict=True):
            _judge_literally(found, identical=scenario.baseline == scenario.proposed)
        named = (check.metric for each in self._job.scenarios for check in each.checks)
        for name in filter(None, dict.fromkeys(named)):
            if scored := [each for each in result.scenarios if name in each.proposed.scores]:
                result.metrics[name] = self._metric(name, scored)
        failed = any(found.verdict == "fail" for found in result.scenarios)
        failed |= any(metric.verdict == "fail" for metric in result.metrics.values())
        result.verdict = (
            "measured" if self._job.rules == "measure" else "fail" if failed else "pass"
        )

    def _metric(self, name: str, scored: list[ScenarioResult]) -> MetricResult:
        """Its mean over the scenarios that can fail or, if there is none, over the others."""
        gated = [each for each in scored if each.kind != "compare"]
        after = fmean(each.proposed.scores[name] for each in gated or scored)
        olds = [each.baseline.scores.get(name) for each in gated or scored if each.baseline]
        if not olds or None in olds:
            return MetricResult(before=None, after=after, verdict="pass")
        found = MetricResult(
            before=fmean(each or 0.0 for each in olds), after=after, verdict="pass"
        )
        is_edit = any(each.baseline != each.proposed for each in self._job.scenarios)
        for rule in self._job.policy.tolerances if self._job.policy and gated and is_edit else ():
            if rule.metric == name and found.before is not None:
                found.tolerance = rule.allowance(found.before)
                found.verdict = "fail" if exceeds(found.before - after, found.tolerance) else "pass"
        return found


def _judge_literally(found: ScenarioResult, *, identical: bool) -> None:
    before, after = found.baseline, found.proposed
    if before is None:
        found.status = "measured"
        return
    from promptdiff.gating.statistics.fisher import fisher_p

    equal = before.pass_rate == after.pass_rate
    found.p = (
        1.0 if equal else fisher_p(before.passes, before.total_runs, after.passes, after.total_runs)
    )
    rose, sure = after.pass_rate > before.pass_rate, found.p <= SIGNIFICANCE
    if found.kind == "target" and before.pass_rate == 1:
        found.status = "target_no_gap"
    elif found.kind == "target":
        found.status = "target_missed" if not rose else "target_met" if sure else "target_unproven"
    elif equal:
        found.status = "unchanged"
    elif identical or not (sure or (found.kind == "regression" and not rose)):
        found.status = "noise"
    else:
        found.status = "improved" if rose else "regressed"
    if found.kind != "compare":
        if found.status not in _FAILING and after.pass_rate < (found.min_pass_rate or 0):
            found.status = "below_minimum"
        found.verdict = "fail" if found.status in _FAILING or not after.total_runs else "pass"

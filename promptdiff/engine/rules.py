"""The three ways to decide: by the gate, by `compare`'s literal rules, or not at all."""

from promptdiff.contracts.job import Job
from promptdiff.contracts.result import MetricResult, Result, ScenarioResult
from promptdiff.engine.sampling.series import Pair
from promptdiff.gating import GatePolicy
from promptdiff.gating.evidence import Draw, Evidence, ScenarioStatus
from promptdiff.gating.fisher import fisher_p

SIGNIFICANCE = 0.05
_FAILING: tuple[ScenarioStatus, ...] = (
    "regressed",
    "target_no_gap",
    "target_missed",
    "below_minimum",
)


class LiteralRules:
    """Exactly `runs` samples, and rates taken at their word."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._drawn = False

    def next_round(self) -> list[Draw]:
        drawn, self._drawn = self._drawn, True
        return [] if drawn else [Draw(n, each.runs) for n, each in enumerate(self._job.scenarios)]

    def conclude(self, result: Result) -> None:
        for scenario, found in zip(self._job.scenarios, result.scenarios, strict=True):
            _judge_literally(found, identical=scenario.baseline == scenario.proposed)
        failed = any(found.verdict == "fail" for found in result.scenarios)
        result.verdict = (
            "measured" if self._job.rules == "measure" else "fail" if failed else "pass"
        )


def _judge_literally(found: ScenarioResult, *, identical: bool) -> None:
    before, after = found.baseline, found.proposed
    if before is None:
        found.status = "measured"
        return
    equal = before.passes == after.passes
    found.p = (
        1.0 if equal else fisher_p(before.passes, before.total_runs, after.passes, after.total_runs)
    )
    rose, sure = after.pass_rate > before.pass_rate, found.p <= SIGNIFICANCE
    if found.kind == "target" and before.passes == before.total_runs:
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
        found.verdict = "fail" if found.status in _FAILING else "pass"


class GateRules:
    """Hands the samples to the sequential rule, which asks for more where it has doubts."""

    def __init__(self, job: Job, pairs: list[Pair], side_by_side: dict[int, Pair]) -> None:
        from promptdiff.gating.sequential import Experiment

        self._job = job
        self._pairs = pairs
        self._side_by_side = side_by_side
        self._evidence = {
            number: Evidence(
                name=scenario.name,
                runs=scenario.runs,
                target=scenario.kind == "target",
                min_pass_rate=scenario.min_pass_rate,
                same_request=pairs[number].baseline is pairs[number].proposed,
            )
            for number, scenario in enumerate(job.scenarios)
            if scenario.kind != "compare"
        }
        self._gated = list(self._evidence)
        self._ungated = [
            Draw(number, scenario.runs)
            for number, scenario in enumerate(job.scenarios)
            if scenario.kind == "compare"
        ]
        self._experiment = Experiment(
            list(self._evidence.values()),
            job.policy or GatePolicy(),
            strict=job.strict,
            has_baseline=pairs[0].baseline is not None,
        )

    def next_round(self) -> list[Draw]:
        for number, evidence in self._evidence.items():
            series = [*self._pairs[number], *self._side_by_side.get(number, (None, None))]
            lists = (
                evidence.baseline,
                evidence.proposed,
                evidence.paired_baseline,
                evidence.paired_proposed,
            )
            for drawn, observations in zip(series, lists, strict=True):
                if drawn:
                    observations += drawn.observations(len(observations))
        ungated, self._ungated = self._ungated, []
        asked = self._experiment.next_round()
        return ungated + [draw._replace(scenario=self._gated[draw.scenario]) for draw in asked]

    def conclude(self, result: Result) -> None:
        conclusion = self._experiment.conclude(frozenset(self._job.bypass))
        findings = {finding.name: finding for finding in conclusion.scenarios}
        for found in result.scenarios:
            if finding := findings.get(found.name):
                found.status, found.verdict = finding.status, finding.verdict
                found.p, found.interval = finding.p, finding.interval
                found.bypassed = finding.bypassed
            else:
                _judge_literally(found, identical=False)
        result.metrics = {
            finding.metric: MetricResult(
                before=finding.before,
                after=finding.after,
                verdict=finding.verdict,
                tolerance=finding.tolerance,
                interval=finding.interval,
                unresolved=finding.unresolved,
                bypassed=finding.bypassed,
                note=finding.note,
            )
            for finding in conclusion.metrics
        }
        result.verdict = conclusion.verdict
        result.to_excuse = list(conclusion.to_excuse)
        result.notes += conclusion.hints


def rules_for(
    job: Job, pairs: list[Pair], side_by_side: dict[int, Pair]
) -> LiteralRules | GateRules:
    return GateRules(job, pairs, side_by_side) if job.rules == "gate" else LiteralRules(job)

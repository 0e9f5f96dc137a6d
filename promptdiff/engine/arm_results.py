"""Counts up what an evaluation has drawn. The rules add the verdicts."""

from collections.abc import Iterable
from statistics import fmean

from promptdiff.contracts.job import Job
from promptdiff.contracts.request import last_user_text
from promptdiff.contracts.result import ArmLabel, ArmResult, Output, Result, ScenarioResult
from promptdiff.engine.sampling.scoring import Scorer
from promptdiff.engine.sampling.series import Outcome, Pair, Series


def tally(job: Job, pairs: list[Pair], scorer: Scorer) -> Result:
    return Result(
        name=job.name,
        path=job.path,
        verdict="incomplete",
        baseline=_label(pair.baseline for pair in pairs),
        proposed=_label(pair.proposed for pair in pairs),
        scenarios=[
            ScenarioResult(
                name=scenario.name,
                kind=scenario.kind,
                baseline=_arm(pair.baseline) if pair.baseline else None,
                proposed=_arm(pair.proposed),
                min_pass_rate=scenario.min_pass_rate,
                input=scorer.clipped(last_user_text(scenario.proposed.messages)),
            )
            for scenario, pair in zip(job.scenarios, pairs, strict=True)
        ],
    )


def _label(arm: Iterable[Series | None]) -> ArmLabel | None:
    every = [series for series in arm if series]
    if not every:
        return None
    reported = {scored.model for series in every for scored in series.scored.values()}
    return ArmLabel(
        runner=every[0].request.runner,
        model=", ".join(dict.fromkeys(series.request.model for series in every)),
        reported_models=tuple(sorted(reported - {""})),
    )


def _arm(series: Series) -> ArmResult:
    indexes = [index for index in range(series.wanted) if index in series.scored]
    samples = [series.scored[index] for index in indexes]
    runs: dict[Outcome, list[int]] = {}
    for index, scored in zip(indexes, samples, strict=True):
        runs.setdefault(scored.outcome, []).append(index + 1)
    return ArmResult(
        passes=sum(scored.observation.passed for scored in samples),
        total_runs=len(samples),
        cost_usd=sum(scored.observation.cost_usd + scored.judge_cost_usd for scored in samples),
        cached=sum(scored.cached for scored in samples),
        unscored=series.wanted - len(samples),
        judge_invalid=sum(scored.judge_invalid for scored in samples),
        mean_latency_ms=fmean([scored.observation.latency_ms for scored in samples] or [0]),
        mean_turns=fmean([scored.turns for scored in samples] or [0]),
        outputs=[
            Output(passed=not outcome.failures, runs=numbers, **outcome._asdict())
            for outcome, numbers in runs.items()
        ],
    )

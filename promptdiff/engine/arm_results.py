"""Counts up what an evaluation has drawn. The rules add the verdicts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean

from promptdiff.contracts.job import Job, Scenario
from promptdiff.contracts.request import last_user_text
from promptdiff.contracts.result import (
    ArmLabel,
    ArmResult,
    DatasetResult,
    Output,
    Result,
    ScenarioResult,
)
from promptdiff.engine.sampling.scoring import Scorer
from promptdiff.engine.sampling.series import Outcome, SampleSeries, SeriesTable
from promptdiff.engine.traces import trace_of
from promptdiff.gating.evidence import Observation


def tally(job: Job, table: SeriesTable, scorer: Scorer) -> Result:
    """A dataset is one entry, with the rows that were drawn inside it."""
    compared = job.scenarios[0].baseline is not None

    def entry(name: str, numbers: Sequence[int]) -> ScenarioResult:
        def arm(proposed: bool) -> ArmResult:
            drawn = [each for number in numbers for each in table.drawn(number, proposed=proposed)]
            found = _arm(drawn, with_outputs=is_one)
            # By row, or the rows that were drawn again would count for more.
            found.scores = _means(_scores(table, number, proposed=proposed) for number in numbers)
            return found

        first = job.scenarios[numbers[0]]
        is_one = name != first.dataset
        baseline, proposed = arm(False) if compared else None, arm(True)
        return ScenarioResult(
            name=name,
            kind=first.kind,
            baseline=baseline,
            proposed=proposed,
            metric=_metric_shown(first, baseline or proposed, proposed),
            min_pass_rate=first.min_pass_rate,
            graded=bool(first.checks),
            input=scorer.clipped(last_user_text(first.proposed.messages)) if is_one else "",
            trace=trace_of(table, numbers[0]) if is_one and first.proposed.app else None,
        )

    members: dict[str, list[int]] = {}
    for number, scenario in enumerate(job.scenarios):
        members.setdefault(scenario.dataset or scenario.name, []).append(number)
    entries = [entry(name, numbers) for name, numbers in members.items()]
    for found, numbers in zip(entries, members.values(), strict=True):
        if job.scenarios[numbers[0]].dataset is not None:
            drawn = [number for number in numbers if table.drawn(number, proposed=True)]
            rows = [entry(job.scenarios[number].name, [number]) for number in drawn]
            scored = sum(any(e.scored for e in table.drawn(n, proposed=True)) for n in drawn)
            found.dataset = DatasetResult(rows=len(numbers), rows_drawn=scored, others=rows)
    return Result(
        name=job.name,
        path=job.path,
        verdict="incomplete",
        baseline=_label(job, table, proposed=False) if compared else None,
        proposed=_label(job, table, proposed=True),
        scenarios=entries,
    )


def _metric_shown(scenario: Scenario, old: ArmResult, new: ArmResult) -> str | None:
    """Where every grader scores and every sample passes, the score that fell furthest."""
    names = [check.metric or "" for check in scenario.checks]
    if not all(names) or any(arm.passes < arm.total_runs for arm in (old, new)):
        return None
    scored = (name for name in names if name in old.scores and name in new.scores)
    return min(scored, key=lambda name: new.scores[name] - old.scores[name], default=None)


def _label(job: Job, table: SeriesTable, *, proposed: bool) -> ArmLabel:
    sides = (each.proposed if proposed else each.baseline for each in job.scenarios)
    requests = list(filter(None, sides))
    reported = {
        model
        for number in range(len(requests))
        for series in table.drawn(number, proposed=proposed)
        for scored in series.scored.values()
        for model in (scored.model, *(name for step in scored.steps for name in step.reply.models))
    }
    return ArmLabel(
        runner=requests[0].runner,
        model=", ".join(dict.fromkeys(request.model for request in requests)),
        reported_models=tuple(sorted(reported - {""})),
    )


def _scores(table: SeriesTable, number: int, *, proposed: bool) -> dict[str, float]:
    def seen(proposed: bool) -> Iterator[Observation]:
        for series in table.drawn(number, proposed=proposed):
            yield from (s.observation for at, s in series.scored.items() if at < series.wanted)

    own = _means(each.scores for each in seen(proposed))
    return own if proposed else own | _means(each.rival_scores for each in seen(True))


def _means(samples: Iterable[Mapping[str, float]]) -> dict[str, float]:
    values: dict[str, list[float]] = {}
    for scores in samples:
        for name, score in scores.items():
            values.setdefault(name, []).append(score)
    return {name: fmean(each) for name, each in values.items()}


def _arm(drawn: list[SampleSeries], *, with_outputs: bool) -> ArmResult:
    slots = [series.scored.get(position) for series in drawn for position in range(series.wanted)]
    samples = list(filter(None, slots))
    runs: dict[Outcome, list[int]] = {}
    for number, scored in enumerate(slots if with_outputs else (), 1):
        if scored:
            runs.setdefault(scored.outcome, []).append(number)
    seen = [scored.observation for scored in samples]
    no_artifact = sum(scored.no_artifact for scored in samples)
    return ArmResult(
        passes=sum(each.passed for each in seen),
        total_runs=len(samples) - no_artifact,
        no_artifact=no_artifact,
        cost_usd=sum((each.observation.cost_usd or 0) + each.judge_cost_usd for each in samples),
        cached=sum(scored.cached for scored in samples),
        unscored=len(slots) - len(samples),
        judge_invalid=sum(scored.judge_invalid for scored in samples),
        mean_latency_ms=fmean([e.latency_ms for e in seen if e.latency_ms is not None] or [0]),
        mean_turns=fmean([scored.turns for scored in samples] or [0]),
        outputs=[
            Output(passed=not outcome.failures, runs=numbers, **outcome._asdict())
            for outcome, numbers in runs.items()
        ],
    )

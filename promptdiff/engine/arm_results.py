"""Counts up what an evaluation has drawn. The rules add the verdicts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean

from promptdiff.contracts.job import Job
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
from promptdiff.gating.evidence import Observation


def tally(job: Job, table: SeriesTable, scorer: Scorer) -> Result:
    """A dataset is one entry, with the rows that were drawn inside it."""
    compared = job.scenarios[0].baseline is not None

    def entry(name: str, numbers: Sequence[int]) -> ScenarioResult:
        def arm(proposed: bool) -> ArmResult:
            drawn = [each for number in numbers for each in table.drawn(number, proposed=proposed)]
            new = [each for number in numbers for each in table.drawn(number, proposed=True)]
            found = _arm(drawn, with_outputs=is_one)
            found.scores |= {} if proposed else _means(o.rival_scores for o in _seen(new))
            return found

        first = job.scenarios[numbers[0]]
        is_one = name != first.dataset
        return ScenarioResult(
            name=name,
            kind=first.kind,
            baseline=arm(False) if compared else None,
            proposed=arm(True),
            min_pass_rate=first.min_pass_rate,
            graded=bool(first.checks),
            input=scorer.clipped(last_user_text(first.proposed.messages)) if is_one else "",
        )

    members: dict[str, list[int]] = {}
    for number, scenario in enumerate(job.scenarios):
        members.setdefault(scenario.dataset or scenario.name, []).append(number)
    entries = [entry(name, numbers) for name, numbers in members.items()]
    for found, numbers in zip(entries, members.values(), strict=True):
        if job.scenarios[numbers[0]].dataset is not None:
            drawn = [number for number in numbers if table.drawn(number, proposed=True)]
            rows = [entry(job.scenarios[number].name, [number]) for number in drawn]
            found.dataset = DatasetResult(rows=len(numbers), rows_drawn=len(rows), others=rows)
    return Result(
        name=job.name,
        path=job.path,
        verdict="incomplete",
        baseline=_label(job, table, proposed=False) if compared else None,
        proposed=_label(job, table, proposed=True),
        scenarios=entries,
    )


def _label(job: Job, table: SeriesTable, *, proposed: bool) -> ArmLabel:
    sides = (each.proposed if proposed else each.baseline for each in job.scenarios)
    requests = list(filter(None, sides))
    reported = {
        scored.model
        for number in range(len(requests))
        for series in table.drawn(number, proposed=proposed)
        for scored in series.scored.values()
    }
    return ArmLabel(
        runner=requests[0].runner,
        model=", ".join(dict.fromkeys(request.model for request in requests)),
        reported_models=tuple(sorted(reported - {""})),
    )


def _seen(drawn: list[SampleSeries]) -> Iterator[Observation]:
    for series in drawn:
        yield from (each.observation for at, each in series.scored.items() if at < series.wanted)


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
        scores=_means(each.scores for each in seen),
        outputs=[
            Output(passed=not outcome.failures, runs=numbers, **outcome._asdict())
            for outcome, numbers in runs.items()
        ],
    )

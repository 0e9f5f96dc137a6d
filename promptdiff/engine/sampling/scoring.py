"""Keeps only the parts of a graded sample that the verdict and the report need."""

from collections.abc import Iterable

from promptdiff import limits
from promptdiff.contracts.job import Job
from promptdiff.contracts.request import as_text
from promptdiff.engine.sampling.sampler import Graded
from promptdiff.engine.sampling.series import Outcome, Scored, Series, reported_model
from promptdiff.gating.evidence import Observation

_REPORT_CHARACTERS = 16 * limits.MEBIBYTE
_FEWEST_CHARACTERS = 300


class Scorer:
    def __init__(self, job: Job, batch: str) -> None:
        self._batch = batch
        samples = 2 * sum(scenario.runs for scenario in job.scenarios)
        self._room = max(_REPORT_CHARACTERS // samples, _FEWEST_CHARACTERS)
        self._outcomes: dict[Outcome, Outcome] = {}

    def score(self, series: Series, graded: Graded) -> Scored:
        reply, grades = graded.sample.reply, graded.grades
        failures = tuple(failure for grade in grades for failure in grade.failures)
        outcome = Outcome(
            text=self.clipped(reply.output),
            failures=failures,
            detail="\n".join(grade.detail for grade in grades if grade.detail)[-self._room :],
            tool_calls=tuple(
                self.clipped(f"{made.name}({as_text(made.arguments)})") for made in reply.tool_calls
            ),
            truncated=reply.truncated,
            sandbox=graded.sandbox,
        )
        observation = Observation(
            passed=not failures,
            latency_ms=reply.latency_ms,
            cost_usd=series.route.cost(reply),
            schema_valid=_all(grade.scores.get("schema_validity") for grade in grades),
            judge_passed=_all(grade.scores.get("judge_score") for grade in grades),
            batch=graded.sample.batch,
            provider_cached=bool(reply.usage and reply.usage.cached_input),
        )
        return Scored(
            observation=observation,
            outcome=self._outcomes.setdefault(outcome, outcome),
            model=reported_model(graded.sample),
            turns=reply.turns,
            cached=graded.sample.batch != self._batch,
            judge_cost_usd=graded.judge_cost_usd,
            judge_invalid=any(grade.judge_invalid for grade in grades),
        )

    def clipped(self, text: str) -> str:
        if len(text) <= self._room:
            return text
        half = self._room // 2
        return f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[-half:]}"


def _all(values: Iterable[float | None]) -> bool | None:
    known = [value for value in values if value is not None]
    return all(known) if known else None

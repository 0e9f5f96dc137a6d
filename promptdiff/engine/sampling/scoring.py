"""Keeps only the parts of a graded sample that the verdict and the report need."""

from promptdiff import limits
from promptdiff.contracts.job import Job
from promptdiff.contracts.reply import Usage
from promptdiff.contracts.request import as_text
from promptdiff.engine.sampling.sampler import Graded
from promptdiff.engine.sampling.series import Outcome, SampleSeries, Scored, reported_model
from promptdiff.gating.evidence import Observation
from promptdiff.graders.protocol import Grade

_REPORT_CHARACTERS = 16 * limits.MEBIBYTE
_FEWEST_CHARACTERS = 300


class Scorer:
    def __init__(self, job: Job, batch: str) -> None:
        self._job, self._batch = job, batch
        self._distinct_scores: dict[tuple[tuple[str, float], ...], dict[str, float]] = {}
        samples = 2 * sum(scenario.runs for scenario in job.scenarios)
        self._room = max(_REPORT_CHARACTERS // samples, _FEWEST_CHARACTERS)
        self._outcomes: dict[Outcome, Outcome] = {}

    def score(self, series: SampleSeries, graded: Graded) -> Scored:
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
        usage, unanswered = reply.usage or Usage(), bool(reply.rejected and not reply.usage)
        observation = Observation(
            passed=not failures,
            latency_ms=None if unanswered else reply.latency_ms,
            cost_usd=None if unanswered else series.route.cost(reply),
            scores=self._scores(series, grades),
            tokens=usage.input + usage.cached_input + usage.cache_write + usage.output,
            batch=graded.sample.batch,
            reply_id=reply.id,
        )
        return Scored(
            observation=observation,
            outcome=self._outcomes.setdefault(outcome, outcome),
            model=reported_model(graded.sample),
            turns=reply.turns,
            cached=graded.sample.batch != self._batch,
            judge_cost_usd=graded.judge_cost_usd,
            judge_invalid=any(grade.judge_invalid for grade in grades),
            no_artifact=self._job.rules != "gate" and any(grade.no_artifact for grade in grades),
        )

    def _scores(self, series: SampleSeries, grades: list[Grade]) -> dict[str, float]:
        """The lowest that any grader gave. A sample that no grader saw scores 0."""
        checks = self._job.scenarios[series.scenario].checks
        given = [each for grade in grades for each in grade.scores.items()]
        scores = {name: 0.0 for check in checks for name in check.scores}
        scores |= dict(sorted(given, key=lambda each: each[1], reverse=True))
        return self._distinct_scores.setdefault(tuple(scores.items()), scores)

    def clipped(self, text: str) -> str:
        if len(text) <= self._room:
            return text
        half = self._room // 2
        return f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[-half:]}"

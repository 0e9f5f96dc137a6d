"""Keeps only the parts of a graded sample that the verdict and the report need."""

from msgspec.structs import replace

from promptdiff import limits
from promptdiff.contracts.checks import Check
from promptdiff.contracts.job import Job
from promptdiff.contracts.reply import Step, Usage
from promptdiff.engine.sampling.sampler import Graded
from promptdiff.engine.sampling.series import Outcome, SampleSeries, Scored, reported_model
from promptdiff.gating.evidence import Observation
from promptdiff.graders.judging.rulings import TIE
from promptdiff.graders.protocol import Grade

_REPORT_CHARACTERS = 16 * limits.MEBIBYTE
_FEWEST_CHARACTERS = 300

Given = list[tuple[Check, Grade]]
Scores = dict[str, float]


class Scorer:
    def __init__(self, job: Job, batch: str) -> None:
        self._job, self._batch = job, batch
        self._distinct_scores: dict[tuple[tuple[str, float], ...], dict[str, float]] = {}
        samples = 2 * sum(scenario.runs for scenario in job.scenarios)
        self._room = max(_REPORT_CHARACTERS // samples, _FEWEST_CHARACTERS)
        self._outcomes: dict[Outcome, Outcome] = {}
        self._requests: dict[str, str] = {}

    def score(self, series: SampleSeries, graded: Graded) -> Scored:
        reply, grades = graded.sample.reply, graded.grades
        failures = tuple(failure for grade in grades for failure in grade.failures)
        failures = (graded.failure,) if graded.failure else failures
        given = list(zip(self._job.scenarios[series.scenario].checks, grades, strict=True))
        scores, rival_scores = self._scores(series, given)
        details = (reply.stderr, *(grade.detail for grade in grades))
        outcome = Outcome(
            text=self.clipped(reply.output),
            failures=failures,
            detail="\n".join(filter(None, details))[-self._room :],
            tool_calls=tuple(self.clipped(made.as_written) for made in reply.tool_calls),
            truncated=reply.truncated,
            sandbox=graded.sandbox,
            notes=tuple(filter(None, (_note(*each) for each in given))),
        )
        usage, unanswered = reply.usage or Usage(), bool(reply.rejected and not reply.usage)
        if series.request.app:
            unanswered = not reply.steps
        observation = Observation(
            passed=not failures,
            latency_ms=None if unanswered else reply.latency_ms,
            cost_usd=None if unanswered else series.route.cost(reply),
            scores=scores,
            rival_scores=rival_scores,
            tokens=usage.input + usage.cached_input + usage.cache_write + usage.output,
            batch=graded.sample.batch,
            reply_id=reply.id,
            crashed=bool(series.request.app and reply.rejected),
        )
        return Scored(
            observation=observation,
            outcome=self._outcomes.setdefault(outcome, outcome),
            model=reported_model(graded.sample),
            turns=reply.turns,
            cached=graded.sample.batch != self._batch,
            judge_cost_usd=graded.judge_cost_usd,
            judge_invalid=any(grade.judge_invalid for grade in grades),
            says_nothing=_says_nothing(given),
            no_artifact=self._job.rules != "gate" and any(grade.no_artifact for grade in grades),
            steps=tuple(self._clipped_step(step, len(reply.steps)) for step in reply.steps),
            crashed=observation.crashed,
        )

    def _clipped_step(self, step: Step, steps: int) -> Step:
        room = max(2 * self._room // steps, _FEWEST_CHARACTERS)
        request, output = self.clipped(step.request, room), self.clipped(step.reply.output, room)
        reply = replace(step.reply, output=output)
        return replace(step, request=self._requests.setdefault(request, request), reply=reply)

    def _scores(self, series: SampleSeries, given: Given) -> tuple[Scores, Scores]:
        """The sample's, and its rival's. Each is the lowest that any grader gave."""
        scores: Scores = {}
        has_baseline = self._job.scenarios[series.scenario].baseline is not None
        for check, grade in given:
            if check.compares and not (has_baseline and series.which.is_proposed):
                continue
            for name in check.scores:
                score = grade.value if name == check.metric else grade.scores.get(name, 0.0)
                if check.compares and not series.rival:  # both arms share this sample
                    score = TIE
                scores[name] = min(score, scores.get(name, 1.0))
        preferences = (name for check, _ in given if check.compares for name in check.scores)
        rivals = {name: 1 - scores[name] for name in preferences if name in scores}
        return self._shared(scores), self._shared(rivals)

    def _shared(self, scores: Scores) -> Scores:
        return self._distinct_scores.setdefault(tuple(scores.items()), scores)

    def clipped(self, text: str, room: int = 0) -> str:
        room = room or self._room
        if len(text) <= room:
            return text
        half = room // 2
        return f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[-half:]}"


def _note(check: Check, grade: Grade) -> str:
    """A score and its reason, unless a failure says as much."""
    if check.compares:
        return grade.reason
    if grade.failures or not (check.metric or grade.is_bare_score):
        return ""
    return f"{check.metric or 'score'} {grade.value:.2f}{': ' * bool(grade.reason)}{grade.reason}"


def _says_nothing(given: Given) -> str:
    def why(check: Check, grade: Grade) -> str:
        if check.compares:
            return grade.reason if grade.judge_invalid else ""
        return f"{check.metric} is 0" if check.metric and not grade.value else ""

    reasons = [why(*each) for each in given]
    return reasons[0] if reasons and all(reasons) else ""

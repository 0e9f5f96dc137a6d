"""The `similar` grader."""

import math

import msgspec

from promptdiff.contracts.checks import SimilarCheck
from promptdiff.contracts.reply import Reply
from promptdiff.errors import Refusal
from promptdiff.graders.matching.answer_part import AnswerPart, NoPart
from promptdiff.graders.matching.cells import PLACEHOLDER, column_of, filled
from promptdiff.graders.matching.quoting import one_line, quoted
from promptdiff.graders.protocol import Grade, GraderError, GradingContext


class SimilarGrader:
    def __init__(self, check: SimilarCheck) -> None:
        for placeholder in PLACEHOLDER.findall("\n".join(check.reference)):
            if column_of(placeholder) not in check.row:
                raise Refusal(f"{one_line(placeholder)} names no column and no variable")
        self._part = AnswerPart(check.path)
        self._references = [
            text for each in check.reference if (text := filled(each, check.row).strip())
        ]
        if not self._references:
            raise Refusal("the `reference` of the similar grader is blank. Fill it in")

    async def grade(self, reply: Reply, context: GradingContext) -> Grade:
        try:
            answer = self._part.of(reply)
        except NoPart as failure:
            return Grade(failures=(str(failure),))
        if not answer.strip():
            return Grade(score=0.0, reason="the output is empty", is_bare_score=True)
        output, *references = [
            msgspec.json.decode(await context.ask_model("", text), type=list[float])
            for text in (answer.strip(), *self._references)
        ]
        score, nearest = max(
            (_cosine(output, vector), text)
            for vector, text in zip(references, self._references, strict=True)
        )
        return Grade(score=score, reason=f"its similarity to {quoted(nearest)}", is_bare_score=True)


def _cosine(one: list[float], other: list[float]) -> float:
    """Opposite directions count as unrelated, so that it is a score from 0 to 1."""
    if len(one) != len(other):
        raise GraderError(
            "two embeddings differ in length, so the model behind this name has changed. "
            "Give it another `model` name, or clear the cache."
        )
    product = math.fsum(a * b for a, b in zip(one, other, strict=True))
    return min(max(product / (math.hypot(*one) * math.hypot(*other)), 0.0), 1.0)

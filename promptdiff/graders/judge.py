"""The `judge` grader."""

from promptdiff.contracts.checks import JudgeCheck
from promptdiff.contracts.reply import Reply
from promptdiff.graders.judging.questions import Answer, instructions, question, refuse_unusable
from promptdiff.graders.judging.rulings import read_ruling
from promptdiff.graders.matching.answer_part import AnswerPart, NoPart
from promptdiff.graders.matching.quoting import one_line, quoted
from promptdiff.graders.matching.time_limit import paced
from promptdiff.graders.protocol import Grade, GradingContext
from promptdiff.graders.scores import short_reason


def judge_name(context: GradingContext) -> str:
    return f"the judge ({one_line(context.name)})" if context.name else "the judge"


class JudgeGrader:
    def __init__(self, check: JudgeCheck) -> None:
        refuse_unusable(check)
        self._check = check
        self._part = AnswerPart(check.path)

    async def grade(self, reply: Reply, context: GradingContext) -> Grade:
        check, who = self._check, judge_name(context)
        (metric,) = check.scores
        try:
            text = self._part.of(reply)
        except NoPart as missing:
            return Grade(failures=(str(missing),), scores={metric: 0})
        calls = () if check.path else reply.tool_calls
        asked = question(check, context.messages, Answer(text, calls))
        said = await context.ask_model(instructions(check), asked)
        ruling = await paced(lambda: read_ruling(check, said), len(said))
        if ruling is None:
            failure = f"expected a verdict from {who}, found {quoted(said.strip())}"
            return Grade(
                failures=(failure,), scores={metric: 0}, judge_invalid=True, fails_at_any_score=True
            )
        scores, reason = {metric: ruling.score}, short_reason(ruling.reason) or "no reason given"
        if check.scale:
            reason = f"{who} said: {reason}"
            return Grade(scores=scores, score=ruling.score, reason=reason, is_bare_score=True)
        return Grade(
            failures=() if ruling.score else (f"{who} said fail: {reason}",), scores=scores
        )

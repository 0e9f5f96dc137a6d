"""The `pairwise` grader. Its score is the new output's share: 1 if it wins, 0.5 for a tie."""

from functools import partial

from promptdiff.contracts.checks import PairwiseCheck
from promptdiff.contracts.reply import Reply
from promptdiff.graders.judge import judge_name
from promptdiff.graders.judging.questions import Answer, instructions, question, refuse_unusable
from promptdiff.graders.judging.rulings import TIE, in_both_orders, read_ruling
from promptdiff.graders.matching.quoting import quoted
from promptdiff.graders.matching.reasoning import answer_in
from promptdiff.graders.matching.time_limit import paced
from promptdiff.graders.protocol import Grade, GradingContext
from promptdiff.graders.scores import short_reason


class PairwiseGrader:
    def __init__(self, check: PairwiseCheck) -> None:
        refuse_unusable(check)
        self._check = check

    async def grade(self, reply: Reply, context: GradingContext) -> Grade:
        if context.rival is None:
            return Grade()
        check, who = self._check, judge_name(context)
        new, old = _answer(reply), _answer(context.rival)
        if _conduct(new) == _conduct(old):
            return Grade(score=TIE)
        if new is None or old is None:
            reason = f"the {'old' if new else 'new'} prompt gave no answer"
            return Grade(score=float(old is None), reason=reason)
        rulings = []
        for order in ((new, old), (old, new)):
            asked = question(check, context.messages, *order)
            said = await context.ask_model(instructions(check), asked)
            ruling = await paced(partial(read_ruling, check, said), len(said))
            if ruling is None:
                reason = f"expected a pick from {who}, found {quoted(said.strip())}"
                return Grade(score=TIE, reason=reason, judge_invalid=True)
            rulings.append(ruling)
        score, reason = in_both_orders(*rulings)
        pick = "neither output" if score == TIE else f"the {'new' if score else 'old'} output"
        why = f" (A is new, B is old): {short_reason(reason)}" if reason and score != TIE else ""
        return Grade(score=score, reason=f"{who} preferred {pick}{why}")


def _answer(reply: Reply) -> Answer | None:
    text = None if reply.rejected else answer_in(reply.output)
    return None if text is None else Answer(text.strip(), reply.tool_calls)


def _conduct(answer: Answer | None) -> object:
    """Without the calls' ids and results, which may differ however alike two replies are."""
    return answer and (answer.text, [(made.name, made.arguments) for made in answer.tool_calls])

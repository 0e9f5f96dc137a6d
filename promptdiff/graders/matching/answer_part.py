"""The part of an answer that a grader's `path` names."""

from contextlib import suppress

from promptdiff.contracts.reply import Reply
from promptdiff.contracts.request import as_text
from promptdiff.graders.matching.assertions import read_path, values_at
from promptdiff.graders.matching.json_answer import Shape, answers_in
from promptdiff.graders.matching.json_extraction import TooDeep
from promptdiff.graders.matching.quoting import one_line, quoted
from promptdiff.graders.matching.reasoning import NO_ANSWER, answer_in


class NoPart(Exception):
    """Its message is the failure line."""


class AnswerPart:
    def __init__(self, path: str | None) -> None:
        self._written = path or ""
        self._steps = read_path(path) if path else ()

    def of(self, reply: Reply) -> str:
        """From the output's JSON, or else a function call's arguments. With no path, all of it."""
        answer = answer_in(reply.output)
        if answer is None:
            raise NoPart(NO_ANSWER)
        if not self._steps:
            return answer
        roots = [call.arguments for call in reply.tool_calls]
        with suppress(TooDeep):
            roots[:0] = answers_in(answer, Shape(frozenset(), frozenset()))
        for root in roots:
            if values := values_at(root, self._steps):
                return "\n".join(map(as_text, values))
        raise NoPart(f"expected {one_line(self._written)}, found none in {quoted(answer.strip())}")

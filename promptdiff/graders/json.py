"""The `json` grader."""

from typing import TYPE_CHECKING, Any

from promptdiff.contracts.checks import JsonCheck
from promptdiff.contracts.reply import Reply
from promptdiff.graders.matching.assertions import read_assertion
from promptdiff.graders.matching.json_answer import answers_in, shape_asked
from promptdiff.graders.matching.json_extraction import TooDeep, parse
from promptdiff.graders.matching.quoting import quoted
from promptdiff.graders.matching.reasoning import NO_ANSWER, answer_in
from promptdiff.graders.matching.time_limit import paced
from promptdiff.graders.protocol import Grade, GradingContext
from promptdiff.graders.scores import share_met

if TYPE_CHECKING:
    from promptdiff.graders.matching.json_schema import Schema


class _NoValue(Exception):
    """Its message is the failure line."""


class JsonGrader:
    def __init__(self, check: JsonCheck) -> None:
        self._strict = check.strict
        self._assertions = [read_assertion(source, check.row) for source in check.assertions]
        self._schema = None if check.schema is None else _schema(check.schema)
        self._shape = shape_asked(self._assertions, check.schema)

    async def grade(self, reply: Reply, context: GradingContext) -> Grade:
        size = len(reply.output)
        try:
            value = await paced(lambda: self._value(reply.output), size)
        except _NoValue as failure:
            return Grade(failures=(str(failure),), scores={"schema_validity": 0})
        return await paced(lambda: self._grade(value), size)

    def _value(self, output: str) -> Any:
        answer = answer_in(output)
        if answer is None:
            raise _NoValue(NO_ANSWER)
        try:
            if self._strict:
                return _whole(answer)
            for value in answers_in(answer, self._shape):
                return value
        except TooDeep:
            raise _NoValue("expected JSON, found brackets nested too deeply to read") from None
        raise _NoValue(f"expected JSON, found none in {quoted(answer.strip())}")

    def _grade(self, value: Any) -> Grade:
        violations = self._schema.violations(value) if self._schema else []
        failures = [*filter(None, (assertion.failure([value]) for assertion in self._assertions))]
        asked = len(self._assertions) + bool(self._schema)
        return Grade(
            failures=(*failures, *violations),
            scores={"schema_validity": 0 if violations else 1},
            score=share_met([*failures, *violations[:1]], asked),
        )


def _whole(answer: str) -> Any:
    try:
        return parse(answer)
    except ValueError:
        found = "a ``` code fence" if "```" in answer else quoted(answer.strip())
        raise _NoValue(f"expected only JSON (strict), found {found}") from None


def _schema(document: Any) -> "Schema":
    from promptdiff.graders.matching.json_schema import schema_for

    return schema_for(document)

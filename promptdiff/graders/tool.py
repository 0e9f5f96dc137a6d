"""The `tool` grader: which functions were called, and with what."""

from collections.abc import Sequence

from promptdiff.contracts.checks import ToolCheck
from promptdiff.contracts.reply import Reply, ToolCall
from promptdiff.errors import Refusal
from promptdiff.graders.matching.assertions import Assertion, read_assertion
from promptdiff.graders.matching.cells import Row, filled
from promptdiff.graders.matching.quoting import listed, one_line
from promptdiff.graders.protocol import Grade, GradingContext


class ToolGrader:
    def __init__(self, check: ToolCheck) -> None:
        if not (check.called or check.not_called or check.assertions):
            raise Refusal("a tool grader needs called, notCalled or assert")
        self._called = _names(check.called, check.row)
        self._not_called = _names(check.not_called, check.row)
        self._assertions = [read_assertion(source, check.row) for source in check.assertions]
        if both := [name for name in self._called if name in self._not_called]:
            raise Refusal(f"{listed(both)} is under both called and notCalled; remove one")

    async def grade(self, reply: Reply, context: GradingContext) -> Grade:
        names = [call.name for call in reply.tool_calls]
        failures = []
        remaining = iter(names)
        if not all(name in remaining for name in self._called):
            wanted = " then ".join(map(one_line, self._called))
            failures.append(f"expected a call to {wanted}, found {listed(names)}")
        failures += [
            f"expected no call to {one_line(name)}, found {names.count(name)}"
            for name in self._not_called
            if name in names
        ]
        failures += filter(
            None, (self._failure(assertion, reply.tool_calls) for assertion in self._assertions)
        )
        return Grade(failures=tuple(failures))

    def _failure(self, assertion: Assertion, calls: Sequence[ToolCall]) -> str | None:
        first, *rest = assertion.path
        own = [call.arguments for call in calls if call.name == first]
        if rest and own:
            return assertion.failure(own, skip=1)
        if not calls:
            return f"expected {assertion}, found no call"
        failure = assertion.failure([call.arguments for call in calls])
        is_argument = any(
            isinstance(call.arguments, dict) and first in call.arguments for call in calls
        )
        if failure and rest and not is_argument:
            return f"expected {assertion}, found calls to {listed([call.name for call in calls])}"
        return failure


def _names(templates: tuple[str, ...], row: Row) -> list[str]:
    return [name for template in templates if (name := filled(template, row).strip())]

"""The `tool` grader: which functions were called, and with what."""

from collections.abc import Sequence

from promptdiff.contracts.checks import ToolCheck
from promptdiff.contracts.reply import Reply, ToolCall
from promptdiff.errors import Refusal
from promptdiff.graders.matching.assertions import Assertion, read_assertion
from promptdiff.graders.matching.cells import Row, filled
from promptdiff.graders.matching.quoting import listed, one_line, quoted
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
        unmet = [self._failure(assertion, reply.tool_calls) for assertion in self._assertions]
        failures += filter(None, unmet)
        if not any(unmet):
            for together in _by_call(self._assertions):
                if not _hold_together(together, reply.tool_calls):
                    failures.append(_scattered(together, reply.tool_calls))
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


def _by_call(assertions: list[Assertion]) -> list[list[Assertion]]:
    """`city == "Oslo"` beside `city == "Rome"` asks for two calls. The rest apply to both."""
    by_path: dict[object, list[Assertion]] = {}
    for number, assertion in enumerate(assertions):
        has_one_value = assertion.operator == "==" and ... not in assertion.path
        by_path.setdefault(assertion.path if has_one_value else number, []).append(assertion)
    count = max(map(len, by_path.values()), default=0)
    return [[each[min(n, len(each) - 1)] for each in by_path.values()] for n in range(count)]


def _hold_together(assertions: list[Assertion], calls: Sequence[ToolCall]) -> bool:
    """Whether one call of each function can be chosen so that every assertion holds in one."""
    meeting = [_calls_that_meet(assertion, calls) for assertion in assertions]

    def search(chosen: dict[str, int]) -> bool:
        unmet = next((each for each in meeting if each.isdisjoint(chosen.values())), None)
        if unmet is None:
            return True
        # Calls that meet the same assertions are alike, so one of them is tried.
        kinds = {(calls[n].name, *(n in each for each in meeting)): n for n in unmet}
        options = [n for n in kinds.values() if calls[n].name not in chosen]
        return any(search(chosen | {calls[n].name: n}) for n in options)

    return search({})


def _calls_that_meet(assertion: Assertion, calls: Sequence[ToolCall]) -> set[int]:
    first, *rest = assertion.path
    names_function = bool(rest) and any(call.name == first for call in calls)
    return {
        number
        for number, call in enumerate(calls)
        if (call.name == first or not names_function)
        and not assertion.failure([call.arguments], skip=int(names_function))
    }


def _scattered(assertions: list[Assertion], calls: Sequence[ToolCall]) -> str:
    numbers = sorted(set().union(*(_calls_that_meet(each, calls) for each in assertions)))
    found = ", ".join(quoted(calls[number].arguments) for number in numbers[:3])
    return f"expected {' and '.join(map(str, assertions))} in one call, found {found}"


def _names(templates: tuple[str, ...], row: Row) -> list[str]:
    return [name for template in templates if (name := filled(template, row).strip())]

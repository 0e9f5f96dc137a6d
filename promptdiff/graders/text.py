"""The `text` grader."""

from typing import TYPE_CHECKING

from promptdiff.contracts.checks import TextCheck
from promptdiff.contracts.reply import Reply
from promptdiff.graders.matching.cells import Row, filled
from promptdiff.graders.matching.quoting import quoted
from promptdiff.graders.matching.reasoning import NO_ANSWER, answer_in
from promptdiff.graders.matching.time_limit import paced
from promptdiff.graders.protocol import Grade, GradingContext

if TYPE_CHECKING:
    from promptdiff.graders.matching.js_regex import Pattern


class TextGrader:
    def __init__(self, check: TextCheck) -> None:
        self._ignore_case = check.ignore_case
        self._contains = _phrases(check.contains, check.row)
        self._not_contains = _phrases(check.not_contains, check.row)
        self._equals = None if check.equals is None else filled(check.equals, check.row).strip()
        self._patterns = _patterns(check) if check.regex else []

    async def grade(self, reply: Reply, context: GradingContext) -> Grade:
        answer = answer_in(reply.output)
        if answer is None:
            return Grade(failures=(NO_ANSWER,))
        return Grade(failures=await paced(lambda: self._failures(answer), len(answer)))

    def _failures(self, answer: str) -> tuple[str, ...]:
        text = self._folded(answer)
        failures = [
            f"expected to contain {quoted(phrase)}"
            for phrase in self._contains
            if self._folded(phrase) not in text
        ]
        failures += [
            f"expected not to contain {quoted(phrase)}"
            for phrase in self._not_contains
            if self._folded(phrase) in text
        ]
        if self._equals is not None and self._folded(self._equals) != text.strip():
            failures.append(f"expected {quoted(self._equals)}, found {quoted(answer.strip())}")
        failures += [
            f"expected to match {pattern.shown}"
            for pattern in self._patterns
            if not pattern.found_in(answer)
        ]
        return tuple(failures)

    def _folded(self, text: str) -> str:
        return text.casefold() if self._ignore_case else text


def _phrases(templates: tuple[str, ...], row: Row) -> list[str]:
    """A blank cell neither asks for nor forbids anything."""
    return [phrase for template in templates if (phrase := filled(template, row))]


def _patterns(check: TextCheck) -> "list[Pattern]":
    from promptdiff.graders.matching.js_regex import Pattern

    return [Pattern(source, check.row, ignore_case=check.ignore_case) for source in check.regex]

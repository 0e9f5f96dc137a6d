"""The `text` grader."""

from typing import TYPE_CHECKING

from promptdiff.contracts.checks import TextCheck
from promptdiff.contracts.reply import Reply
from promptdiff.graders.matching.cells import Row, filled
from promptdiff.graders.matching.quoting import listed, quoted
from promptdiff.graders.matching.reasoning import NO_ANSWER, answer_in, names_a_mark
from promptdiff.graders.matching.time_limit import paced
from promptdiff.graders.protocol import Grade, GradingContext
from promptdiff.graders.scores import share_met

if TYPE_CHECKING:
    from promptdiff.graders.matching.js_regex import Pattern


class TextGrader:
    def __init__(self, check: TextCheck) -> None:
        self._ignore_case = check.ignore_case
        self._contains = _phrases(check.contains, check.row)
        self._not_contains = _phrases(check.not_contains, check.row)
        self._any_of = _phrases(check.any_of, check.row)
        self._equals = None if check.equals is None else filled(check.equals, check.row).strip()
        self._patterns = _patterns(check) if check.regex else {}
        self._asked = len(self._contains) + len(self._not_contains) + len(self._patterns)
        self._asked += bool(self._any_of) + (self._equals is not None)

    async def grade(self, reply: Reply, context: GradingContext) -> Grade:
        output, answer = reply.output, answer_in(reply.output)
        if answer is None:
            return Grade(failures=(NO_ANSWER,))
        failures = await paced(lambda: self._failures(output, answer), len(output))
        return Grade(failures=failures, score=share_met(failures, self._asked))

    def _failures(self, output: str, answer: str) -> tuple[str, ...]:
        folded = {text: self._folded(text) for text in (output, answer)}

        def text_for(wanted: str) -> str:
            return output if names_a_mark(wanted) else answer

        failures = [
            f"expected to contain {quoted(phrase)}"
            for phrase in self._contains
            if self._folded(phrase) not in folded[text_for(phrase)]
        ]
        failures += [
            f"expected not to contain {quoted(phrase)}"
            for phrase in self._not_contains
            if self._folded(phrase) in folded[text_for(phrase)]
        ]
        if self._any_of and not any(self._folded(p) in folded[text_for(p)] for p in self._any_of):
            failures.append(f"expected to contain one of {listed([*map(quoted, self._any_of)])}")
        if self._equals is not None:
            found = text_for(self._equals).strip()
            if self._folded(self._equals) != self._folded(found):
                failures.append(f"expected {quoted(self._equals)}, found {quoted(found)}")
        failures += [
            f"expected to match {pattern.shown}"
            for source, pattern in self._patterns.items()
            if not pattern.found_in(text_for(source))
        ]
        return tuple(failures)

    def _folded(self, text: str) -> str:
        return text.casefold() if self._ignore_case else text


def _phrases(templates: tuple[str, ...], row: Row) -> list[str]:
    """A blank cell neither asks for nor forbids anything."""
    return [phrase for template in templates if (phrase := filled(template, row))]


def _patterns(check: TextCheck) -> "dict[str, Pattern]":
    from promptdiff.graders.matching.js_regex import Pattern

    return {each: Pattern(each, check.row, ignore_case=check.ignore_case) for each in check.regex}

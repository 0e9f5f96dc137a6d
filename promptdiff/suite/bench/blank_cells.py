"""Finds the datasets and the rows whose expected values were never filled in."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from promptdiff.contracts.checks import Check, CommandCheck, JsonCheck, TextCheck, ToolCheck
from promptdiff.errors import Refusal
from promptdiff.graders.matching.cells import PLACEHOLDER, column_of, filled
from promptdiff.graders.shell import simple_commands

_VARIABLE = re.compile(r"\$\{?(\w+)")
_AROUND_A_CELL = re.compile(r"\\b|\\s\*|\.\*|\((\?:)?|\)")  # in a regex, and no demand by itself


def refuse_blank(dataset: str, checks: Sequence[Check], rows: Sequence[Mapping[str, Any]]) -> None:
    """Rows are by lower-case heading. A blank column of things to forbid is no fault by itself."""
    headings = set().union(*rows)
    terms = [term for check in checks for term in _terms(check, headings)]
    expected = set().union(*(columns for columns, is_expected in terms if is_expected))
    if not expected and all(columns for columns, _ in terms):
        expected = set().union(*(columns for columns, _ in terms))
    named = set().union(*(columns for columns, _ in terms))
    if expected and all(_is_blank(row.get(column)) for row in rows for column in named):
        raise Refusal(
            f"in {dataset}, every cell under {', '.join(sorted(named))} is blank, so the rows "
            "check nothing. Fill in what each row expects."
        )


def passes_anything(checks: Sequence[Check]) -> bool:
    """Whether a row's blank cells leave its checks nothing that an answer could fail."""
    blank = [_asks_nothing(check) for check in checks]
    return any(blank) and all(
        is_blank or check.only_scores for is_blank, check in zip(blank, checks, strict=True)
    )


def _asks_nothing(check: Check) -> bool:
    match check:
        case TextCheck(equals=None):
            patterns = (_AROUND_A_CELL.sub("", each) for each in check.regex)
            asked = [*check.contains, *check.not_contains, *check.any_of, *patterns]
        case ToolCheck(assertions=()):
            asked = [*check.called, *check.not_called]
        case CommandCheck(expect_exit_code=0):
            # What any other program makes of a blank cell is unknown. grep finds it everywhere.
            cells = [check.variables.get(name) for name in _VARIABLE.findall(check.command)]
            programs = [words[0] for words in simple_commands(check.command)]
            return programs == ["grep"] and set(cells) - {None} == {""}
        case _:
            return False
    return bool(asked) and all(_is_blank(filled(each, check.row)) for each in asked)


def _terms(check: Check, headings: set[str]) -> Iterator[tuple[set[str], bool]]:
    """For each thing that a check asks, the columns it reads and whether they must be found."""

    def each(texts: Iterable[str], is_expected: bool) -> Iterator[tuple[set[str], bool]]:
        for text in texts:
            names = map(column_of, PLACEHOLDER.findall(text))
            columns = {name if name in headings else name.partition(".")[0] for name in names}
            yield columns & headings, is_expected

    match check:
        case TextCheck():
            yield from each([*check.contains, *check.any_of, *check.regex], True)
            yield from each(filter(None, [check.equals]), True)
            yield from each(check.not_contains, False)
        case ToolCheck():
            yield from each([*check.called, *check.assertions], True)
            yield from each(check.not_called, False)
        case JsonCheck():
            yield from each(check.assertions or [""], True)
        case CommandCheck():
            yield set(_VARIABLE.findall(check.command.lower())) & headings, False
        case _:
            yield set(), False


def _is_blank(cell: Any) -> bool:
    return cell is None or cell == [] or not str(cell).strip()

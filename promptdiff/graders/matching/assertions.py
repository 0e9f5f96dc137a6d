"""The grammar `PATH OP LITERAL`, shared by the `json` and `tool` graders."""

import operator
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from types import EllipsisType
from typing import Any, NamedTuple

from promptdiff.errors import Refusal
from promptdiff.graders.matching.cells import PLACEHOLDER, Row, cell, filled
from promptdiff.graders.matching.json_extraction import TooDeep, parse
from promptdiff.graders.matching.quoting import listed, one_line, quoted

Step = str | int | EllipsisType  # a key, an index, or [*]
Scalar = str | int | float | bool | None

_KEY = rf'(?:{PLACEHOLDER.pattern}|[^\s.\[\]"])++'
_STEP = re.compile(
    rf"(?:^|(?<=.)\.)(?P<key>{_KEY})"
    r'|\[(?:(?P<index>[0-9]{1,18})|(?P<quoted>"(?:[^"\\]|\\.)*+")|\*)\]'
)
_PATH_SYNTAX = 'A path is keys joined by dots, with [N], [*] and ["any key"] steps'
_COMPARISON = re.compile(r"\s+(==|!=|>=|<=|>|<|contains)\s+(.+)", re.DOTALL)
_ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
}
_PLAIN_KEY = re.compile(_KEY)
_DECIMAL_COMMA = re.compile(r"-?([0-9]+|[1-9][0-9]{0,2}([.\s][0-9]{3})+),[0-9]+")
_GROUPING_COMMA = re.compile(r"-?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?")


class Assertion(NamedTuple):
    path: tuple[Step, ...]
    operator: str
    literal: Scalar
    also: str | None = None  # another reading of a cell: 12,5 as text, or text less its padding
    is_cell: bool = False  # an unquoted one, which may also be the JSON of a list or a mapping

    def __str__(self) -> str:
        return f"{_spelt(self.path)} {self.operator} {quoted(self.literal)}"

    def failure(self, roots: Sequence[Any], skip: int = 0) -> str | None:
        """None if it holds for any root. The first `skip` steps have been taken already."""
        values = list(roots)
        for taken, step in enumerate(self.path[skip:], skip):
            reached = [child for value in values for child in _children(value, step)]
            if not reached:
                return f"expected {self}, found {_dead_end(self.path[: taken + 1], values[0])}"
            values = reached
        if any(self._holds(value) for value in values):
            return None
        more = f" and {len(values) - 3} more" if len(values) > 3 else ""
        return f"expected {self}, found {', '.join(map(quoted, values[:3]))}{more}"

    def _holds(self, value: Any) -> bool:
        if self.operator in _ORDERINGS:
            return _is_number(value) and _ORDERINGS[self.operator](value, self.literal)
        if self.operator != "contains":
            return self._equals(value) == (self.operator == "==")
        if isinstance(value, str):
            return any(
                isinstance(each, str) and each in value for each in (self.literal, self.also)
            )
        return isinstance(value, list) and any(map(self._equals, value))

    def _equals(self, value: Any) -> bool:
        if self.is_cell and isinstance(value, list | dict) and isinstance(self.literal, str):
            with suppress(ValueError, TooDeep):
                return _same_value(value, parse(self.literal))
        return _same(value, self.literal) or (isinstance(value, str) and value == self.also)


def read_assertion(source: str, row: Row) -> Assertion:
    """Cells go in after parsing, so none can change the assertion's shape."""
    path, comparison, written = _split(source)
    literal: Scalar
    if is_cell := bool(row and PLACEHOLDER.fullmatch(written)):
        text = cell(written, row)
        number = _number_with_commas(source, text.strip())
        literal = _cell_value(text) if number is None else number
        also = text.strip() if number is not None or isinstance(literal, str) else None
    else:
        literal, also = _literal(source, written), None
        if isinstance(literal, str):
            also = filled(literal, {name: text.strip() for name, text in row.items()})
            literal = filled(literal, row)
    if comparison in _ORDERINGS and not _is_number(literal):
        raise _bad(source, f"{comparison} compares numbers, and {quoted(literal)} is not one")
    steps = tuple(filled(step, row) if isinstance(step, str) else step for step in path)
    return Assertion(steps, comparison, literal, None if also == literal else also, is_cell)


def read_path(source: str) -> tuple[Step, ...]:
    path, end = _leading_path(source)
    if not path or source.strip()[end:]:
        raise Refusal(f"cannot read the path `{one_line(source)}`. {_PATH_SYNTAX}")
    return tuple(path)


def values_at(root: Any, path: tuple[Step, ...]) -> list[Any]:
    values = [root]
    for step in path:
        values = [child for value in values for child in _children(value, step)]
    return values


def _leading_path(source: str) -> tuple[list[Step], int]:
    """The steps that it starts with, and where they end in the stripped text."""
    text = source.strip()
    path: list[Step] = []
    position = 0
    while step := _STEP.match(text, position):
        if step["quoted"]:
            path.append(str(_literal(source, step["quoted"])))
        else:
            path.append(step["key"] or (int(step["index"]) if step["index"] else ...))
        position = step.end()
    return path, position


@lru_cache(maxsize=1024)
def _split(source: str) -> tuple[tuple[Step, ...], str, str]:
    text = source.strip()
    path, position = _leading_path(source)
    if not path or text[position : position + 1].strip():
        raise _bad(
            source,
            'write PATH OP LITERAL with spaces around OP, as in items[0].name == "x". '
            + _PATH_SYNTAX,
        )
    comparison = _COMPARISON.fullmatch(text, position)
    if not comparison:
        raise _bad(
            source,
            "the path must be followed by ==, !=, >, >=, <, <= or contains, "
            "with a space on each side, and then a value",
        )
    return tuple(path), comparison[1], comparison[2]


def _literal(source: str, written: str) -> Scalar:
    with suppress(ValueError, TooDeep):
        value: Scalar | list[Any] | dict[str, Any] = parse(written)
        if not isinstance(value, list | dict):
            return value
    raise _bad(
        source,
        f"{one_line(written)} is not a number, true, false, null "
        "or a string in straight double quotes",
    )


def _cell_value(text: str) -> Scalar:
    """An unquoted {{column}}. Spreadsheets write TRUE and FALSE in capitals."""
    with suppress(ValueError, TooDeep):
        value: Scalar | list[Any] | dict[str, Any] = parse(text.lower())
        if not isinstance(value, str | list | dict):
            return value
    return text


def _number_with_commas(source: str, text: str) -> float | None:
    """12,5 and 1.234,5 and 1,234.5, as spreadsheets write numbers in one country or another."""
    decimal, grouped = _DECIMAL_COMMA.fullmatch(text), _GROUPING_COMMA.fullmatch(text)
    if decimal and grouped:
        raise _bad(
            source,
            f"the cell {text} could be {text.replace(',', '')} or {text.replace(',', '.')}. Write "
            "one of those, or put double quotes around the placeholder if the cell is text",
        )
    if decimal:
        return float(re.sub(r"[.\s]", "", text).replace(",", "."))
    return float(text.replace(",", "")) if grouped else None


def _bad(source: str, fix: str) -> Refusal:
    return Refusal(f"cannot read the assertion `{one_line(source)}`: {fix}")


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _same(value: Any, literal: Scalar) -> bool:
    return bool(value == literal) and isinstance(value, bool) == isinstance(literal, bool)


def _same_value(value: Any, other: Any) -> bool:
    if isinstance(value, list) and isinstance(other, list):
        return len(value) == len(other) and all(map(_same_value, value, other))
    if isinstance(value, dict) and isinstance(other, dict):
        return value.keys() == other.keys() and all(_same_value(value[k], other[k]) for k in value)
    return _same(value, other)


def _children(value: Any, step: Step) -> Iterable[Any]:
    if isinstance(step, str):
        if isinstance(value, dict):
            return (value[step],) if step in value else ()
        return (len(value),) if step == "length" and isinstance(value, str | list) else ()
    if not isinstance(value, list):
        return ()
    return value[step : step + 1] if isinstance(step, int) else value


def _dead_end(path: tuple[Step, ...], parent: Any) -> str:
    if isinstance(parent, dict) and isinstance(path[-1], str):
        return f"no {_spelt(path)} (keys: {listed(list(parent))})"
    return f"no {_spelt(path)} in {quoted(parent)}"


def _spelt(path: tuple[Step, ...]) -> str:
    text = ""
    for step in path:
        if isinstance(step, str) and _PLAIN_KEY.fullmatch(step):
            text += f".{step}"
        else:
            text += "[*]" if step is ... else f"[{quoted(step)}]"
    return one_line(text.removeprefix("."))

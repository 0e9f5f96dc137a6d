"""Gives a scenario's checks the cells of one row."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from msgspec.structs import replace

from promptdiff.contracts.checks import (
    Check,
    CommandCheck,
    JsonCheck,
    JudgeCheck,
    SimilarCheck,
    TextCheck,
    ToolCheck,
    variable_name,
)
from promptdiff.contracts.request import as_text
from promptdiff.graders.matching.cells import PLACEHOLDER, column_of
from promptdiff.suite.cells import cell_at, cell_text

Cells = Mapping[str, Any]
C = TypeVar("C", bound=Check)

# A column must not change which programs a grader's shell runs, or how.
_RESERVED_VARIABLE = re.compile(
    r"PATH|HOME|IFS|ENV|SHELL|PWD|TMPDIR|CDPATH|PS4|SHELLOPTS"
    r"|(LD_|DYLD_|BASH|PYTHON|NODE_|GIT_|PROMPTDIFF_).*|(?i:.*_proxy)"
)
# The fields that may hold {{column}}. In the first kind, a list cell stands for its items.
_LISTS = ("contains", "not_contains", "any_of", "regex", "called", "not_called", "reference")
_OTHERS = ("equals", "assertions", "rubric", "criteria", "context")
_BARE_VALUE = re.compile(rf"(?<=\s){PLACEHOLDER.pattern}(?=\s*$)")


def for_row(check: Check, row: Cells) -> Check:
    if isinstance(check, CommandCheck):
        return replace(check, variables=_environment(row))
    if isinstance(check, TextCheck | JsonCheck | ToolCheck):
        check = _with_lists_spread(check, row)
        every_cell = {name.lower(): as_text(value) for name, value in row.items()}
        return replace(check, row=every_cell | named_cells(check, row))
    return for_variables(check, row)


def for_variables(check: Check, variables: Cells) -> Check:
    """A grader that calls a model may also name the scenario's variables."""
    if not isinstance(check, JudgeCheck | SimilarCheck):
        return check
    check = _with_lists_spread(check, variables)
    return replace(check, row=check.row | named_cells(check, variables))


def named_cells(check: Check, row: Cells) -> dict[str, str]:
    """The text of each cell, or part of one, that the check has a placeholder for."""
    cells: dict[str, str] = {}
    for field in (*_LISTS, *_OTHERS):
        value = getattr(check, field, None) or ()
        for template in [value] if isinstance(value, str) else value:
            cells |= cells_in(template, row, empty_list="" if field in _LISTS else "[]")
    return cells


def cells_in(template: str, row: Cells, *, empty_list: str) -> dict[str, str]:
    cells = {}
    for column in map(column_of, PLACEHOLDER.findall(template)):
        with suppress(KeyError):
            cell = cell_at(row, column)
            cells[column] = empty_list if cell == [] else cell_text(cell)
    return cells


def _with_lists_spread(check: C, row: Cells) -> C:
    changed = {
        field: tuple(each for template in templates for each in spread(template, row))
        for field in _LISTS
        if isinstance(templates := getattr(check, field, None), tuple)
    }
    if isinstance(check, JsonCheck | ToolCheck):
        changed["assertions"] = tuple(
            _with_null(each, row)
            for written in check.assertions
            for each in (spread(written, row) if " contains " in written else [written])
        )
    return replace(check, **changed)


def spread(template: str, row: Cells) -> Iterator[str]:
    """Once for each item of the first list that it names, as {{column.0}}, {{column.1}}, …"""
    for placeholder in PLACEHOLDER.findall(template):
        with suppress(KeyError):
            if (cell := cell_at(row, column := column_of(placeholder))) and isinstance(cell, list):
                for number in range(len(cell)):
                    yield template.replace(placeholder, f"{{{{{column}.{number}}}}}")
                return
    yield template


def _with_null(assertion: str, row: Cells) -> str:
    """In text a null cell is blank, but as an assertion's value it is null."""
    with suppress(KeyError):
        if (bare := _BARE_VALUE.search(assertion)) and cell_at(row, column_of(bare[0])) is None:
            return assertion[: bare.start()] + "null"
    return assertion


def _environment(row: Cells) -> dict[str, str]:
    variables = {}
    for heading, value in row.items():
        written = variable_name(heading)
        for name in (written.lower(), written, written.upper()):
            if name.isidentifier() and not _RESERVED_VARIABLE.fullmatch(name):
                variables[name] = cell_text(value)
    return variables

"""Fills {{column}} with a dataset row's cell."""

import re
from collections.abc import Mapping

from promptdiff.errors import Refusal
from promptdiff.graders.matching.quoting import listed, one_line

Row = Mapping[str, str]

PLACEHOLDER = re.compile(r'\{\{[^{}"\\\n]+\}\}')


def column_of(placeholder: str) -> str:
    return placeholder[2:-2].strip().lower()


def cell(placeholder: str, row: Row) -> str:
    column = column_of(placeholder)
    if column not in row:
        raise Refusal(
            f"{one_line(placeholder)} names no column of the dataset, which has {listed(list(row))}"
        )
    return row[column]


def filled(text: str, row: Row) -> str:
    """Cells are not scanned again. Without a row, braces are only braces."""
    return PLACEHOLDER.sub(lambda match: cell(match[0], row), text) if row else text

"""Rows of a CSV, TSV or JSONL file."""

import csv
import io
import json
import re
from collections.abc import Iterator
from typing import Any

from promptdiff import limits
from promptdiff.errors import Refusal
from promptdiff.files.text import decode

Row = dict[str, Any]  # by heading, as written

_DELIMITERS = ",;\t"


def read_rows(data: bytes, path: str) -> list[Row]:
    text = decode(data, path)
    suffix = path.rpartition(".")[2].lower()
    if suffix not in ("csv", "tsv", "jsonl", "ndjson"):
        raise Refusal(f"{path} is not a dataset. Save it as .csv, .tsv or .jsonl.")
    rows: list[Row] = []
    for row in _table_rows(text, path) if suffix.endswith("sv") else _json_rows(text, path):
        rows.append(row)
        if len(rows) > limits.SCENARIOS:
            raise Refusal(f"{path} is over the limit of {limits.SCENARIOS:,} rows. Split it.")
    if not rows:
        raise Refusal(f"{path} has no rows.")
    return rows


def _json_rows(text: str, path: str) -> Iterator[Row]:
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
            json.dumps(row, ensure_ascii=False, allow_nan=False).encode()
        except (ValueError, RecursionError) as error:
            problem = getattr(error, "msg", error)
            raise Refusal(f"{path}, line {number}: not valid JSON: {problem}.") from None
        if not isinstance(row, dict):
            raise Refusal(f"{path}, line {number}: each line must be one JSON object.")
        _check_distinct(list(row), f"{path}, line {number}")
        yield row


def _table_rows(text: str, path: str) -> Iterator[Row]:
    headings: list[str] = []
    for number, cells in _records(text, path):
        place = f"{path}, line {number}"
        if not headings:
            headings = [cell.strip() for cell in cells]
            _check_distinct(headings, place)
            while not headings[-1]:
                headings.pop()
            continue
        if len(cells) < len(headings) or any(cell.strip() for cell in cells[len(headings) :]):
            raise Refusal(
                f"{place}: the row has {len(cells)} cells, but the header has {len(headings)}. "
                "A cell that holds the separator needs double quotes around it."
            )
        yield {heading: cell for heading, cell in zip(headings, cells, strict=False) if heading}


def _records(text: str, path: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, and the line it starts on."""
    announced = re.match(r"sep=(.)\n", text)  # Excel's own way to name the separator
    delimiter = announced[1] if announced else _delimiter(text, path)
    if announced:
        text = text[announced.end() - 1 :]
    csv.field_size_limit(limits.FILE_BYTES)
    lines = io.StringIO(text)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    start = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise Refusal(
            f"{path}, line {start}: {error}. Close the quoted cell, and double any quote inside it."
        ) from None


def _delimiter(text: str, path: str) -> str:
    header = next((line for line in io.StringIO(text) if line.strip(f"{_DELIMITERS} \n")), "")
    unquoted = re.sub(r'"[^"]*"', "", header)
    used = [delimiter for delimiter in _DELIMITERS if delimiter in unquoted]
    usual = "\t" if path.lower().endswith(".tsv") else ","
    if len(used) > 1 and "\t" not in used:
        raise Refusal(
            f"{path}: the header holds both commas and semicolons, so the separator is unclear. "
            "Put double quotes around headings that hold one."
        )
    return usual if usual in used or not used else used[-1]


def _check_distinct(headings: list[str], place: str) -> None:
    seen: set[str] = set()
    for heading in filter(None, headings):
        if heading.lower() in seen:
            raise Refusal(f'{place}: two columns are named "{heading}". Rename one.')
        seen.add(heading.lower())

"""Rows of a CSV, TSV, JSONL, JSON, YAML or Excel file."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from promptdiff import limits
from promptdiff.errors import Refusal, within
from promptdiff.files.documents import (
    DOCUMENT_SUFFIXES,
    Plain,
    check_not_cut,
    parse_document,
    settled,
)
from promptdiff.files.text import decode
from promptdiff.suite.bench.tables import Record, csv_records, sheet_records, width
from promptdiff.suite.reader import Reader

Row = dict[str, Any]  # by heading, as written

_WORKBOOKS = ("xlsx", "xlsm", "xls", "ods")
_TOTAL = re.compile(
    r"((grand |sub-?)?totals?|sum|summe|gesamt(summe|ergebnis)?|ergebnis|totaal|totale)\s*:?",
    re.IGNORECASE,
)
_FIGURE = re.compile(r"[-+$€£\s]*\d[\d.,\s]*[%$€£]?|-?")


def read_dataset(reader: Reader, written: str) -> tuple[str, list[Row]]:
    """Where the rows are, for messages, and the rows."""
    if reader.has_selector(written):
        path, value = reader.selected(written)
        place = f"{path}#{written.partition('#')[2]}"
        return place, _limited(_listed_rows(value, place), place)
    path = reader.input(written).path
    return path, read_rows(reader.source.read(path), path)


def read_rows(data: bytes, path: str) -> list[Row]:
    suffix = path.rpartition(".")[2].lower()
    if suffix in _WORKBOOKS:
        found = _table_rows(sheet_records(data, path))
    elif suffix in ("csv", "tsv"):
        found = _table_rows(csv_records(decode(data, path), path))
    elif suffix in ("jsonl", "ndjson"):
        found = json_rows(decode(data, path), path)
    elif f".{suffix}" in DOCUMENT_SUFFIXES:
        found = _listed_rows(parse_document(decode(data, path), path), path)
    else:
        raise Refusal(
            f"{path} is not a dataset. Save it as .csv, .tsv, .xlsx, .jsonl, .json or .yaml."
        )
    return _limited(found, path)


def _limited(found: Iterator[Row], path: str) -> list[Row]:
    rows = list(islice(found, limits.SCENARIOS + 1))
    if len(rows) > limits.SCENARIOS:
        raise Refusal(f"{path} is over the limit of {limits.SCENARIOS:,} rows. Split it.")
    if not rows:
        raise Refusal(f"{path} has no rows.")
    return rows


def json_rows(text: str, path: str) -> Iterator[Row]:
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
        if _has_cells(row):
            yield row


def _listed_rows(document: Any, path: str) -> Iterator[Row]:
    if not isinstance(document, list | None):
        keys = document.items() if isinstance(document, dict) else ()
        name = next((key for key, value in keys if isinstance(value, list)), "KEY")
        joint = "." if "#" in path else "#"
        raise Refusal(f"{path} is not a list of rows. Select one, as in {path}{joint}{name}.")
    for number, written in enumerate(document or (), 1):
        with within(place := f"{path}, row {number}"):
            check_not_cut(written)
            row = _typed(written)
            if not isinstance(row, dict):
                raise Refusal("a row is a mapping of columns, such as {input: Hello}.")
            try:
                json.dumps(row, ensure_ascii=False, allow_nan=False).encode()
            except ValueError as error:
                raise Refusal(f"a cell cannot be sent as JSON: {error}.") from None
        _check_distinct(list(row), place)
        if _has_cells(row):
            yield row


def _typed(value: Any) -> Any:
    """1.10 and +49 stay text, since as numbers they would not be sent as they were typed."""
    if isinstance(value, dict):
        return {str(key): _typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_typed(item) for item in value]
    cell = settled(value)
    is_number = isinstance(value, Plain) and type(cell) in (int, float)
    return str(value) if is_number and json.dumps(cell) != value else cell


def _has_cells(row: Row) -> bool:
    return any(cell is not None and str(cell).strip() for cell in row.values())


def _table_rows(records: Iterator[Record]) -> Iterator[Row]:
    header = next(records, None)
    if header is None:
        return
    headings = [cell.strip() for cell in header.cells[: width(header.cells)]]
    _check_distinct(headings, header.place)
    # One more than the limit, besides a total row.
    body = list(islice(records, limits.SCENARIOS + 2))
    if len(body) > 1 and _is_total(body[-1], body[:-1]):
        body.pop()
    for place, cells in body:
        if len(cells) < len(headings) or width(cells) > len(headings):
            raise Refusal(
                f"{place}: the row has {len(cells)} cells, but the header has {len(headings)}. "
                "Give each column a heading, and put double quotes around a cell that holds "
                "the separator."
            )
        pairs = zip(headings, cells, strict=False)
        yield {heading: _trimmed(cell) for heading, cell in pairs if heading}


def _trimmed(cell: str) -> str:
    """A spreadsheet does not show the space around a value. Text of several lines keeps its own."""
    return cell if "\n" in cell.strip() else cell.strip()


def _is_total(last: Record, above: list[Record]) -> bool:
    label, *figures = (cell.strip() for cell in last.cells if cell.strip())
    if not (_TOTAL.fullmatch(label) and all(map(_FIGURE.fullmatch, figures))):
        return False
    for column, figure in enumerate(map(_number, last.cells)):
        cells = ("".join(record.cells[column : column + 1]) for record in above)
        if figure == len(above) or math.isclose(figure, _sum(cells), rel_tol=1e-6):
            return True
    raise Refusal(
        f'{last.place}: "{label}" looks like a total row, not a case. Delete it, or move it up '
        "if it is a case."
    )


def _sum(cells: Iterable[str]) -> float:
    return sum(number for number in map(_number, cells) if not math.isnan(number))


def _number(cell: str) -> float:
    try:
        return float(cell.strip("$€£% ").replace(",", "" if "." in cell else "."))
    except ValueError:
        return math.nan


def _check_distinct(headings: list[str], place: str) -> None:
    seen: set[str] = set()
    for heading in filter(None, headings):
        if heading.lower() in seen:
            raise Refusal(f'{place}: two columns are named "{heading}". Rename one.')
        seen.add(heading.lower())

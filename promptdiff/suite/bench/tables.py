"""The cells of a CSV file or a workbook, from the header down, without blank rows."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from promptdiff import limits
from promptdiff.errors import Refusal

_DELIMITERS = ",;\t"
_TITLE_ROWS = 10
_HEADING = re.compile(r"([^\W\d]|#)[^,;\t\n]{0,60}|")


class Record(NamedTuple):
    place: str
    cells: list[str]


def width(cells: list[str]) -> int:
    """Up to the last cell that is not blank."""
    return max((number for number, cell in enumerate(cells, 1) if cell.strip()), default=0)


def csv_records(text: str, path: str) -> Iterator[Record]:
    announced = re.match(r"sep=(.)\n", text)  # Excel's own way to name the separator
    if announced:
        text = text[announced.end() - 1 :]
    # In a file of one column, "; " is punctuation.
    usual = "\t" if path.lower().endswith(".tsv") else ","
    others = [each for each in _DELIMITERS if re.search(rf"{each}\S", text[:4096])]
    for delimiter in announced[1] if announced else dict.fromkeys([usual, *others]):
        with suppress(Refusal):
            if titles := _title_rows(list(islice(_split(text, path, delimiter), _TITLE_ROWS))):
                return islice(_split(text, path, delimiter), titles, None)
    return _split(text, path, announced[1] if announced else _delimiter(text, path, usual))


def sheet_records(data: bytes, path: str) -> Iterator[Record]:
    """Of the one visible sheet that holds anything."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = (
            workbook.get_sheet_by_name(sheet.name)
            for sheet in workbook.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
        )
        filled = list(islice((sheet for sheet in sheets if sheet.start), 2))
    except CalamineError as error:
        raise Refusal(f"{path} cannot be read as a workbook: {error}.") from None
    if not filled:
        return iter(())
    sheet, *others = filled
    if others:
        raise Refusal(
            f'{path} has cells on the sheets "{sheet.name}" and "{others[0].name}". Hide or delete '
            "all but the sheet with the cases."
        )
    if sheet.height * sheet.width > limits.SHEET_CELLS:
        raise Refusal(f"{path} is over the limit of {limits.SHEET_CELLS:,} cells. Split it.")
    records = [
        Record(f"{path}, row {number}", [_as_typed(cell) for cell in cells])
        for number, cells in enumerate(sheet.to_python(), (sheet.start or (0, 0))[0] + 1)
        if any(str(cell).strip() for cell in cells)
    ]
    return iter(records[_title_rows(records[:_TITLE_ROWS]) :])


def _as_typed(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return f"{cell:.15g}"  # the digits that a spreadsheet keeps
    return str(cell).replace("\r\n", "\n")


def _title_rows(top: list[Record]) -> int:
    """How many rows of one cell each stand above a header that is wider than the first of them."""
    for number, (_, cells) in enumerate(top):
        if sum(bool(cell.strip()) for cell in cells) > 1:
            is_header = all(_HEADING.fullmatch(cell.strip()) for cell in cells)
            below = top[number + 1 :]
            fits = below and len(below[0].cells) >= width(cells) > width(top[0].cells)
            return number if is_header and fits else 0
    return 0


def _split(text: str, path: str, delimiter: str) -> Iterator[Record]:
    csv.field_size_limit(limits.FILE_BYTES)
    lines = io.StringIO(text)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    start = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield Record(f"{path}, line {start}", cells)
            start = reader.line_num + 1
    except csv.Error as error:
        raise Refusal(
            f"{path}, line {start}: {error}. Close the quoted cell, and double any quote inside it."
        ) from None


def _delimiter(text: str, path: str, usual: str) -> str:
    header = next((line for line in io.StringIO(text) if line.strip(f"{_DELIMITERS} \n")), "")
    unquoted = re.sub(r'"[^"]*"', "", header)
    used = [delimiter for delimiter in _DELIMITERS if delimiter in unquoted]
    if len(used) > 1 and "\t" not in used:
        raise Refusal(
            f"{path}: the header holds both commas and semicolons, so the separator is unclear. "
            "Put double quotes around headings that hold one."
        )
    return usual if usual in used or not used else used[-1]

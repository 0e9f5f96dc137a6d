"""A scenario's images, which a row's cells may name."""

from collections.abc import Mapping, Sequence
from typing import Any

from promptdiff.errors import Refusal
from promptdiff.files.source import Input
from promptdiff.graders.matching.cells import PLACEHOLDER, column_of, filled
from promptdiff.suite.bench.row_checks import cells_in, spread
from promptdiff.suite.reader import Reader

IMAGE_TYPES = {
    "jpg": "image/jpeg",
    "jpeg": "image/jpeg",
    "png": "image/png",
    "webp": "image/webp",
    "gif": "image/gif",
}


def images_for(reader: Reader, written: Sequence[str], row: Mapping[str, Any]) -> tuple[Input, ...]:
    """A blank cell names no image, and a list cell one for each item."""
    images = []
    for template in (each for path in written for each in spread(path, row)):
        cells = {**dict.fromkeys(row, ""), **cells_in(template, row, empty_list="")}
        path = filled(template, cells)
        if not row or all(cells[column_of(each)] for each in PLACEHOLDER.findall(template)):
            images.append(reader.input(path))
            media_type(images[-1].path)
    return tuple(images)


def media_type(path: str) -> str:
    suffix = path.rpartition(".")[2].lower()
    if suffix not in IMAGE_TYPES:
        raise Refusal(f"{path} is not an image that models take: {', '.join(IMAGE_TYPES)}.")
    return IMAGE_TYPES[suffix]

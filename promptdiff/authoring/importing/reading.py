"""The files that are imported, as plain values."""

import json
import os
from collections.abc import Iterator
from typing import Any

from promptdiff.errors import Refusal
from promptdiff.files.disk import DiskSource
from promptdiff.files.documents import parse_document, settled
from promptdiff.files.text import decode

LINE_SUFFIXES = (".jsonl", ".ndjson")


def read_bytes(path: str) -> bytes:
    if not os.path.isfile(path):
        problem = "is not a file" if os.path.exists(path) else "does not exist"
        raise Refusal(f"{os.path.normpath(path)} {problem}.")
    return DiskSource().read(path)


def read_text(path: str) -> str:
    return decode(read_bytes(path), path)


def read_document(path: str) -> Any:
    return settled(parse_document(read_text(path), path))


def json_lines(text: str) -> Iterator[tuple[str, Any]]:
    """Each line's place, and its value or the ValueError that says why it has none."""
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                value = json.loads(line)
                json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
            except (ValueError, RecursionError):
                value = ValueError("it is not valid JSON")
            yield f"line {number}", value


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]

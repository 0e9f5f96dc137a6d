"""Puts users' and models' text into a failure line: short, on one line, and inert."""

import json
from collections.abc import Sequence
from typing import Any

_WIDTH = 80
_LISTED = 5


def one_line(text: str, width: int = _WIDTH) -> str:
    shown = "".join(
        character if character.isprintable() else json.dumps(character)[1:-1]
        for character in text[:width]
    ).replace("\x7f", "\\u007f")
    return shown + "…" if len(text) > width else shown


def quoted(value: Any) -> str:
    """The value as JSON, so that "1" and 1 look different."""
    if isinstance(value, str):
        value = value[:_WIDTH]
    try:
        return one_line(json.dumps(value, ensure_ascii=False))
    except RecursionError:
        return "a deeply nested value"


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(one_line(name, 60) for name in names[:_LISTED]) or "none"
    return f"{shown} and {len(names) - _LISTED} more" if len(names) > _LISTED else shown

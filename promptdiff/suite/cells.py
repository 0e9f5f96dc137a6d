"""A dataset's cells, which keep their types until they are put into text."""

from collections.abc import Mapping
from typing import Any

from promptdiff.contracts.request import as_text


def cell_text(cell: Any) -> str:
    return "" if cell is None else as_text(cell)


def cell_at(row: Mapping[Any, Any], name: str) -> Any:
    """A column, or a part of one as in `who.city` and `tags.0`, in any case. Raises KeyError."""
    cells = {str(key).lower(): value for key, value in row.items()}
    if (name := name.lower()) in cells:
        return cells[name]
    for key, value in cells.items():
        if name.startswith(f"{key}.") and isinstance(value, dict | list | None):
            parts = dict(enumerate(value)) if isinstance(value, list) else value
            return None if parts is None else cell_at(parts, name[len(key) + 1 :])
    raise KeyError(name)

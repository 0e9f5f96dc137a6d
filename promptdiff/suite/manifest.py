"""The canonical text of an arm or a bench, whose hash is its digest.

This is a stored format: receipts are found by digest. A setting that is absent or at its default
is left out, so a new optional key moves no digest.
"""

import json
from typing import Any

MANIFEST_FORMAT = 1


def stated(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value not in (None, [], {}, ())}


def in_order(values: dict[str, Any]) -> dict[str, Any]:
    """For values that reach the model as they are written, with their keys in that order."""
    return {
        name: [json.dumps(value)] if isinstance(value, dict | list) else value
        for name, value in values.items()
    }


def manifest_bytes(kind: str, settings: dict[str, Any]) -> bytes:
    body = json.dumps(_canonical(settings), separators=(",", ":"))
    return f"promptdiff {kind} {MANIFEST_FORMAT}\n{body}\n".encode()


def _canonical(value: Any, keep_order: bool = False) -> Any:
    if isinstance(value, dict):
        # A model fills in a schema's properties in the order they are listed.
        keys = value if keep_order else sorted(value)
        return {key: _canonical(value[key], key == "properties") for key in keys}
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value

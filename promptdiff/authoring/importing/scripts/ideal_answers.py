"""Graders that compare an answer with a row's `ideal`, which is one answer or a list of them."""

from __future__ import annotations

import json
import re
import string
from typing import Any


def starts_with(sample: dict[str, Any]) -> bool:
    return any(sample["output"].startswith(ideal) for ideal in _ideals(sample))


def overlaps(sample: dict[str, Any]) -> bool:
    """One holds the other, apart from case, punctuation and articles."""
    answer = _bare(sample["output"])
    return any(
        answer == ideal or bool(answer and ideal and (answer in ideal or ideal in answer))
        for ideal in map(_bare, _ideals(sample))
    )


def same_json(sample: dict[str, Any]) -> bool:
    """As in OpenAI's evals, a null matches nothing."""
    try:
        answer = json.loads(sample["output"])
    except ValueError:
        return False
    return not _holds_null(answer) and answer in map(json.loads, _ideals(sample))


def _ideals(sample: dict[str, Any]) -> list[str]:
    ideal = sample["vars"]["ideal"]
    return ideal if isinstance(ideal, list) else [ideal]


def _bare(text: str) -> str:
    text = text.lower().translate(str.maketrans("", "", string.punctuation))
    return " ".join(re.sub(r"\b(?:the|an?)\b", " ", text).split())


def _holds_null(value: Any) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    return value is None or (isinstance(value, list) and any(map(_holds_null, value)))

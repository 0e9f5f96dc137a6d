"""Separates a model's answer from the reasoning before it."""

import json
import re

_OPEN, _CLOSE = "<think>", "</think>"
_IN_JSON_STRING = re.compile(r'": ?"(?:[^"\\\n]|\\.)*+\Z')
NO_ANSWER = "expected an answer, found only a <think> block that never ends"


def answer_in(output: str) -> str | None:
    """None when the reasoning was cut off before any answer."""
    before, closed, after = output.partition(_CLOSE)
    if before.lstrip().startswith(_OPEN):
        return after.lstrip() if closed else None
    # Some chat templates put the opening tag in the prompt, so only the closing one comes back.
    if closed and _OPEN not in before and not (_IN_JSON_STRING.search(before) or _is_json(output)):
        return after.lstrip()
    return output


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True

"""Separates a model's answer from the reasoning before it."""

import json
import re

# Each opening mark, and the mark that closes it.
_MARKS = {
    **{
        f"<{tag}>": f"</{tag}>"
        for tag in ("think", "thinking", "thought", "reasoning", "seed:think")
    },
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
}
_OPENING = re.compile(rf"\s*+({'|'.join(map(re.escape, _MARKS))})")
_IN_JSON_STRING = re.compile(r'": ?"(?:[^"\\\n]|\\.)*+\Z')
NO_ANSWER = "expected an answer, found only reasoning that never ends"


def answer_in(output: str) -> str | None:
    """None when the reasoning was cut off before any answer."""
    start = 0 if _OPENING.match(output) else _after_lone_closing(output)
    while opened := _OPENING.match(output, start):
        closing = _MARKS[opened[1]]
        if (end := output.find(closing, opened.end())) < 0:
            return None
        start = end + len(closing)
    return output[start:].lstrip() if start else output


def names_a_mark(text: str) -> bool:
    """A check that does is about the reasoning, so it has to see it."""
    text = text.replace("\\", "")
    return any(opening in text or closing in text for opening, closing in _MARKS.items())


def _after_lone_closing(output: str) -> int:
    """Some chat templates put the opening mark in the prompt, so the reply only closes it."""
    for opening, closing in _MARKS.items():
        before, closed, _ = output.partition(closing)
        is_lone = closed and opening not in before
        if is_lone and not (_IN_JSON_STRING.search(before) or _is_json(output)):
            return len(before) + len(closing)
    return 0


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True

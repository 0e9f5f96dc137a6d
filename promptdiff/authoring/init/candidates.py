"""For a file that holds more than a prompt: what could be named in it."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from promptdiff.authoring.init.applications import functions_in, takes_scenario
from promptdiff.errors import Refusal
from promptdiff.files.documents import Step, parse_document
from promptdiff.files.python.constants import constants_in
from promptdiff.files.selectors import selector_of
from promptdiff.files.text import decode
from promptdiff.suite.arm.chat.recognition import holds_turns

_SHOWN = 15
_PREVIEW = 40  # characters


def choice_in(path: Path) -> Refusal:
    data, is_python = path.read_bytes(), path.suffix == ".py"
    name = str(path)
    value = constants_in(data, name) if is_python else parse_document(decode(data, name), name)
    found = sorted(_candidates(value, ()), key=lambda each: -each[2])
    rows = [(selector_of(steps), preview) for steps, preview, _ in found if steps]
    functions = functions_in(path) if is_python else {}
    rows[:0] = [(n, "the application") for n, each in functions.items() if takes_scenario(each)]
    commands = [f"git promptdiff init {shlex.quote(f'{path}#{each}')}" for each, _ in rows[:_SHOWN]]
    width = max(map(len, commands), default=0)
    lines = [
        f"Say which value in {path} is the prompt:" if rows else f"{path} holds no constant text."
    ]
    lines += [
        f"  {command:{width}}  # {row[1]}" for command, row in zip(commands, rows, strict=False)
    ]
    lines += [f"  and {len(rows) - _SHOWN:,} shorter ones"] if rows[_SHOWN:] else []
    if is_python:
        lines.append(
            "If the code builds the prompt, or calls a model more than once, gate the application: "
            f"name the function that answers, as '{path}#FUNCTION'."
        )
    return Refusal("\n".join(lines))


def _candidates(value: Any, steps: tuple[Step, ...]) -> Iterator[tuple[tuple[Step, ...], str, int]]:
    """Each with a preview, and its length. One word is a setting, and no prompt."""
    if steps and holds_turns(value):
        yield steps, "a chat", len(repr(value))
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _candidates(item, (*steps, key))
    elif isinstance(value, str) and (len(value.split()) > 1 or not value.isascii()):
        text = " ".join(value.split())
        yield steps, text[:_PREVIEW] + "…" * (len(text) > _PREVIEW), len(text)

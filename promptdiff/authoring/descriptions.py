"""What tells a model when to use a function or a skill: their descriptions."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from promptdiff.errors import Refusal
from promptdiff.files.documents import Step
from promptdiff.files.sentences import Span
from promptdiff.suite.arm.arm import Arm

# Not through a YAML parser: Claude Code also loads descriptions with a bare colon in them.
_IN_FRONTMATTER = re.compile(
    r"^(?:description|when_to_use):[ \t]*(?:[>|][-+\d]*[ \t]*$)?(.*(?:\n+[ \t].*)*)", re.MULTILINE
)
_QUOTED = re.compile(r"""\s*(?:"((?:\\.|[^"\\])*)"|'((?:''|[^'])*)')\s*(#.*)?""", re.DOTALL)
_SAMPLE_VALUES = ("default", "const", "enum", "examples")


def of_functions(arm: Arm) -> dict[tuple[Step, ...], str]:
    """Those of their parameters too. Each is keyed by its function's name and its place in it."""
    functions = arm.functions
    with suppress(Refusal):  # assembling a job refuses the chat file, and names its suite
        functions = arm.chat.functions("chat", functions) if arm.chat else functions
    found: dict[tuple[Step, ...], str] = {}
    for function in functions:
        found[function.name,] = function.description or ""
        found |= _in_schema(function.parameters, (function.name, "parameters"))
    return found


def in_frontmatter(frontmatter: str) -> Iterator[Span]:
    """Without their quotes."""
    for found in _IN_FRONTMATTER.finditer(frontmatter):
        quoted = _QUOTED.fullmatch(frontmatter, *found.span(1))
        yield Span(*(quoted.span(1 if quoted[2] is None else 2) if quoted else found.span(1)))


def _in_schema(schema: Any, place: tuple[Step, ...]) -> Iterator[tuple[tuple[Step, ...], str]]:
    if isinstance(schema, dict | list):
        for key, value in schema.items() if isinstance(schema, dict) else enumerate(schema):
            if key == "description" and isinstance(value, str | None):
                yield place, value or ""
            elif key not in _SAMPLE_VALUES or place[-1] == "properties":
                yield from _in_schema(value, (*place, key))

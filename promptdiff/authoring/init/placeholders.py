"""Works out a prompt's placeholder syntax, and which variable takes the user's message."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from promptdiff.errors import Refusal
from promptdiff.suite.arm.chat.parameters import snake_case
from promptdiff.suite.format.keys import Render
from promptdiff.suite.templates.filling import placeholders
from promptdiff.suite.templates.template import Template

_CODE_SPAN = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_JINJA = re.compile(r"\{%[-+]?\s*[a-z]+\b.*?%\}|(?<!\$)\{\{-?\s*[a-z_][\w.]*\s*[|(\[]")
_OTHER_SYNTAX = re.compile(r"\{\{~?\s*[#/^>$]\s*\w[^{}\n]*\}\}|\$\{[a-z_]\w*\}|\{\{\s*\.\w+\s*\}\}")
_FIELD = re.compile(r"(?<![{$\\])\{[A-Za-z_]\w*\}(?!\})")
_PRINTED = re.compile(r"\{+[-~]?\s*([A-Za-z_]\w*)\s*[-~]?\}")
_INPUT_NAME = re.compile(r"(user_?)?(input|question|query|message|prompt|request|utterance)")


def render_for(templates: Sequence[Template], *, is_formatted: bool = False) -> Render:
    """`is_formatted` if the code is seen to call `.format()` on it."""
    path = templates[0].path or ""
    text = _CODE_SPAN.sub("", "\n".join(template.text for template in templates))
    if is_formatted:
        return Render(syntax="format")
    if path.endswith((".j2", ".jinja", ".jinja2")) or _JINJA.search(text):
        return Render(syntax="jinja")
    if tag := _OTHER_SYNTAX.search(text):
        raise Refusal(
            f"{path} holds {tag[0]}, which only your own code can fill in. Use `build` or `app`: "
            "docs/recipes.md shows both."
        )
    if field := _FIELD.search(text):
        with suppress(Refusal):
            if variables_of(templates, Render(syntax="format")):
                return Render(syntax="format")
        raise Refusal(
            f"{path} holds {field[0]}, but is no format string, so only your own code can fill "
            "that in. Use `build` or `app`. If it is meant as text, put it in backticks."
        )
    return Render()


def variables_of(templates: Iterable[Template], render: Render) -> list[str]:
    return sorted({name for template in templates for name in placeholders(template, render)})


def input_among(names: Sequence[str], user_text: str, whole_text: str) -> str | None:
    """The one that is named like a message, or else the only one in the user's turn."""
    in_turn = [name for name in names if name in _PRINTED.findall(user_text)]
    printed = in_turn or [name for name in names if name in _PRINTED.findall(whole_text)]
    named = [name for name in printed if _INPUT_NAME.fullmatch(snake_case(name))]
    if "input" in named:
        return "input"
    return next((each[0] for each in (named, in_turn) if len(each) == 1), None)

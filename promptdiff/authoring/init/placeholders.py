"""Works out a prompt's placeholder syntax, and which variable takes the user's message."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from promptdiff.errors import Refusal
from promptdiff.suite.arm.chat.parameters import snake_case
from promptdiff.suite.format.keys import Render
from promptdiff.suite.templates.filling import placeholders
from promptdiff.suite.templates.template import Template

_CODE_SPAN = re.compile(
    r"```\w*\s*(\{\{[^{}\n]*\}\}|\{\w+\})\s*```"  # a fence around a placeholder alone is no code
    r"|```.*?```|`[^`\n]*`|\\[a-z]{2,}\{\w*\}",  # the last is LaTeX
    re.DOTALL,
)
_JINJA = re.compile(r"\{%[-+]?\s*[a-z]+\b.*?%\}|(?<!\$)\{\{-?\s*[a-z_][\w.]*\s*[|(\[]")
_OTHER_SYNTAX = re.compile(
    r"\{\{~?\s*[#/^>$]\s*\w[^{}\n]*\}\}|\{\{\{\s*\w+\s*\}\}\}|\{\{\s*\.\w+\s*\}\}"
    r"|\$\{[a-z_]\w*\}|(?<![\w$\"])\$[a-z_]{3,}\b(?!\$)"  # string.Template
    r"|%\(\w+\)[sdr]|(?<![\w%])%s\b|(?<![\w{}\])])\{0\}"
)
_FIELD = re.compile(r"(?<![{$\\])\{[A-Za-z_]\w*\}(?!\})")
_PRINTED = re.compile(r"\{+[-~]?\s*([A-Za-z_]\w*)\s*(?:\||[-~]?\})")
_CONDITION = re.compile(r"\{%[-+]?\s*(el)?if\b.*?%\}")
_INPUT_NAME = re.compile(r"(user_?)?(input|question|query|message|prompt|request|utterance)")
_OWN_CODE = (
    "only your own code can fill that in. Use `build` or `app`. If it is sent as it stands, write "
    "the suite by hand, with no `render`. docs/recipes.md shows each."
)


def render_for(templates: Sequence[Template], *, is_formatted: bool = False) -> Render:
    """`is_formatted` if the code is seen to call `.format()` on it."""
    path = templates[0].path or ""
    text = "\n".join(_CODE_SPAN.sub(r"\1", template.text) for template in templates)
    if is_formatted:
        return Render(syntax="format")
    if path.endswith((".j2", ".jinja", ".jinja2")):
        return Render(syntax="jinja")
    if tag := _JINJA.search(text):
        with suppress(Refusal):
            variables_of(templates, Render(syntax="jinja"))
            return Render(syntax="jinja")
        raise Refusal(f"{path} holds {tag[0]}, but is not valid Jinja, so {_OWN_CODE}")
    if tag := _OTHER_SYNTAX.search(text):
        raise Refusal(f"{path} holds {tag[0]}, and {_OWN_CODE}")
    if field := _FIELD.search(text):
        with suppress(Refusal):
            if variables_of(templates, Render(syntax="format")):
                return Render(syntax="format")
        raise Refusal(f"{path} holds {field[0]}, but is no format string, so {_OWN_CODE}")
    return Render()


def variables_of(templates: Iterable[Template], render: Render) -> list[str]:
    return sorted({name for template in templates for name in placeholders(template, render)})


def printed_among(names: Sequence[str], text: str) -> list[str]:
    """Not those that only decide a condition."""
    used = _CONDITION.sub("", text)
    return [name for name in names if re.search(rf"\{{[^{{}}]*\b{re.escape(name)}\b", used)]


def input_among(names: Sequence[str], user_text: str, whole_text: str) -> str | None:
    """The one that is named like a message, or else the only one in the user's turn."""
    in_turn = [name for name in names if name in _PRINTED.findall(user_text)]
    printed = in_turn or [name for name in names if name in _PRINTED.findall(whole_text)]
    named = [name for name in printed if _INPUT_NAME.fullmatch(snake_case(name))]
    if "input" in named:
        return "input"
    alone = in_turn if len(printed_among(names, user_text)) == 1 else []
    return next((each[0] for each in (named, alone) if len(each) == 1), None)

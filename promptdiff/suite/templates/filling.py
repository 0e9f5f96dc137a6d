"""Fills in placeholders, in the default syntax, Python's format syntax or Jinja."""

import re
from collections.abc import Mapping
from string import Formatter
from typing import Any

from promptdiff.errors import Refusal
from promptdiff.files.expansion import Allowance, TooLarge
from promptdiff.suite.format.keys import Render
from promptdiff.suite.templates.sizes import numbers_in
from promptdiff.suite.templates.template import Template, Variables

_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]*"
_PLACEHOLDER = re.compile(rf"\{{\{{\s*({_NAME})\s*\}}\}}")
_EITHER_PLACEHOLDER = re.compile(rf"{_PLACEHOLDER.pattern}|\{{([A-Za-z_]\w*)\}}")
# A column's heading may hold spaces and any letters, which a plain placeholder may not.
_COLUMN_PLACEHOLDER = re.compile(r"\{\{\s*([^{}\s](?:[^{}\n]{0,200}[^{}\s])?)\s*\}\}")
_CONTROL_TAG = re.compile(r"\{%[-+]?\s*[a-z]+\b[^\n]{0,200}?%\}|\{\{~?\s*[#/^>]\s*\w[^{}\n]*\}\}")


def placeholders(template: Template, render: Render) -> set[str]:
    if template.format == "dotprompt":
        from promptdiff.suite.templates.handlebars import handlebars_variables

        return set(handlebars_variables(template).every)
    if template.format == "prompty" or render.syntax == "jinja":
        from promptdiff.suite.templates.jinja import jinja_variables

        return set(jinja_variables(template))
    if render.syntax == "format":
        return _format_fields(template)
    return set(_PLACEHOLDER.findall(template.text))


def fill(template: Template, render: Render, variables: Variables, *, strict: bool) -> str:
    """Substituted text is never scanned again. Unless `strict`, unbound braces pass through."""
    text = _filled(template, render, variables, strict=strict)
    return text.strip() if render.strip else text


def _filled(template: Template, render: Render, variables: Variables, *, strict: bool) -> str:
    if render.syntax == "jinja":
        from promptdiff.suite.templates.jinja import fill_jinja

        return fill_jinja(template, render, variables)
    if render.syntax == "format":
        return _fill_format(template, variables)
    if strict and template.path and (tag := _CONTROL_TAG.search(template.text)):
        raise Refusal(
            f"{template.origin} holds the control tag {tag[0]}, which would reach the model as it "
            "is. Set `render.syntax` to jinja or format, or use `build` for other languages."
        )
    pattern = _COLUMN_PLACEHOLDER if variables.row else _PLACEHOLDER
    return _substitute(template, pattern, variables, strict=strict)


def fill_prompt(prompt: Template, render: Render, variables: Variables, *, strict: bool) -> str:
    """A scenario's prompt is a user's words, whose JSON should not need its braces doubled."""
    if render.syntax == "format":
        return _substitute(prompt, _EITHER_PLACEHOLDER, variables, strict=True)
    return _filled(prompt, render, variables, strict=strict)


def fill_cells(data: Any, row: Mapping[str, Any]) -> Any:
    """Puts a row's cells into every string of the data."""
    if row and isinstance(data, dict):
        return {key: fill_cells(item, row) for key, item in data.items()}
    if row and isinstance(data, list):
        return [fill_cells(item, row) for item in data]
    if row and isinstance(data, str):
        return fill(Template(data, "", None), Render(), Variables({}, row), strict=False)
    return data


def _substitute(
    template: Template, pattern: re.Pattern[str], variables: Variables, *, strict: bool
) -> str:
    missing: list[str] = []
    allowance = Allowance()

    def replacement(found: re.Match[str]) -> str:
        name = found[found.lastindex or 0]
        if (text := variables.text(name)) is not None:
            allowance.spend(characters=len(text))
            return text
        if re.fullmatch(_NAME, name):
            missing.append(name)
        return found[0]

    try:
        filled = pattern.sub(replacement, template.text)
    except TooLarge as limit:
        raise Refusal(f"{template.origin} expands past {limit}.") from None
    if missing and (strict or any(name.split(".")[0].lower() in variables.row for name in missing)):
        raise variables.unbound(missing, template.origin)
    return filled


def _format_fields(template: Template) -> set[str]:
    advice = "Double the braces that are meant as text."
    try:
        fields = _fields_in(template.text)
    except ValueError as error:
        raise Refusal(f"{template.origin} is not a format string: {error}. {advice}") from None
    for name in fields:
        if not re.fullmatch(r"[^\W\d][\w -]*(\.[^\W_]\w*|\[[^\]]+\])*", name):
            raise Refusal(f"{template.origin}: {{{name}}} is not a placeholder. {advice}")
    return {re.split(r"[.\[]", name)[0] for name in fields}


def _fields_in(text: str) -> list[str]:
    """A specifier may hold fields of its own, as in `{name:{width}}`."""
    fields = [(name, spec) for _, name, spec, _ in Formatter().parse(text) if name is not None]
    inner = [name for _, spec in fields for _, name, _, _ in Formatter().parse(spec or "") if name]
    return [name for name, _ in fields] + inner


class _DataFormatter(Formatter):
    """Reads `{user.name}` as a key, so that no attribute of a Python object is ever reached."""

    def __init__(self) -> None:
        self._allowance = Allowance()

    def format_field(self, value: Any, format_spec: str) -> str:
        self._allowance.expect(numbers_in(format_spec))
        text = format(value, format_spec)
        self._allowance.spend(characters=len(text))
        return text

    def get_field(self, field_name: str, args: Any, kwargs: Any) -> tuple[Any, str]:
        name, *steps = re.findall(r"[^.\[\]]+", field_name)
        value = kwargs[name]
        for step in steps:
            value = value[int(step) if isinstance(value, list) else step]
        return value, name


def _fill_format(template: Template, variables: Variables) -> str:
    names = _format_fields(template)
    if missing := [name for name in names if name not in variables]:
        raise variables.unbound(missing, template.origin)
    try:
        return _DataFormatter().vformat(template.text, (), {n: variables[n] for n in names})
    except TooLarge as limit:
        raise Refusal(f"{template.origin} expands past {limit}. Check its widths.") from None
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise Refusal(f"{template.origin} cannot be formatted: {error!r}.") from None

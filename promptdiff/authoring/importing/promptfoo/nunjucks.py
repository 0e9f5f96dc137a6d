"""Nunjucks templates, which promptfoo has in prompts, variables and assertions."""

import re
from typing import Any

from promptdiff.authoring.importing.draft import Keys, NotCarried
from promptdiff.errors import Refusal
from promptdiff.suite.format.keys import Render
from promptdiff.suite.templates.filling import fill, placeholders
from promptdiff.suite.templates.template import Template, Variables

NAME = re.compile(r"\{\{\s*([A-Za-z_]\w*)\s*\}\}")
_TAG = re.compile(r"\{[{%#]")
_JINJA = Render(syntax="jinja")
_READS_ENVIRONMENT = re.compile(r"\{[{%][^}]*(?<![\w.'\"])env\s*[.\[]")


class MadeByCode(str):
    """A variable whose value is known only when the suite's `build` runs."""

    __slots__ = ()


def refuse_environment(text: str) -> None:
    if _READS_ENVIRONMENT.search(text):
        raise NotCarried("it reads the environment, which a suite does not")


def needs_jinja(text: str) -> bool:
    return bool(_TAG.search(NAME.sub("", text)))


def names_in(text: str) -> set[str]:
    refuse_environment(text)
    try:
        jinja = needs_jinja(text)
        return placeholders(_template(text), _JINJA) if jinja else set(NAME.findall(text))
    except Refusal as refusal:
        raise NotCarried(str(refusal).removesuffix(".")) from None


def as_printed(value: Any) -> str:
    """As JavaScript turns a value into text."""
    if isinstance(value, list):
        return ",".join(map(as_printed, value))
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else "[object Object]" if isinstance(value, dict) else str(value)


def rendered(text: str, variables: Keys) -> str:
    """An unset variable is empty."""
    names = names_in(text)
    for name in sorted(names):
        if name == "_conversation" or isinstance(variables.get(name), MadeByCode):
            raise NotCarried(f"it reads {name}, which only the prompt is given")
    if not needs_jinja(text):
        return NAME.sub(lambda found: as_printed(variables.get(found[1])), text)
    bound = Variables(dict.fromkeys(names, "") | variables)
    try:
        return fill(_template(text), _JINJA, bound, strict=True)
    except Refusal as refusal:
        raise NotCarried(str(refusal).removesuffix(".")) from None


def _template(text: str) -> Template:
    return Template(text, "its template", None)

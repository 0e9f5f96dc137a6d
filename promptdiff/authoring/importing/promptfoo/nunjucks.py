"""Nunjucks templates, which promptfoo has in prompts, variables and assertions."""

import re
from functools import lru_cache
from typing import Any

from jinja2 import nodes

from promptdiff.authoring.importing.draft import Keys, NotCarried
from promptdiff.errors import Refusal
from promptdiff.suite.format.keys import Render
from promptdiff.suite.templates.filling import fill, placeholders
from promptdiff.suite.templates.jinja import parse
from promptdiff.suite.templates.template import Template, Variables

NAME = re.compile(r"\{\{\s*([A-Za-z_]\w*)\s*\}\}")
_TAG = re.compile(r"\{[{%#]")
_JINJA = Render(syntax="jinja")
_READS_ENVIRONMENT = re.compile(r"\{[{%][^{}]*(?<![\w.'\"])env\s*[.\[]")
_PRINTED = re.compile(r"\{\{-?\s*([A-Za-z_]\w*)")
_IN_TAG = re.compile(r"\{[{%]((?:(?![{][{%]|[%}]\}).)*)", re.DOTALL)
# What Jinja and Nunjucks agree on. They differ on `set` in a loop, `/`, `default` and much else.
_SHARED = (
    *(nodes.Output, nodes.TemplateData, nodes.Name, nodes.Const, nodes.Getitem, nodes.List),
    *(nodes.For, nodes.If, nodes.CondExpr, nodes.Compare, nodes.Not, nodes.And, nodes.Or),
    *(nodes.Add, nodes.Sub, nodes.Concat),
)
_SHARED_FILTERS = (
    *("capitalize", "dump", "first", "join", "last", "length", "load", "lower", "replace"),
    *("safe", "trim", "upper"),
)


class MadeByCode(str):
    """A variable whose value is known only when the suite's `build` runs."""

    __slots__ = ()


def refuse_environment(text: str) -> None:
    if _READS_ENVIRONMENT.search(text):
        raise NotCarried("it reads the environment, which a suite does not")


@lru_cache(maxsize=256)
def needs_jinja(text: str) -> bool:
    return bool(_TAG.search(NAME.sub("", text)))


def names_in(text: str) -> set[str]:
    refuse_environment(text)
    try:
        jinja = needs_jinja(text)
        return placeholders(_template(text), _JINJA) if jinja else set(NAME.findall(text))
    except Refusal as refusal:
        raise NotCarried(str(refusal).removesuffix(".")) from None


def printed_names(text: str) -> set[str]:
    """The first name in each `{{ }}`, also of a text that is no valid Jinja."""
    return set(_PRINTED.findall(text))


@lru_cache(maxsize=256)
def words_in_tags(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", " ".join(_IN_TAG.findall(text))))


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
    has_condition = bool(words_in_tags(text) & {"if", "and", "or"})
    if not _is_shared(text) or any(_differs(variables.get(n), has_condition) for n in names):
        raise NotCarried("its template needs Nunjucks, which runs only for a prompt")
    bound = Variables(dict.fromkeys(names, "") | variables)
    try:
        return fill(_template(text), _JINJA, bound, strict=True)
    except Refusal as refusal:
        raise NotCarried(str(refusal).removesuffix(".")) from None


@lru_cache(maxsize=256)
def _is_shared(text: str) -> bool:
    def is_shared(node: nodes.Node) -> bool:
        match node:
            case nodes.Filter():
                return node.name in _SHARED_FILTERS
            case nodes.Getattr():  # Jinja prefers a mapping's method `items` to its key
                return not hasattr(dict, node.attr)
            case nodes.Operand(op="eq" | "ne", expr=nodes.Const(value=value)):
                return isinstance(value, str)  # in JavaScript, "1" == 1
        return isinstance(node, (*_SHARED, nodes.Operand))

    return all(map(is_shared, parse(_template(text)).find_all(nodes.Node)))


def _differs(value: Any, has_condition: bool) -> bool:
    """In JavaScript an empty list and "false" are true, and `true` and `null` print otherwise."""
    if not isinstance(value, dict | list):
        return has_condition and isinstance(value, str) and value.lower() == "false"
    items = value.values() if isinstance(value, dict) else value
    return (has_condition and not value) or any(
        isinstance(each, bool | None) or _differs(each, has_condition) for each in items
    )


@lru_cache(maxsize=256)
def _template(text: str) -> Template:
    """Jinja's caches know a template by its identity."""
    return Template(text, "its template", None)

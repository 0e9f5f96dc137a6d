"""Jinja, sandboxed, with every include known before anything is rendered."""

from collections.abc import Iterator
from functools import lru_cache

import jinja2
from jinja2 import meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from promptdiff.errors import Refusal
from promptdiff.suite.format.keys import Render
from promptdiff.suite.templates.template import Template, Unbound, Variables

_EXTENSIONS = ("jinja2.ext.loopcontrols",)
_PARSER = ImmutableSandboxedEnvironment(extensions=_EXTENSIONS)


class _False(str):
    """A spreadsheet's FALSE, which prints as it was typed and is false in a condition."""

    __slots__ = ()

    def __bool__(self) -> bool:
        return False


def included_names(text: str, origin: str) -> Iterator[str]:
    for name in meta.find_referenced_templates(_parse(text, origin)):
        if name is None:
            raise Refusal(
                f"{origin} computes the name of a file to include, so its inputs cannot be known. "
                "Write the name out, or use `build`."
            )
        yield name


@lru_cache(maxsize=256)
def jinja_variables(template: Template) -> frozenset[str]:
    parts = (template, *template.includes.values())
    try:
        trees = [_parse(part.text, part.origin) for part in parts]
        return frozenset().union(*map(meta.find_undeclared_variables, trees))
    except jinja2.TemplateSyntaxError as error:
        raise _not_jinja(template.origin, error) from None


def fill_jinja(template: Template, render: Render, variables: Variables) -> str:
    names = [name for name in jinja_variables(template) if name in variables]
    bound = {name: _with_truth(variables[name]) for name in names}
    try:
        return _compile(template, render.trim_blocks, render.lstrip_blocks).render(bound)
    except jinja2.UndefinedError as error:
        raise Unbound(f"{template.origin}: {error}. Give a value under `render.vars`.") from None
    except jinja2.TemplateNotFound as error:
        raise Refusal(f"{template.origin} includes {error.name}, which does not exist.") from None
    except Exception as error:  # a template's expressions can raise anything
        raise Refusal(f"{template.origin} cannot be rendered: {error}") from None


def _with_truth(value: object) -> object:
    return _False(value) if isinstance(value, str) and value.lower() == "false" else value


@lru_cache(maxsize=256)
def _compile(template: Template, trim_blocks: bool, lstrip_blocks: bool) -> jinja2.Template:
    environment = ImmutableSandboxedEnvironment(
        loader=jinja2.DictLoader({name: part.text for name, part in template.includes.items()}),
        undefined=jinja2.StrictUndefined,
        extensions=_EXTENSIONS,
        trim_blocks=trim_blocks,
        lstrip_blocks=lstrip_blocks,
    )
    del environment.filters["random"]  # no two requests would match, so no sample could be reused
    return environment.from_string(template.text)


def _parse(text: str, origin: str) -> nodes.Template:
    try:
        return _PARSER.parse(text)
    except jinja2.TemplateSyntaxError as error:
        raise _not_jinja(origin, error) from None


def _not_jinja(origin: str, error: jinja2.TemplateSyntaxError) -> Refusal:
    return Refusal(f"{origin} is not valid Jinja: line {error.lineno}: {error.message}")

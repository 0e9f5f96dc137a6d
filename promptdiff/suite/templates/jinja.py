"""Jinja, sandboxed, with every include known before anything is rendered."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import jinja2
from jinja2 import meta, nodes
from jinja2.utils import missing

from promptdiff.errors import Refusal
from promptdiff.files.expansion import TooLarge
from promptdiff.suite.format.keys import Render
from promptdiff.suite.templates.sandbox import Sandbox, allowance
from promptdiff.suite.templates.template import Template, Unbound, Variables

_PARSER = Sandbox()


class _False(str):
    """A spreadsheet's FALSE, which prints as it was typed and is false in a condition."""

    __slots__ = ()

    def __bool__(self) -> bool:
        return False


class _Optional(jinja2.Undefined):
    """As in Prompty, false in a condition and empty in a loop. A variable may not be printed."""

    __slots__ = ()

    def __str__(self) -> str:
        return self._fail_with_undefined_error() if self._undefined_obj is missing else ""


def included_names(template: Template) -> Iterator[str]:
    for name in meta.find_referenced_templates(parse(template)):
        if name is None:
            raise Refusal(
                f"{template.origin} computes the name of a file to include, so its inputs cannot "
                "be known. Write the name out, or use `build`."
            )
        yield name


@lru_cache(maxsize=256)
def jinja_variables(template: Template) -> frozenset[str]:
    parts = (template, *template.includes.values())
    with _as_jinja(template.origin):
        return frozenset().union(*(meta.find_undeclared_variables(parse(each)) for each in parts))


def fill_jinja(template: Template, render: Render, variables: Variables) -> str:
    return run(_compile(template, render.trim_blocks, render.lstrip_blocks), template, variables)


def run(compiled: jinja2.Template, template: Template, variables: Variables) -> str:
    names = [name for name in jinja_variables(template) if name in variables]
    bound = {name: _with_truth(variables[name]) for name in names}
    try:
        with allowance():
            return compiled.render(bound)
    except TooLarge as limit:
        raise Refusal(f"{template.origin} expands past {limit}. Check its loops.") from None
    except RecursionError:
        raise Refusal(f"{template.origin} calls or includes itself without end.") from None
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
    sandbox = new_sandbox(template, Render(trim_blocks=trim_blocks, lstrip_blocks=lstrip_blocks))
    return compile_parts(sandbox, template, lambda name, part: parse(part, sandbox))


def new_sandbox(template: Template, render: Render) -> Sandbox:
    if template.format == "prompty":
        return Sandbox(undefined=_Optional, keep_trailing_newline=True)
    return Sandbox(
        undefined=jinja2.StrictUndefined,
        trim_blocks=render.trim_blocks,
        lstrip_blocks=render.lstrip_blocks,
    )


def compile_parts(
    sandbox: Sandbox,
    template: Template,
    tree_of: Callable[[str | None, Template], nodes.Template],
) -> jinja2.Template:
    """`tree_of` is given the template, with no name, and then each of its includes."""
    compiled = {}
    parts: list[tuple[str | None, Template]] = [(None, template), *template.includes.items()]
    for name, part in parts:
        with _as_jinja(part.origin):
            compiled[name] = sandbox.from_tree(tree_of(name, part), name)
    sandbox.loader = _Loader(compiled)
    return compiled[None]


class _Loader(jinja2.BaseLoader):
    def __init__(self, compiled: Mapping[str | None, jinja2.Template]) -> None:
        self._compiled = compiled

    def load(self, environment: Any, name: str, globals: Any = None) -> jinja2.Template:
        if name not in self._compiled:
            raise jinja2.TemplateNotFound(name)
        return self._compiled[name]


def parse(template: Template, sandbox: Sandbox = _PARSER) -> nodes.Template:
    with _as_jinja(template.origin):
        return sandbox.parse(template.text)


@contextmanager
def _as_jinja(origin: str) -> Iterator[None]:
    try:
        yield
    except jinja2.TemplateSyntaxError as error:
        raise Refusal(
            f"{origin} is not valid Jinja: line {error.lineno}: {error.message}"
        ) from None
    except (RecursionError, SyntaxError, ValueError, MemoryError) as error:
        raise Refusal(f"{origin} cannot be compiled: {error}.") from None

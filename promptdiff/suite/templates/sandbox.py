"""Jinja's sandbox, with a bound on the time and memory that one rendering may take."""

import json
from collections.abc import Callable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from types import GeneratorType
from typing import Any

from jinja2 import Template, nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from promptdiff.files.expansion import Allowance
from promptdiff.suite.templates.sizes import size_of_power, size_of_product, size_of_result

_STEPS_PER_CALL = 20  # a call takes about that much longer than a turn of a loop
_allowance: ContextVar[Allowance] = ContextVar("allowance")


@contextmanager
def allowance() -> Iterator[None]:
    """For one rendering. Outside it filters fail, so Jinja computes none while it compiles."""
    token = _allowance.set(Allowance())
    try:
        yield
    finally:
        _allowance.reset(token)


def filtered(node: nodes.Node, name: str, *arguments: nodes.Expr) -> nodes.Filter:
    return nodes.Filter(node, name, list(arguments), [], None, None, lineno=node.lineno)


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(("+", "*", "**", "%"))

    def __init__(self, **options: Any) -> None:
        super().__init__(extensions=["jinja2.ext.loopcontrols"], optimized=False, **options)
        # With these no two requests would match, so no sample could be reused.
        del self.filters["random"], self.globals["lipsum"]
        self.filters |= {"load": json.loads, "dump": _dump}  # promptfoo's prompts have these
        self.filters = {name: _bounded(name, each) for name, each in self.filters.items()}
        self.filters |= {"<value>": _counted, "<loop>": _counted_loop}

    def from_tree(self, tree: nodes.Template, name: str | None = None) -> Template:
        """The only way to compile that counts loops and output."""
        code = self.compile(_Counter().visit(tree).set_environment(self), name)
        return self.template_class.from_code(self, code, self.make_globals(None))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        left_over = _allowance.get()
        if operator == "**":
            left_over.expect(size_of_power(left, right))
        elif operator == "%" and isinstance(left, str):
            left_over.expect(size_of_result("%", left, [right]))
        elif operator == "*":
            left_over.expect(size_of_product(left, right))
            for value, times in ((left, right), (right, left)):
                if isinstance(times, int):
                    left_over.spend_on(value, max(times, 0))
            return left * right
        return _counted(super().call_binop(context, operator, left, right))

    def call(self, context: Context, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        method = getattr(function, "__wrapped__", function)
        if isinstance(owner := getattr(method, "__self__", None), str | bytes | int):
            name, operands = method.__name__, [*arguments, *keywords.values()]
            if name == "join" and arguments:
                arguments = (list(arguments[0]), *arguments[1:])
                owner, operands = arguments[0], [owner]
            _allowance.get().expect(size_of_result(name, owner, operands))
        _allowance.get().spend(steps=_STEPS_PER_CALL)
        return _counted(super().call(context, function, *arguments, **keywords))


def _counted(value: Any) -> Any:
    if isinstance(value, GeneratorType):
        return (_counted([item])[0] for item in value)
    _allowance.get().spend_on(value)
    return value


def _counted_loop(items: Any) -> Any:
    _allowance.get().spend(steps=len(items) if isinstance(items, Sized) else 0)
    return items


def _dump(value: Any) -> str:
    """As JavaScript's JSON.stringify."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _bounded(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    first = int(hasattr(function, "jinja_pass_arg"))  # Jinja passes its own state before the value
    name = "%" if name == "format" else name  # which is what that filter does

    @wraps(function)
    def bounded(*arguments: Any, **keywords: Any) -> Any:
        subject, *rest = arguments[first:]
        if name == "join":
            subject = list(subject)
        _allowance.get().expect(size_of_result(name, subject, [*rest, *keywords.values()]))
        return _counted(function(*arguments[:first], subject, *rest, **keywords))

    return bounded


class _Counter(NodeTransformer):
    """Counts what the sandbox has no hook for: output, loops, includes, `~` and literals."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        super().generic_visit(node)
        match node:
            case nodes.Output() | nodes.Concat():
                node.nodes = [filtered(child, "<value>") for child in node.nodes]
            case nodes.For():
                node.iter = filtered(node.iter, "<loop>")
                node.test = node.test and filtered(node.test, "<value>")
                node.body.insert(0, _tick(node))
            case nodes.Template():
                node.body.insert(0, _tick(node))
            case nodes.List() | nodes.Dict() | nodes.Tuple(ctx="load"):
                return filtered(node, "<value>")
        return node


def _tick(node: nodes.Node) -> nodes.ExprStmt:
    """Checks the clock, even where nothing is printed or called."""
    return nodes.ExprStmt(
        filtered(nodes.Const("", lineno=node.lineno), "<value>"), lineno=node.lineno
    )

"""The values that a module's names can have, and the expressions that are constant."""

import ast
import inspect
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from promptdiff.files.expansion import Allowance

_TIDIERS: dict[str, Callable[[str], str]] = {
    "textwrap.dedent": textwrap.dedent,
    "inspect.cleandoc": inspect.cleandoc,
}
_METHODS = ("strip", "lstrip", "rstrip", "join")


class Computed(Exception):
    """A value that only running the file would give, because of this line."""

    def __init__(self, line: int) -> None:
        self.line = line


@dataclass(eq=False)
class Namespace:
    """The module, or a class."""

    names: dict[str, Any] = field(default_factory=dict)


@dataclass(eq=False)
class Function:
    node: ast.stmt
    owner: Namespace


@dataclass
class Imported:
    name: str  # dotted
    line: int


def evaluate(node: ast.expr, look_up: Callable[[ast.Name], Any], allowance: Allowance) -> Any:
    """Raises Computed unless the expression is constant. It changes no value."""

    def value_of(node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=str() | int() | float() | None):
                return node.value
            case ast.Name():
                if isinstance(value := look_up(node), Namespace | Function | Imported):
                    raise Computed(node.lineno)
                allowance.spend_on(value)
                return value
            case ast.List(items):
                return [value_of(item) for item in items]
            case ast.Tuple(items):
                return tuple(value_of(item) for item in items)
            case ast.Dict(keys, items) if all(keys):
                pairs = zip(filter(None, keys), items, strict=True)
                return {value_of(key): value_of(item) for key, item in pairs}
            case ast.UnaryOp(ast.USub(), operand):
                return -value_of(operand)
            case ast.BinOp(left, ast.Add(), right):
                return value_of(left) + value_of(right)
            case ast.JoinedStr(parts):
                return "".join(value_of(part) for part in parts)
            case ast.FormattedValue(inner, -1, None):
                if isinstance(part := value_of(inner), str | int | float):
                    return str(part)
            case ast.Call(ast.Attribute(owner, method), arguments, []) if method in _METHODS:
                operands = [value_of(operand) for operand in (owner, *arguments)]
                if method == "join":
                    allowance.spend(characters=len(operands[0]) * len(operands[-1]))
                return getattr(str, method)(*operands)
            case ast.Call(function, [text], []) if tidy := _TIDIERS.get(imported(function)):
                if isinstance(untidy := value_of(text), str):
                    return tidy(untidy)
        raise Computed(node.lineno)

    def imported(node: ast.expr) -> str:
        if isinstance(node, ast.Attribute):
            return f"{imported(node.value)}.{node.attr}"
        value = look_up(node) if isinstance(node, ast.Name) else None
        return value.name if isinstance(value, Imported) else ""

    try:
        return value_of(node)
    except (TypeError, ValueError, OverflowError):
        raise Computed(node.lineno) from None

"""Reads a constant out of Python source, which is parsed and never executed."""

import ast
import inspect
import textwrap
import warnings
from collections.abc import Callable, Iterator
from types import MappingProxyType
from typing import Any

from promptdiff import limits
from promptdiff.errors import Refusal, did_you_mean
from promptdiff.files.documents import Step

_TIDIERS: dict[str, Callable[[str], str]] = {
    "dedent": textwrap.dedent,
    "cleandoc": inspect.cleandoc,
}
_METHODS = ("strip", "lstrip", "rstrip", "join")
_MUTATORS = {*dir(list), *dir(dict)} - {*dir(tuple), *dir(MappingProxyType)}
_OWN_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)


class _Computed(Exception):
    """A value that only running the file would give."""

    def __init__(self, node: ast.stmt | ast.expr) -> None:
        self.line = node.lineno


class _Class(dict[str, Any]):
    pass


def read_constant(data: bytes, path: str, steps: list[Step]) -> tuple[Any, list[Step]]:
    """The constant that the first steps name, and the steps that lead on into its value."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(data, path)
            value: Any = _run(module.body, {})
    except SyntaxError as error:
        raise Refusal(f"{path} is not valid Python: line {error.lineno}: {error.msg}.") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise Refusal(f"{path} cannot be parsed as Python: {error}.") from None
    for node in ast.walk(module):
        if isinstance(node, ast.Global):
            value.update(dict.fromkeys(node.names, _Computed(node)))
    name = ""
    while steps and isinstance(value, _Class):
        name, steps = str(steps[0]), steps[1:]
        if name not in value:
            hint = did_you_mean(name, value)
            raise Refusal(f'{path}#{name} matches nothing: no constant is named "{name}".{hint}')
        value = value[name]
    if isinstance(value, _Computed):
        raise Refusal(
            f"{path}, line {value.line}: {name} is computed when the file runs, so it cannot be "
            "read as a constant. Use `build` for it."
        )
    if isinstance(value, _Class):
        raise Refusal(f"{path}#{name} is a class. Name one of its constants.")
    return value, steps


def _run(statements: list[ast.stmt], outer: dict[str, Any]) -> _Class:
    names = _Class()
    for statement in statements:
        match statement:
            case ast.ClassDef():
                names[statement.name] = _run(statement.body, outer | names)
            case ast.Assign(targets, value) if all(isinstance(t, ast.Name) for t in targets):
                found = _attempt(value, outer | names)
                names.update((ast.unparse(target), found) for target in targets)
            case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
                names[name] = _attempt(value, outer | names)
            case ast.AugAssign(target=ast.Name(id=name) as target):
                total = ast.BinOp(target, statement.op, statement.value)
                names[name] = _attempt(ast.copy_location(total, statement), outer | names)
            case _:
                names.update(dict.fromkeys(_changed_names(statement), _Computed(statement)))
    return names


def _changed_names(node: ast.AST) -> Iterator[str]:
    """Names that a branch, a loop, an import, an assignment into them or a method may change."""
    match node:
        case ast.alias():
            yield node.asname or node.name
        case ast.Name(ctx=ctx) | ast.Subscript(ctx=ctx) | ast.Attribute(ctx=ctx):
            if not isinstance(ctx, ast.Load):
                yield from _root(node)
        case ast.Call(ast.Attribute(owner, method)) if method in _MUTATORS:
            yield from _root(owner)
    if not isinstance(node, _OWN_SCOPES):
        for child in ast.iter_child_nodes(node):
            yield from _changed_names(child)


def _root(node: ast.expr) -> Iterator[str]:
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    if isinstance(node, ast.Name):
        yield node.id


def _attempt(node: ast.expr, names: dict[str, Any]) -> Any:
    try:
        return _evaluate(node, names)
    except _Computed as computed:
        return computed
    except TypeError:
        return _Computed(node)


def _evaluate(node: ast.expr, names: dict[str, Any]) -> Any:
    match node:
        case ast.Constant(value=str() | int() | float() | None):
            return node.value
        case ast.Name(id=name) if name in names and not isinstance(names[name], _Computed | _Class):
            return names[name]
        case ast.List() | ast.Tuple():
            return [_evaluate(item, names) for item in node.elts]
        case ast.Dict() if all(node.keys):
            pairs = zip(filter(None, node.keys), node.values, strict=True)
            return {str(_evaluate(key, names)): _evaluate(item, names) for key, item in pairs}
        case ast.UnaryOp(op=ast.USub()):
            return -_evaluate(node.operand, names)
        case ast.BinOp(op=ast.Add()):
            total = _evaluate(node.left, names) + _evaluate(node.right, names)
            if not isinstance(total, str | list) or len(total) <= limits.FILE_BYTES:
                return total
        case ast.JoinedStr():
            return "".join(_evaluate(part, names) for part in node.values)
        case ast.FormattedValue(conversion=-1, format_spec=None):
            if isinstance(part := _evaluate(node.value, names), str | int | float):
                return str(part)
        case ast.Call(ast.Name(id=name) | ast.Attribute(attr=name), [text], []) if name in _TIDIERS:
            if isinstance(untidy := _evaluate(text, names), str):
                return _TIDIERS[name](untidy)
        case ast.Call(ast.Attribute(owner, method), arguments, []) if method in _METHODS:
            operands = [_evaluate(operand, names) for operand in (owner, *arguments)]
            return getattr(str, method)(*operands)
    raise _Computed(node)

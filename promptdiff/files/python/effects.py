"""What a piece of Python could change if it ran, judged from its syntax alone."""

import ast
from collections.abc import Iterable, Iterator
from types import MappingProxyType
from typing import NamedTuple

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)

# How far into a value a change can reach: the value itself, only what it holds, or nothing.
ITSELF, ITEMS, NOTHING = 0, 1, 1000

_MUTATORS = {*dir(list), *dir(dict)} - {*dir(tuple), *dir(MappingProxyType)} | {"__init__"}
_READERS = ("len", "print", "str", "repr", "bool", "isinstance")
_READING_METHODS = ("format", "join", "dumps", "deepcopy")
_COPIERS = ("list", "tuple", "set", "dict", "sorted", "reversed", "enumerate", "zip")
_NAMESPACES = ("__globals__", "f_globals", "f_locals")


class Use(NamedTuple):
    name: str
    depth: int  # the lists and dicts this many levels into its value, or deeper, may be changed
    line: int


def uses(node: ast.AST, redefined: set[str], depth: int = ITSELF) -> Iterator[Use]:
    """Every name that the code reads. `redefined` names are not the built-ins that they seem."""
    if isinstance(node, ast.Name):
        if isinstance(node.ctx, ast.Load):
            yield Use(node.id, depth, node.lineno)
        return
    if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        yield Use(node.target.id, ITSELF, node.lineno)
    if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Attribute):
        yield from uses(node.target.value, redefined)
    depths = _depths(node, redefined, depth)
    for child in ast.iter_child_nodes(node):
        yield from uses(child, redefined, depths.get(child, ITSELF))


def _depths(node: ast.AST, redefined: set[str], depth: int) -> dict[ast.AST | None, int]:
    """The children whose own value this node cannot change or hand on."""
    match node:
        case ast.Subscript(value, index, ast.Load()):
            return {value: ITEMS if isinstance(index, ast.Slice) else depth + 1}
        case ast.Attribute(value, name, ast.Load()):
            if name in _MUTATORS or name.startswith("__"):
                return {}
            return {value: ITEMS if hasattr(dict, name) else depth + 1}
        case ast.Call(function, arguments, keywords):
            passed = [*arguments, *keywords]
            name = called_name(node)
            is_method = isinstance(function, ast.Attribute)
            known = ITSELF
            if name not in redefined:
                if name in (_READING_METHODS if is_method else _READERS):
                    known = NOTHING
                elif name in _COPIERS and not is_method and not keywords:
                    known = ITEMS
            return {function: ITSELF if is_method else ITEMS} | dict.fromkeys(passed, known)
        case ast.keyword(name, value):
            return {value: depth if name else max(depth, ITEMS)}
        case ast.Starred(value, ast.Load()) | ast.For(iter=value) | ast.comprehension(iter=value):
            return {value: ITEMS}
        case ast.BinOp(left, _, right):
            return {left: ITEMS, right: ITEMS}
        case ast.List(items) | ast.Tuple(items) | ast.Dict(values=items) if depth >= NOTHING:
            return dict.fromkeys(items, NOTHING)
        case ast.FormattedValue() | ast.Compare() | ast.UnaryOp() | ast.Expr():
            return dict.fromkeys(ast.iter_child_nodes(node), NOTHING)
        case ast.If(test) | ast.While(test) | ast.IfExp(test) | ast.Assert(test):
            return {test: NOTHING}
        case ast.arg(annotation=hint) | ast.AnnAssign(annotation=hint):
            return {hint: ITEMS}
    return {}


def called_name(node: ast.AST) -> str:
    """The last name in `f`, `a.f` or a call to either."""
    node = node.func if isinstance(node, ast.Call) else node
    return node.id if isinstance(node, ast.Name) else getattr(node, "attr", "")


def bound_names(node: ast.AST) -> Iterator[str]:
    """The names that the code may bind or delete in its own scope. `*` stands for any."""
    children: Iterable[ast.AST] = ast.iter_child_nodes(node)
    match node:
        case ast.Name(name, ast.Store() | ast.Del()) | ast.arg(name):
            yield name
        case ast.alias(name, alias):
            yield alias or name.partition(".")[0]
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            yield node.name
            children = header_of(node)
        case ast.Lambda():
            children = header_of(node)
        case ast.comprehension():
            children = [node.iter, *node.ifs]
        case (
            ast.ExceptHandler(name=str(name))
            | ast.MatchAs(name=str(name))
            | ast.MatchStar(name=str(name))
            | ast.MatchMapping(rest=str(name))
        ):
            yield name
    for child in children:
        yield from bound_names(child)


def header_of(
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda,
) -> list[ast.expr]:
    """The expressions that run where it is defined."""
    if isinstance(node, ast.ClassDef):
        return [*node.decorator_list, *node.bases, *(each.value for each in node.keywords)]
    defaults = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
    return defaults if isinstance(node, ast.Lambda) else [*node.decorator_list, *defaults]


def plain_changes(node: ast.AST, local: frozenset[str] = frozenset()) -> Iterator[Use]:
    """Where the code itself changes what a global name holds, as `X.append(…)` does."""
    match node:
        case (
            ast.FunctionDef(args=arguments, body=body)
            | ast.AsyncFunctionDef(args=arguments, body=body)
        ):
            local = local.union(*map(bound_names, (arguments, *body)))
        case ast.Subscript(owner, ctx=ast.Store() | ast.Del()):
            yield from _change_of(owner, local)
        case ast.Attribute(owner, name) if name in _MUTATORS:
            yield from _change_of(owner, local)
    for child in ast.iter_child_nodes(node):
        yield from plain_changes(child, local)


def _change_of(owner: ast.expr, local: frozenset[str]) -> Iterator[Use]:
    depth = ITSELF
    while isinstance(owner, ast.Subscript | ast.Attribute):
        owner, depth = owner.value, depth + 1
    if isinstance(owner, ast.Name) and owner.id not in local:
        yield Use(owner.id, depth, owner.lineno)


def reflections(node: ast.AST, in_function: bool = False) -> Iterator[int]:
    """The lines that can bind any name of the module without spelling it."""
    children: Iterable[ast.AST] = ast.iter_child_nodes(node)
    match node:
        case (
            ast.Name("globals" | "exec")
            | ast.Attribute(ast.Name("sys"), "modules")
            | ast.Subscript(ast.Name("modules"), ast.Name("__name__"))
            | ast.Call(ast.Name("eval"), [ast.Constant(), *_])
        ):
            yield node.lineno
        case ast.Attribute(attr=name) if name in _NAMESPACES:
            yield node.lineno
        case ast.Call(ast.Name("eval")) | ast.Call(ast.Name("vars" | "locals"), []):
            if not in_function:
                yield node.lineno
        case ast.Call(ast.Name("exec"), [_, namespace, *_]):
            children = [namespace]
        case ast.Call(args=[ast.Name("__name__"), *_]):
            if called_name(node) in ("import_module", "__import__"):
                yield node.lineno
    for child in children:
        yield from reflections(child, in_function or isinstance(node, FUNCTIONS))

"""Follows a module's statements in order, to find what its names hold once it is imported.

Assignments of constant expressions are carried out. Any other code is taken to do the worst that
its syntax allows: it rebinds the names that it could, changes every list or dict that it gets hold
of, and calls every function that it mentions.
"""

import ast
from collections.abc import Iterable
from typing import Any

from promptdiff.files.expansion import Allowance
from promptdiff.files.python.effects import (
    FUNCTIONS,
    ITEMS,
    ITSELF,
    Use,
    bound_names,
    called_name,
    header_of,
    plain_changes,
    reflections,
    uses,
)
from promptdiff.files.python.values import Computed, Function, Imported, Namespace, evaluate

# These never call what they decorate, and never change a class's constants.
_INERT_DECORATORS = (
    *("staticmethod", "classmethod", "property", "abstractmethod", "cached_property"),
    *("cache", "lru_cache", "dataclass", "unique", "final"),
)
_ATTRIBUTE_SETTERS = ("setattr", "delattr", "__setattr__", "__delattr__")
_RUN_LATER = (*FUNCTIONS, ast.Lambda, ast.GeneratorExp)


class Module:
    def __init__(self, tree: ast.Module, allowance: Allowance) -> None:
        self.globals = Namespace()
        self._allowance = allowance
        self._changed: dict[int, tuple[Any, int]] = {}  # by id: the value, and the line to blame
        self._called: set[Function] = set()
        self._lasting: dict[str, Use] = {}  # by code that can run again at any time
        self._rebound: dict[str, int] = {}  # names under `global`
        self._set_attributes: dict[str, int] = {}
        self._redefined: set[str] = set()
        self._reflection: int | None = None
        self._setattr: int | None = None
        self._scan(tree)
        self._run(tree.body, self.globals)
        # A function that changes a value in so many words counts, whoever calls it.
        for use in plain_changes(tree):
            self._expose(self.globals.names.get(use.name), use.depth, use.line, calls=False)

    def member(self, owner: Namespace, name: str) -> Any:
        """Raises Computed if something may have rebound it."""
        line = self._reflection
        if owner is not self.globals:
            line = line or self._setattr or self._set_attributes.get(name)
        if line:
            raise Computed(line)
        return self.unchanged(owner.names[name])

    def unchanged(self, value: Any) -> Any:
        """Raises Computed if the value may have been changed. What it holds is not looked at."""
        if isinstance(value, Computed):
            raise Computed(value.line)
        if id(value) in self._changed:
            raise Computed(self._changed[id(value)][1])
        return value

    def _scan(self, tree: ast.Module) -> None:
        imported = {
            name
            for node in ast.walk(tree)
            if isinstance(node, ast.alias)
            for name in bound_names(node)
        }
        self._redefined |= imported
        for node in ast.walk(tree):
            match node:
                case ast.Global(names):
                    self._rebound |= dict.fromkeys(names, node.lineno)
                case ast.Attribute(owner, name, ast.Store() | ast.Del()):
                    self._set_attributes[name] = node.lineno
                    self._redefined.add(name)
                    # The owner may be this very module, or one whose function is being replaced.
                    if isinstance(owner, ast.Name) and owner.id in imported:
                        self._rebound |= dict.fromkeys((name, owner.id), node.lineno)
                case (
                    ast.Name(name, ast.Store())
                    | ast.arg(name)
                    | ast.FunctionDef(name)
                    | ast.AsyncFunctionDef(name)
                    | ast.ClassDef(name)
                ):
                    self._redefined.add(name)

    def _run(self, statements: list[ast.stmt], scope: Namespace) -> None:
        for statement in statements:
            try:
                self._carry_out(statement, scope)
            except Computed as computed:
                self._assume_run([statement], scope)
                self._forget(bound_names(statement), scope, computed.line)

    def _carry_out(self, statement: ast.stmt, scope: Namespace) -> None:
        line = statement.lineno
        match statement:
            case ast.Assign(targets, expression) if all(isinstance(t, ast.Name) for t in targets):
                value = self._evaluate(expression, scope)
                for target in targets:
                    self._bind(ast.unparse(target), value, scope)
            case ast.AnnAssign(ast.Name(name), hint, expression):
                if expression:
                    self._bind(name, self._evaluate(expression, scope), scope)
                self._assume_header([hint], scope, ITEMS)
            case ast.AugAssign(ast.Name(name) as target, ast.Add(), expression):
                value, more = self._look_up(target, scope), self._evaluate(expression, scope)
                try:
                    value += more  # in place for a list, which its other names then see
                except (TypeError, OverflowError):
                    raise Computed(line) from None
                self._bind(name, value, scope)
            case ast.Import(aliases):
                for alias in aliases:
                    dotted = alias.name if alias.asname else alias.name.partition(".")[0]
                    self._bind(alias.asname or dotted, Imported(dotted, line), scope)
            case ast.ImportFrom(module, aliases, level) if aliases[0].name != "*":
                for alias in aliases:
                    dotted = f"{'.' * level}{module}.{alias.name}"
                    self._bind(alias.asname or alias.name, Imported(dotted, line), scope)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._assume_header(header_of(statement), scope, ITSELF)
                hints = [n.annotation for n in ast.walk(statement.args) if isinstance(n, ast.arg)]
                self._assume_header(filter(None, [*hints, statement.returns]), scope, ITEMS)
                self._define(statement, Function(statement, scope), scope)
            case ast.ClassDef():
                self._assume_header(header_of(statement), scope, ITEMS)
                self._run(statement.body, members := Namespace())
                if self._is_built_by_own_code(statement):
                    self._expose(members, ITSELF, line)
                self._define(statement, members, scope)
            case ast.If(test, _, []) if ast.unparse(test) == "__name__ == '__main__'":
                # It does not run on import, but what it assigns is what a script would send.
                self._forget(bound_names(statement), scope, line)
            case _:
                raise Computed(line)

    def _is_built_by_own_code(self, node: ast.ClassDef) -> bool:
        """A metaclass, its own or a base's, or an `__init_subclass__` can rewrite its body."""
        bases = [self.globals.names.get(called_name(base)) for base in node.bases]
        has_hook = "__init_subclass__" in self._redefined
        return bool(node.keywords) or any(has_hook or id(base) in self._changed for base in bases)

    def _define(
        self,
        node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef,
        value: Any,
        scope: Namespace,
    ) -> None:
        for name in map(called_name, node.decorator_list):
            is_own = not isinstance(self.globals.names.get(name), Imported | None)
            if is_own or name not in _INERT_DECORATORS:
                self._expose(value, ITSELF, node.lineno)
        self._bind(node.name, value, scope)

    def _evaluate(self, expression: ast.expr, scope: Namespace) -> Any:
        return evaluate(expression, lambda name: self._look_up(name, scope), self._allowance)

    def _look_up(self, name: ast.Name, scope: Namespace) -> Any:
        owner = scope if name.id in scope.names else self.globals
        if name.id not in owner.names:
            raise Computed(name.lineno)
        value = self.unchanged(owner.names[name.id])
        if isinstance(value, Imported) and value.name.rpartition(".")[2] in self._set_attributes:
            raise Computed(name.lineno)
        return value

    def _bind(self, name: str, value: Any, scope: Namespace) -> None:
        if line := self._rebound.get(name):
            self._expose(value, ITSELF, line)
            value = Computed(line)
        scope.names[name] = value
        if use := self._lasting.get(name):
            self._expose(value, use.depth, use.line)

    def _forget(self, names: Iterable[str], scope: Namespace, line: int) -> None:
        for name in names:
            for each in list(scope.names) if name == "*" else [name]:
                # It may still hold its old value, which later code would then reach unseen.
                self._expose(scope.names.get(each), ITSELF, line)
                if scope is not self.globals:
                    self._expose(self.globals.names.get(each), ITSELF, line)
                scope.names[each] = Computed(line)

    def _assume_header(self, parts: Iterable[ast.expr], scope: Namespace, depth: int) -> None:
        for part in parts:
            self._assume_run([part], scope, depth)
            self._forget(bound_names(part), scope, part.lineno)

    def _assume_run(self, code: Iterable[ast.AST], scope: Namespace, depth: int = ITSELF) -> None:
        for piece in code:
            inner = list(ast.walk(piece))
            self._reflection = self._reflection or next(reflections(piece), None)
            for node in inner:
                if isinstance(node, ast.expr) and called_name(node) in _ATTRIBUTE_SETTERS:
                    self._setattr = node.lineno
            lasts = any(isinstance(node, _RUN_LATER) for node in inner)
            for use in uses(piece, self._redefined, depth):
                if lasts and use.depth <= self._lasting.get(use.name, use).depth:
                    self._lasting[use.name] = use
                for owner in {scope, self.globals}:
                    self._expose(owner.names.get(use.name), use.depth, use.line)

    def _expose(self, value: Any, depth: int, line: int, *, calls: bool = True) -> None:
        """The line may change what lies `depth` levels into the value, and call any of it."""
        pending, seen = [(value, depth)], dict[int, int]()
        while pending:
            value, depth = pending.pop()
            if isinstance(value, Function) and calls and value not in self._called:
                self._called.add(value)
                self._assume_run([value.node], self.globals)
                if value.owner is not self.globals:  # a method reaches its class through `self`
                    pending.append((value.owner, ITEMS))
            if not isinstance(value, list | tuple | dict | Namespace):
                continue
            if depth >= seen.get(id(value), depth + 1):
                continue
            seen[id(value)] = depth
            if depth == ITSELF and not isinstance(value, tuple):
                self._changed.setdefault(id(value), (value, line))
            held = value.names if isinstance(value, Namespace) else value
            self._allowance.spend(steps=len(held))
            items = held.values() if isinstance(held, dict) else held
            pending += [(item, max(depth - 1, ITSELF)) for item in items]

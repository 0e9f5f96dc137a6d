"""Reads the constant that a selector names."""

import ast
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from promptdiff.errors import Refusal, did_you_mean
from promptdiff.files.documents import Step
from promptdiff.files.expansion import Allowance, TooLarge
from promptdiff.files.python.module import Module
from promptdiff.files.python.values import Computed, Function, Imported, Namespace


def read_constant(data: bytes, path: str, steps: list[Step]) -> tuple[Any, list[Step]]:
    """The constant that the steps name, and any steps that lead nowhere from it."""
    allowance = Allowance()
    try:
        with _parsed(data, path, allowance) as module:
            value, steps_left = _follow(module, path, steps)
            allowance.spend_on(value)
            return _plain(module, value), steps_left
    except Computed as computed:
        raise Refusal(
            f"{path}, line {computed.line}: {'.'.join(map(str, steps))} is computed or may be "
            "changed when the file runs, so it cannot be read as a constant. Use `build` for it."
        ) from None


def constants_in(data: bytes, path: str) -> dict[str, Any]:
    """Every constant that a selector could name. A class is a mapping of its own."""
    allowance = Allowance()

    def members(module: Module, owner: Namespace, outer: tuple[Namespace, ...]) -> dict[str, Any]:
        found = {}
        for name in owner.names:
            with suppress(Computed):
                value = module.member(owner, name)
                if not isinstance(value, Namespace | Function | Imported):
                    allowance.spend_on(value)
                    found[name] = _plain(module, value)
                elif isinstance(value, Namespace) and value not in outer:
                    found[name] = members(module, value, (*outer, value))
        return found

    with _parsed(data, path, allowance) as module:
        return members(module, module.globals, ())


@contextmanager
def _parsed(data: bytes, path: str, allowance: Allowance) -> Iterator[Module]:
    try:
        with warnings.catch_warnings(action="ignore"):
            module = Module(ast.parse(data, path), allowance)
        yield module
    except SyntaxError as error:
        raise Refusal(f"{path} is not valid Python: line {error.lineno}: {error.msg}.") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise Refusal(f"{path} cannot be parsed as Python: {error}.") from None
    except TooLarge as limit:
        raise Refusal(f"The constants in {path} expand past {limit}. Use `build`.") from None


def _follow(module: Module, path: str, steps: list[Step]) -> tuple[Any, list[Step]]:
    value: Any = module.globals
    name = ""
    while steps and isinstance(value, Namespace):
        name, steps = str(steps[0]), steps[1:]
        if name not in value.names:
            hint = did_you_mean(name, value.names)
            raise Refusal(f'{path}#{name} matches nothing: no constant is named "{name}".{hint}')
        value = module.member(value, name)
    if isinstance(value, Namespace):
        raise Refusal(f"{path}#{name} is a class. Name one of its constants.")
    if isinstance(value, Function | Imported):
        raise Computed(value.line if isinstance(value, Imported) else value.node.lineno)
    while steps:
        step = steps[0]
        if isinstance(value, dict) and str(step) in map(str, value):
            value = {str(key): item for key, item in value.items()}[str(step)]
        elif isinstance(value, list | tuple) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            break
        value, steps = module.unchanged(value), steps[1:]
    return value, steps


def _plain(module: Module, value: Any) -> Any:
    """The value as JSON would hold it."""
    module.unchanged(value)
    if isinstance(value, dict):
        return {str(key): _plain(module, item) for key, item in value.items()}
    return [_plain(module, item) for item in value] if isinstance(value, list | tuple) else value

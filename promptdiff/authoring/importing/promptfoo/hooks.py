"""What `extensions` and `transformVars` make of a config's tests, before any is run."""

from collections.abc import Iterator
from typing import Any

from promptdiff.authoring.importing.draft import Draft, Keys, NotCarried
from promptdiff.authoring.importing.promptfoo.running import Node
from promptdiff.authoring.importing.reading import as_list

_BEFORE = {"beforeAll": "suite", "beforeEach": "test"}
_AFTER = ("afterEach", "afterAll")
_RAN_ONCE = (
    "The hooks before the tests ran once, now, and those after them not at all. "
    "What they set up is not set up when the suite runs"
)


def after_hooks(
    draft: Draft, node: Node, config: Keys, hook: str, values: list[Keys]
) -> list[Keys]:
    """Each of `values` is the suite or a test, as the hook of that name takes it."""
    key = _BEFORE[hook]
    for code, takes_name in _extensions(draft, config, hook):
        calls: list[list[Any]] = [
            [hook, {key: each}] if takes_name else [{key: each}, {"hookName": hook}]
            for each in values
        ]
        try:
            outcomes = node.run(code, calls, usual="get_transform", first="output")
            contexts = [each.result or each.arguments[takes_name] for each in outcomes]
            if not all(isinstance(c, dict) and isinstance(c.get(key), dict) for c in contexts):
                raise NotCarried(f"{code} returned no `{key}` from {hook}")
        except NotCarried as reason:
            draft.leave_out("check", "extensions", f"a hook may add or change tests, and {reason}")
            continue
        values = [each[key] for each in contexts]
        draft.changed("extensions", _RAN_ONCE)
    return values


def _extensions(draft: Draft, config: Keys, hook: str) -> Iterator[tuple[str, bool]]:
    """A function that is named after a hook serves that one. Any other is told the hook's name."""
    for code in map(str, as_list(config.get("extensions"))):
        name = code.rpartition(":")[2]
        if name in _AFTER:
            draft.leave_out("setting", "extensions", f"{name}, which reads results, is not run")
        elif name == hook or name not in _BEFORE:
            yield code, name != hook


def transformed(node: Node, code: str, variables: list[Keys]) -> list[Keys]:
    calls: list[list[Any]] = [[each, {"prompt": {}}] for each in variables]
    outcomes = node.run(code, calls, usual="get_transform", first="vars")
    if not all(isinstance(each.result, dict) for each in outcomes):
        raise NotCarried("it returned no mapping of variables")
    return [each.arguments[0] | each.result for each in outcomes]

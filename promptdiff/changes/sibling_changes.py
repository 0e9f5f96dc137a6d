"""Edits to the turns and settings beside a selected prompt, which the suite does not send."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from promptdiff.errors import Refusal
from promptdiff.files.documents import Step
from promptdiff.files.selectors import parse_selector, selector_of
from promptdiff.files.source import Source
from promptdiff.suite.arm.arm import Arm
from promptdiff.suite.arm.chat.parameters import SYNONYMS, snake_case
from promptdiff.suite.arm.chat.siblings import Sibling, setting_name, siblings_of


class SiblingChange(NamedTuple):
    path: str
    selector: str
    kind: str
    name: str
    values: str  # before and after
    is_removed: bool

    def advice(self) -> str:
        written = f"{self.path.rpartition('/')[2]}#{self.selector}"
        fix = {
            "turn": "Name the file, or its list of turns, as `chat`.",
            "user": f"Set `template` to {written}.",
            "system": f"Set `agent` to {written}.",
            "tools": f"Set `functions` to {written}.",
            "model": f"Set `model` to {{from: {written}}}.",
            "parameter": f"Set `requestParams.{self.name}` to {{from: {written}}}.",
        }.get(self.kind, "Use `build` or `app`, so that your own code sends it.")
        if self.is_removed and self.kind != "turn":
            fix = f"Put it back. {fix} Ship that, and then remove both."
        return (
            f"{self.path} changes {self.selector}, but the suite does not send that, so it cannot "
            f"be tested. {fix}"
        )


def sibling_changes(old: Source, new: Source, baseline: Arm, proposed: Arm) -> list[SiblingChange]:
    """A setting is left out if the suite's own were edited in step."""
    origins = {each.origin for each in ([proposed.chat] if proposed.chat else proposed.templates)}
    in_step = {
        "model": baseline.model != proposed.model,
        "tools": baseline.functions != proposed.functions,
    }
    found: list[SiblingChange] = []
    for path, selector in proposed.selections:
        if f"{path}#{selector}" in origins:
            with suppress(Refusal):  # the old side has no such value
                found += _changes(old, new, path, selector, (baseline, proposed))
    return [
        each
        for each in dict.fromkeys(found)
        if not in_step.get(each.kind, _sent(baseline, each.name) != _sent(proposed, each.name))
    ]


def _sent(arm: Arm, name: str) -> list[Any]:
    """The suite's value for a parameter, in any API's spelling."""
    names = next((names for names in SYNONYMS if name in names), (name,))
    return [value for key, value in arm.params.items() if snake_case(key) in names]


def _changes(
    old: Source, new: Source, path: str, selector: str, arms: tuple[Arm, Arm]
) -> Iterator[SiblingChange]:
    if old.kind(path) != "file" or old.content_id(path) == new.content_id(path):
        return
    before, after = (siblings_of(side.read(path), path, selector) for side in (old, new))
    for steps, sibling in (before | after).items():
        values = [_value(side.get(steps)) for side in (before, after)]
        is_removed = steps not in after
        is_read = any(_reads(arm, path, steps) for arm in (arms if is_removed else arms[1:]))
        # Production always names a model, so this one only moved into or out of the file.
        has_moved = sibling == ("model", arms[1].model) and None in values
        if values[0] != values[1] and not (is_read or has_moved):
            name = setting_name(steps, sibling)
            yield SiblingChange(
                path, selector_of(steps), sibling.kind, name, repr(values), is_removed
            )


def _reads(arm: Arm, path: str, steps: Sequence[Step]) -> bool:
    read = (parse_selector(each) for file, each in arm.selections if file == path)
    return any(list(steps[: len(each)]) == each for each in read)


def _value(sibling: Sibling | None) -> Any:
    return sibling and sibling.value

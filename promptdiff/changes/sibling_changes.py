"""Edits to the turns and settings beside a selected prompt, which the suite does not send."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from promptdiff.errors import Refusal
from promptdiff.files.documents import Step
from promptdiff.files.selectors import parse_selector, selector_of
from promptdiff.files.source import Source
from promptdiff.suite.arm.arm import Arm
from promptdiff.suite.arm.chat.siblings import Sibling, siblings_of


class SiblingChange(NamedTuple):
    path: str
    selector: str
    kind: str
    values: str  # before and after

    def advice(self) -> str:
        written = f"{self.path.rpartition('/')[2]}#{self.selector}"
        name = re.findall(r"\w+", self.selector)[-1]
        fix = {
            "turn": "Name the file, or its list of turns, as `chat`.",
            "user": f"Set `template` to {written}.",
            "system": f"Set `agent` to {written}.",
            "tools": f"Set `functions` to {written}.",
            "model": f"Set `model` to {{from: {written}}}.",
        }.get(self.kind, f"Set `requestParams.{name}` to {{from: {written}}}.")
        return (
            f"{self.path} changes {self.selector}, but the suite does not send that, so it cannot "
            f"be tested. {fix}"
        )


def sibling_changes(old: Source, new: Source, baseline: Arm, proposed: Arm) -> list[SiblingChange]:
    """A setting is left out if the suite's own were edited in step."""
    origins = {each.origin for each in ([proposed.chat] if proposed.chat else proposed.templates)}
    in_step = {
        "model": baseline.model != proposed.model,
        "parameter": baseline.params != proposed.params,
        "tools": baseline.functions != proposed.functions,
    }
    found: list[SiblingChange] = []
    for path, selector in proposed.selections:
        if f"{path}#{selector}" in origins:
            read = [parse_selector(each) for file, each in proposed.selections if file == path]
            with suppress(Refusal):  # the old side has no such value
                found += _changes(old, new, path, selector, read)
    return [each for each in dict.fromkeys(found) if not in_step.get(each.kind)]


def _changes(
    old: Source, new: Source, path: str, selector: str, read: list[list[Step]]
) -> Iterator[SiblingChange]:
    if old.kind(path) != "file" or old.content_id(path) == new.content_id(path):
        return
    before, after = (siblings_of(side.read(path), path, selector) for side in (old, new))
    for steps, sibling in (before | after).items():
        values = [_value(side.get(steps)) for side in (before, after)]
        if values[0] != values[1] and not any(list(steps[: len(each)]) == each for each in read):
            yield SiblingChange(path, selector_of(steps), sibling.kind, repr(values))


def _value(sibling: Sibling | None) -> Any:
    return sibling and sibling.value

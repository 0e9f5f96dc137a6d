"""Edits to a prompt file's frontmatter, which is not sent to the model."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from promptdiff.errors import Refusal
from promptdiff.files.documents import settled
from promptdiff.files.selectors import parse_frontmatter, parse_selector
from promptdiff.suite.arm.arm import Arm

_SETTING = re.compile(
    r"model(name|id)?|temperature|top[pk]|minp|max(output|completion|new)?tokens|seed"
    r"|stop(sequences)?|(frequency|presence|repetition)penalty|(reasoning)?effort|thinking.*"
)

Key = tuple[str, ...]


class FrontmatterChange(NamedTuple):
    path: str
    settings: list[str]  # changed keys that set the model or its sampling, and that no `from` reads

    def advice(self) -> str:
        selector = f"{self.path.rpartition('/')[2]}#{self.settings[0]}"
        name = self.settings[0].rpartition(".")[2]
        key = "model" if name in ("model", "name", "id") else f"requestParams.{name}"
        return (
            f"The frontmatter of {self.path} changes {', '.join(self.settings)}, but the suite "
            f"does not send that, so it cannot be tested. Set `{key}` to {{from: {selector}}}."
        )


def frontmatter_changes(baseline: Arm, proposed: Arm) -> Iterator[FrontmatterChange]:
    for old, new in zip(baseline.templates, proposed.templates, strict=False):
        if new.path is None or proposed.chat or old.frontmatter == new.frontmatter:
            continue
        before, after = _leaves(old.frontmatter), _leaves(new.frontmatter)
        read = [
            tuple(map(str, parse_selector(selector)))
            for path, selector in proposed.selections
            if path == new.path
        ]
        settings = [
            ".".join(key)
            for key in before | after
            if before.get(key) != after.get(key)
            and any(_SETTING.fullmatch(re.sub("[_-]", "", step.lower())) for step in key)
            and not any(key[: len(steps)] == steps for steps in read)
        ]
        yield FrontmatterChange(new.path, settings)


def _leaves(frontmatter: str) -> dict[Key, Any]:
    try:
        return dict(_walk(settled(parse_frontmatter(frontmatter, "")), ()))
    except Refusal:
        # Agent files often hold a description that is not valid YAML.
        lines = re.findall(r"^\s*([\w-]+):(.*)", frontmatter, re.MULTILINE)
        return {(key,): value.strip() for key, value in lines}


def _walk(value: Any, key: Key) -> Iterator[tuple[Key, Any]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _walk(item, (*key, name))
    else:
        yield key, value

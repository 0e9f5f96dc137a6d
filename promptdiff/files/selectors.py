"""FILE#SELECTOR: one value out of a Python, YAML, JSON or TOML file, or out of frontmatter."""

import re
from collections.abc import Iterable
from typing import Any

from promptdiff.errors import Refusal, did_you_mean
from promptdiff.files.documents import DOCUMENT_SUFFIXES, Step, parse_document
from promptdiff.files.text import decode, fenced_block

_STEP = re.compile(r"""\[(\d{1,9})\]|\["([^"]*)"\]|\['([^']*)'\]|(?:^|\.)([^.\[\]]+)""")


def parse_selector(selector: str) -> list[Step]:
    steps: list[Step] = []
    position = 0
    while found := _STEP.match(selector, position):
        index, *keys = found.groups()
        steps.append(int(index) if index else next(key for key in keys if key is not None))
        position = found.end()
    if position < len(selector) or not steps:
        raise Refusal(f'"{selector}" is not a selector. Write one like messages[0].content.')
    return steps


def selector_of(steps: Iterable[Step]) -> str:
    def written(step: Step) -> str:
        if isinstance(step, int):
            return f"[{step}]"
        quote = "'" if '"' in step else '"'
        return f".{step}" if re.fullmatch(r"[^.\[\]]+", step) else f"[{quote}{step}{quote}]"

    return "".join(map(written, steps)).removeprefix(".")


def select(data: bytes, path: str, selector: str) -> Any:
    steps = parse_selector(selector)
    if path.endswith(".py"):
        from promptdiff.files.python.constants import read_constant

        value, steps = read_constant(data, path, steps)
    elif path.lower().endswith(DOCUMENT_SUFFIXES):
        value = parse_document(decode(data, path), path)
    else:
        frontmatter = fenced_block(decode(data, path))
        if not frontmatter:
            raise Refusal(
                f"{path}#{selector} matches nothing: a selector reads Python, YAML, JSON, TOML or "
                "frontmatter. For other code, use `build`."
            )
        value = parse_frontmatter(frontmatter, path)
    for step in steps:
        if isinstance(value, dict) and str(step) in value:
            value = value[str(step)]
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            hint = did_you_mean(str(step), map(str, value)) if isinstance(value, dict) else ""
            missing = f"item [{step}]" if isinstance(step, int) else f'key "{step}"'
            raise Refusal(f"{path}#{selector} matches nothing: there is no {missing}.{hint}")
    return value


def parse_frontmatter(frontmatter: str, path: str) -> Any:
    # The blank line stands for the opening fence, so that line numbers are the file's.
    return parse_document(f"\n{frontmatter}", f"The frontmatter of {path}", "yaml")

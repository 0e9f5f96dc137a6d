"""Chooses the JSON value that is the answer, among those in a model's prose."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from promptdiff.graders.matching.assertions import Assertion
from promptdiff.graders.matching.json_extraction import Found, found_in

_FENCE = re.compile(r"```[\w-]*")
_MEMBER = re.compile(r'[{,]\s*"[^"\n]*"\s*:[\s\[]*\Z')
_NEARBY = 120  # characters
_TYPES = {"object": dict, "array": list}


class Shape(NamedTuple):
    """What the checks ask of the value's top level."""

    types: frozenset[type]
    keys: frozenset[str]


def shape_asked(assertions: Sequence[Assertion], schema: Any) -> Shape:
    steps = [each.path[0] for each in assertions if each.path != ("length",)]
    keys = {step for step in steps if isinstance(step, str)}
    types: set[type] = {dict if isinstance(step, str) else list for step in steps}
    if isinstance(schema, dict):
        stated = schema.get("type", [])
        types |= {kind for name, kind in _TYPES.items() if name in stated}
        types |= {list} if "items" in schema else set()
        keys |= {*schema.get("properties", ())}
        keys |= {*required} if isinstance(required := schema.get("required"), list) else set()
    if not types and any(each.path == ("length",) for each in assertions):
        types = {list, dict}
    return Shape(frozenset(types | {dict} if keys else types), frozenset(keys))


def answers_in(text: str, shape: Shape) -> list[Any]:
    """The best first: one in a code fence, then one of the right shape, then the last."""
    fences = [fence.start() for fence in _FENCE.finditer(text)]
    ranked = []
    for value, start, end in _whole_values(text):
        before, after = text[max(start - _NEARBY, 0) : start], text[end : end + _NEARBY]
        fenced = bisect(fences, start) % 2 == 1
        alone = not (before.rpartition("\n")[2] + after.partition("\n")[0]).strip()
        # A fence may also hold code, whose brackets are no answer.
        is_block = fenced and (alone or after.lstrip().startswith("```"))
        cites = _looks_like_citation(value) and not (is_block or alone)
        # In a sentence, [2, 3] may be the list that was asked for. [1] is a footnote.
        if cites and not (list in shape.types and len(value) != 1):
            continue
        fits = type(value) in shape.types
        has_key = isinstance(value, dict) and not shape.keys.isdisjoint(value)
        rank = (is_block, fits, has_key, not _looks_like_citation(value), not cites, start)
        ranked.append((rank, value))
    return [value for _, value in sorted(ranked, key=lambda pair: pair[0], reverse=True)]


def _whole_values(text: str) -> Iterator[Found]:
    """Leaves out the parts of a larger value that is broken or was cut off."""
    part_end = None
    for found in reversed(list(found_in(text))):
        before = text[max(found.start - _NEARBY, 0) : found.start]
        is_first_item = before.rstrip().endswith("[") and text.startswith(",", found.end)
        is_next_item = part_end is not None and text[part_end : found.start].strip() == ","
        if is_first_item or is_next_item or _MEMBER.search(before):
            part_end = found.end
        else:
            part_end = None
            yield found


def _looks_like_citation(value: Any) -> bool:
    """[1], [2, 3], the [[1]] of a Markdown link, or the [ ] of a task list."""
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], list):
        value = value[0]
    return isinstance(value, list) and all(type(item) is int and 0 <= item < 1000 for item in value)

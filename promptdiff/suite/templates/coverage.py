"""Finds edits to the parts of a template that no scenario renders."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from promptdiff.suite.format.keys import Render
from promptdiff.suite.templates.template import Template, Variables


class Side(NamedTuple):
    """A template as one arm renders it."""

    template: Template
    render: Render
    variables: Iterable[Variables]  # of each scenario


class Unreached(NamedTuple):
    path: str  # FILE#SELECTOR for a selected text, whose lines count from that text's first
    lines: tuple[int, ...]
    removed: bool  # the lines are the old side's


def unreached_edits(old: Side | None, new: Side) -> list[Unreached]:
    return unreached_in_parts([old] if old else [], [new])


def unreached_in_parts(old: Sequence[Side], new: Sequence[Side]) -> list[Unreached]:
    """Added, changed and removed lines that no scenario reaches on the side that has them.

    The parts are read as one text. With no old part, every line is added.
    Comments and white space never count.
    """
    if not any(side.template.format or side.render.syntax == "jinja" for side in (*old, *new)):
        return []
    if list(map(_written, old)) == list(map(_written, new)):
        return []
    from promptdiff.suite.templates.tracing import traced_words

    before, after = ([w for side in sides for w in traced_words(*side)] for sides in (old, new))
    # Text that only moved, or that a diff could align in two ways, is no edit.
    if [w.text for w in before if not w.reached] == [w.text for w in after if not w.reached]:
        return []
    lines: dict[tuple[str, bool], set[int]] = defaultdict(set)
    for taken, given in _differences([w.text for w in before], [w.text for w in after]):
        added = [word for word in after[given] if not word.reached]
        removed = (word for word in before[taken] if not (word.reached or word.switched_off))
        # A changed line is named once, as it now stands.
        for word in added or removed:
            lines[word.path, not added].add(word.line)
    return [
        Unreached(path, tuple(sorted(each)), removed) for (path, removed), each in lines.items()
    ]


def _written(side: Side) -> tuple[str, dict[str, str], Render]:
    includes = {name: part.text for name, part in side.template.includes.items()}
    return side.template.text, includes, side.render


def _shared_length(old: list[str], new: list[str]) -> int:
    unlike = (n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(unlike, min(len(old), len(new)))


def _differences(old: list[str], new: list[str]) -> Iterator[tuple[slice, slice]]:
    start = _shared_length(old, new)
    end = _shared_length(old[start:][::-1], new[start:][::-1])
    matcher = SequenceMatcher(None, old[start : len(old) - end], new[start : len(new) - end])
    for kind, old_from, old_to, new_from, new_to in matcher.get_opcodes():
        if kind != "equal":
            yield slice(start + old_from, start + old_to), slice(start + new_from, start + new_to)

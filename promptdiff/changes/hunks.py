"""Cuts the difference between two texts into hunks that can be undone one by one."""

import re
from collections.abc import Callable, Iterable, Iterator
from difflib import SequenceMatcher
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from promptdiff.files.sentences import Span, pieces

_ALIKE = 0.5  # the share of their words that makes two sentences versions of one
_LOOK_AHEAD = 20  # sentences
# A string in a line of code or data. One in triple quotes may go on below.
_STRING = re.compile(r"""("{3}|'{3}|["'`])((?:\\.|(?!\1)[^\\\n])*+)""" r"(?:\1|$)", re.MULTILINE)
# White space of an escape's length, so that positions hold. No file has \x1c.
_AS_SPACE = {"\\n": "\x1c\n", "\\r": "\x1c\r", "\\t": "\x1c\t"}
_PROSE = partial(pieces, prose=True)

Cut = tuple[int, int]  # a place in the old text, and the same place in the new one


class TextHunk(NamedTuple):
    old: Span
    new: Span


def file_hunks(old: str, new: str, *, prose: bool) -> list[TextHunk]:
    """In code and data, a line is cut further by the sentences of its strings."""
    if prose:
        return text_hunks(old, new, _PROSE)
    by_line = text_hunks(old, new, partial(pieces, prose=False))
    return [part for hunk in by_line for part in _within_strings(old, new, hunk) or [hunk]]


def text_hunks(old: str, new: str, split: Callable[[str], list[Span]]) -> list[TextHunk]:
    """Each holds at most one piece of either text. Undoing them all gives the old text."""
    cuts = [(0, 0), *_cuts(old, split(old), new, split(new)), (len(old), len(new))]
    hunks: list[TextHunk] = []
    for (old_start, new_start), (old_end, new_end) in pairwise(cuts):
        before, after = old[old_start:old_end], new[new_start:new_end]
        if before == after:
            continue
        adjoins = hunks and (hunks[-1].old.end, hunks[-1].new.end) == (old_start, new_start)
        if adjoins and (not (before + after).strip() or _is_blank(hunks[-1], old, new)):
            last = hunks.pop()
            old_start, new_start = last.old.start, last.new.start
        hunks.append(TextHunk(Span(old_start, old_end), Span(new_start, new_end)))
    return hunks


def undone(old: str, new: str, hunks: Iterable[TextHunk]) -> str:
    parts, position = [], 0
    for hunk in sorted(hunks):
        parts += [new[position : hunk.new.start], old[slice(*hunk.old)]]
        position = hunk.new.end
    return "".join([*parts, new[position:]])


def _within_strings(old: str, new: str, hunk: TextHunk) -> list[TextHunk]:
    """Empty unless only strings and numbers differ, so that any mix of the parts still parses."""
    olds, news = _stretches(old, hunk.old), _stretches(new, hunk.new)
    if len(olds) != len(news):
        return []
    parts = []
    for number, whole in enumerate(map(TextHunk, olds, news)):
        before, after = old[slice(*whole.old)], new[slice(*whole.new)]
        if number % 2:
            for found in text_hunks(_spaced(before), _spaced(after), _PROSE):
                parts.append(TextHunk(*map(_inside, whole, found)))
        elif re.sub(r"[\d.]+", "0", before) != re.sub(r"[\d.]+", "0", after):
            return []
        elif before != after:
            parts.append(whole)
    # A lone change of a whole value, such as a model's name, reads better with its key.
    return parts if parts[1:] or (parts and parts[0].new not in news) else []


def _stretches(text: str, span: Span) -> list[Span]:
    """Code and the insides of strings, in turn."""
    cuts = (cut for string in _STRING.finditer(text, *span) for cut in string.span(2))
    return [Span(*each) for each in pairwise([span.start, *cuts, span.end])]


def _spaced(string: str) -> str:
    return re.sub(r"\\.", lambda escape: _AS_SPACE.get(escape[0], escape[0]), string)


def _inside(outer: Span, inner: Span) -> Span:
    return Span(outer.start + inner.start, outer.start + inner.end)


def _is_blank(hunk: TextHunk, old: str, new: str) -> bool:
    return not (old[slice(*hunk.old)] + new[slice(*hunk.new)]).strip()


def _cuts(old: str, olds: list[Span], new: str, news: list[Span]) -> Iterator[Cut]:
    """A piece with no counterpart goes with the white space before it."""
    old_words = [tuple(old[slice(*span)].split()) for span in olds]
    new_words = [tuple(new[slice(*span)].split()) for span in news]
    old_at = new_at = i = j = 0
    for next_i, next_j in [*_pairs(old_words, new_words), (len(olds), len(news))]:
        for _, old_at in olds[i:next_i]:
            yield old_at, new_at
        for _, new_at in news[j:next_j]:
            yield old_at, new_at
        if next_i < len(olds):
            yield olds[next_i].start, news[next_j].start
            old_at, new_at = olds[next_i].end, news[next_j].end
            yield old_at, new_at
        i, j = next_i + 1, next_j + 1


def _pairs(olds: list[tuple[str, ...]], news: list[tuple[str, ...]]) -> Iterator[Cut]:
    """Pieces that are equal, alike, or else in each other's place."""
    for tag, i, i_end, j, j_end in SequenceMatcher(None, olds, news).get_opcodes():
        for each in range(i, i_end) if tag == "replace" else ():
            ahead = range(j, min(j_end, j + _LOOK_AHEAD))
            likeness = {n: SequenceMatcher(None, olds[each], news[n]).ratio() for n in ahead}
            if likeness and likeness[best := max(ahead, key=likeness.__getitem__)] >= _ALIKE:
                yield from zip(range(i, each), range(j, best), strict=False)
                yield each, best
                i, j = each + 1, best + 1
        yield from zip(range(i, i_end), range(j, j_end), strict=False)

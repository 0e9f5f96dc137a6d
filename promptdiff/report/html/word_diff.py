"""Finds the words that differ between two texts."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby
from typing import Literal, NamedTuple

import regex

from promptdiff.report.content.highlights import shared_length

CONTEXT_LINES = 3
FEWEST_FOLDED_LINES = 4
MOST_TOKENS = 5_000  # matching is quadratic, so a longer stretch shows as replaced whole

_LINE = regex.compile(r"[^\n]*\n|[^\n]+")
# A word includes its space. difflib ignores very common tokens, so a lone space ends a match.
_WORD = regex.compile(r"\S+ *| +|\s")
# Scripts written without spaces are compared a character at a time.
_TOKEN = regex.compile(r"(?:(?![\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}])\w)+|[ \t]+|\X")
_INVISIBLE = regex.compile(r"\p{Cf}|[^\P{Zs} ]")


class Span(NamedTuple):
    kind: Literal["same", "removed", "added", "folded"]
    text: str


class _Stretch(NamedTuple):
    before: str
    after: str


def word_diff(before: str, after: str) -> list[Span]:
    """Without its added spans it reads as `before`, and without its removed ones as `after`."""
    stretches = [_Stretch(before, after)]
    for unit in (_LINE, _WORD, _TOKEN):
        stretches = [part for stretch in stretches for part in _align(stretch, unit)]
    spans = []
    for changed, (old, new) in _joined(stretches):
        spans += [Span("removed", old), Span("added", new)] if changed else [Span("same", old)]
    return _slid([span for span in spans if span.text])


def prompt_diff(before: str, after: str) -> list[Span]:
    """A word diff for reading: lines far from a change are folded, and no change is invisible."""
    if "\r\n" in before and "\r\n" in after:
        before, after = before.replace("\r\n", "\n"), after.replace("\r\n", "\n")
    spans = word_diff(before, after)
    shown: list[Span] = []
    for index, span in enumerate(spans):
        if span.kind == "same":
            shown += _folded(span.text, first=index == 0, last=index == len(spans) - 1)
        else:
            shown.append(Span(span.kind, _visible(span.text)))
    return shown


def _align(stretch: _Stretch, unit: regex.Pattern[str]) -> Iterator[_Stretch]:
    if stretch.before == stretch.after or not all(stretch):
        yield stretch
        return
    before, after = map(unit.findall, stretch)
    head = shared_length(before, after)
    tail = shared_length(before[head:][::-1], after[head:][::-1])
    old, new = before[head : len(before) - tail], after[head : len(after) - tail]
    yield _Stretch("".join(before[:head]), "".join(after[:head]))
    if max(len(old), len(new)) > MOST_TOKENS:
        yield _Stretch("".join(old), "".join(new))
    else:
        for _, start, end, since, until in SequenceMatcher(None, old, new).get_opcodes():
            yield _Stretch("".join(old[start:end]), "".join(new[since:until]))
    closing = "".join(before[len(before) - tail :])
    yield _Stretch(closing, closing)


def _joined(stretches: list[_Stretch]) -> Iterator[tuple[bool, _Stretch]]:
    """Changes with only a space between them read better as one."""
    stretches = [stretch for stretch in stretches if any(stretch)]
    changed = [stretch.before != stretch.after for stretch in stretches]
    for index in range(1, len(stretches) - 1):
        if stretches[index].before == " " and changed[index - 1] and changed[index + 1]:
            changed[index] = True
    for differs, run in groupby(zip(changed, stretches, strict=True), key=lambda pair: pair[0]):
        old, new = zip(*(stretch for _, stretch in run), strict=True)
        yield differs, _Stretch("".join(old), "".join(new))


def _slid(spans: list[Span]) -> list[Span]:
    """Shifts an added or removed sentence so that it ends with its own full stop."""
    for index in range(1, len(spans) - 1):
        left, (kind, text), right = spans[index - 1 : index + 2]
        if left.kind == right.kind == "same" and text[0] in ".!?" and right.text[:1] == text[0]:
            spans[index - 1 : index + 2] = (
                Span("same", left.text + text[0]),
                Span(kind, text[1:] + text[0]),
                Span("same", right.text[1:]),
            )
    return [span for span in spans if span.text]


def _folded(text: str, *, first: bool, last: bool) -> list[Span]:
    lines = _LINE.findall(text)
    # One more on each side, for the rest of the line that the change is in.
    start = 0 if first else CONTEXT_LINES + 1
    end = len(lines) - (0 if last else CONTEXT_LINES + 1)
    if end - start < FEWEST_FOLDED_LINES:
        return [Span("same", text)]
    spans = (
        Span("same", "".join(lines[:start])),
        Span("folded", "".join(lines[start:end])),
        Span("same", "".join(lines[end:])),
    )
    return [span for span in spans if span.text]


def _visible(text: str) -> str:
    text = _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text)
    return text.replace("\n", "↵\n") if text.isspace() else text

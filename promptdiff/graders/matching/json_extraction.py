"""Finds the JSON values in a model's answer."""

import json
import re
from array import array
from collections.abc import Iterator
from typing import Any, NamedTuple, NoReturn

_MARK = re.compile(r'\\[\\"]|["\[\]{}\n]')
_LIKELY_START = re.compile(r'\{\s*["}]|\[\s*[-0-9"\[\]{tfn]')
_BEFORE_STRING = (":", ",", "[", "{")
_SPARE_CHARACTERS = 16_000_000


class TooDeep(Exception):
    """Brackets are nested too deeply to be read."""


class Found(NamedTuple):
    value: Any
    start: int
    end: int


def _reject(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


_DECODER = json.JSONDecoder(parse_constant=_reject)


def parse(text: str) -> Any:
    """Raises ValueError unless the whole text is JSON, which NaN and Infinity are not."""
    try:
        return _DECODER.decode(text.strip())
    except RecursionError:
        raise TooDeep from None


def values_in(text: str) -> Iterator[Any]:
    return (found.value for found in found_in(text))


def found_in(text: str) -> Iterator[Found]:
    """The whole text if it parses, else each outermost {…} or […] that does, last first."""
    try:
        whole = parse(text)
    except (ValueError, TooDeep):
        yield from _embedded(text)
    else:
        yield Found(whole, 0, len(text))


def _embedded(text: str) -> Iterator[Found]:
    allowance = len(text) + _SPARE_CHARACTERS
    unread = len(text)  # what lies beyond belongs to a value already found
    broken = (len(text), 0)  # start and parity of the outermost span that did not parse
    for start, end, parity in _balanced_spans(text):
        within_broken = start > broken[0]
        if end > unread or (within_broken and parity != broken[1]):  # the latter: in its strings
            continue
        if not _LIKELY_START.match(text, start):
            continue
        allowance -= end - start
        if allowance < 0:
            raise TooDeep
        try:
            value = parse(text[start:end])
        except ValueError:
            if not within_broken:
                broken = (start, parity)
        else:
            unread = start
            yield Found(value, start, end)


def _balanced_spans(text: str) -> Iterator[tuple[int, int, int]]:
    """Start, end and parity of each pair of brackets, by descending end, in one pass.

    Prose may hold a stray quote, so there is no telling where strings begin. But a value's own
    brackets all follow an even number of quotes, or all an odd number, and the brackets in its
    strings are of the other kind. So each kind is paired on a stack of its own. Pairs
    within what is plainly a string of an unfinished value are left out.
    """
    stacks = (array("q"), array("q"))
    spans = array("q")
    parity = 0
    string_start = len(text)  # as long as no such string is open
    for match in _MARK.finditer(text):
        mark = match[0]
        if mark == '"':
            at = match.start()
            opens = stacks[parity] and text[max(at - 80, 0) : at].rstrip().endswith(_BEFORE_STRING)
            string_start = at if opens and string_start > at else len(text)
            parity ^= 1
        elif mark == "\n":
            string_start = len(text)
        elif mark in "[{":
            stacks[parity].append(match.start())
        elif mark in "]}" and (stack := stacks[parity]):
            start = stack.pop()
            if text[start] + mark not in ("[]", "{}"):
                del stack[:]
            elif start < string_start:
                spans.extend((parity, match.end(), start))
    backwards = reversed(spans)
    return zip(backwards, backwards, backwards, strict=True)

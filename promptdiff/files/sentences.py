"""Finds the sentences, list items and examples of a prompt."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

Kind = Literal["prose", "item", "example", "fenced", "structure"]

_LINE = re.compile(r"\S(?:[^\n]*\S)?")
_FENCE = re.compile(r"`{3,}(?!.*`)|~{3,}")
_EXAMPLE_TAG = re.compile(r"<(\w*example)\b[^>]*>", re.IGNORECASE)
_ITEM = re.compile(r"([-*+•]|\d{1,3}[.)])\s+|\|")
# A heading, a rule, a lone tag, a table's rule, or a short label that opens what follows.
_STRUCTURE = re.compile(r"#{1,6}\s.*|[-=*_|:\s]{3,}|</?[\w:-][^<>]*>|\**\w+( \w+)?\**:\**")
_TABLE_RULE = re.compile(r"[ \t]*\n[ \t]*\|[-|: ]+(\n|\Z)")
_ASKING = re.compile(r"\**(q|question|input|user|human|customer)\**:", re.IGNORECASE)
_ANSWERING = re.compile(r'\**(a|answer|output|assistant|ai|reply|response)\**:|\{\s*("|$)', re.I)
_LABEL = re.compile(r"[\w-]+:\s")
_STOP = re.compile(r"""[.!?]["'”’)\]*_]*+(?=\s++(\S))|[。！？][」』”）]*+(?=\s*+([^。！？]))""")  # noqa: RUF001
_STOPPED = re.compile(r"""[.!?:。！？]["'”’)\]*_」]*$""")  # noqa: RUF001
_ABBREVIATION = re.compile(r"(?:\b(?:e\.g|i\.e|vs|Mrs?|Ms|Dr|St|approx)|(?:\b[A-Z]\.)+[A-Z])$")
_UNFINISHED = re.compile(r"(,|\s(an?|the|of|in|on|at|to|by|for|from|with|and|or|is|are))$")
_ASIDE = 200  # characters, on either side of a stop, in which its parentheses are looked for
_WRAPPED_LINE = 70  # columns, past which a line may have been broken only to fit


class Span(NamedTuple):
    start: int
    end: int


class _Block(NamedTuple):
    kind: Kind
    start: int
    end: int


def instructions(text: str) -> list[Span]:
    """A list item and an example are one each. Headings and tags are none."""
    spans: list[Span] = []
    for kind, start, end in _blocks(text):
        if kind == "prose":
            spans += _sentences(text, start, end)
        elif kind != "structure":
            spans.append(Span(start, end))
    return spans


def pieces(text: str, *, prose: bool) -> list[Span]:
    """All but the white space, cut as finely as it can be undone: by sentence, or else by line."""
    if not prose:
        return [span for line in lines(text) for span in _sentences(text, *line)]
    spans: list[Span] = []
    for kind, start, end in _blocks(text):
        spans += _sentences(text, start, end) if kind in ("prose", "item") else [Span(start, end)]
    return spans


def lines(text: str) -> list[Span]:
    return [Span(*line.span()) for line in _LINE.finditer(text)]


def _blocks(text: str) -> list[_Block]:
    blocks: list[_Block] = []
    for line in _LINE.finditer(text):
        last = blocks[-1] if blocks else None
        if last and line.start() < last.end:
            continue
        if closing := _end_of_example(text, line):
            blocks.append(_Block("fenced", line.start(), closing))
        elif last and text.count("\n", last.end, line.start()) == 1:
            blocks[-1:] = _joined(text, last, line)
        else:
            blocks.append(_Block(_kind(text, line), *line.span()))
    return blocks


def _joined(text: str, last: _Block, line: re.Match[str]) -> list[_Block]:
    """What becomes of a block, and the line right under it."""
    above = max(text.rfind("\n", 0, last.end) + 1, last.start)
    previous, kind = text[above : last.end].lstrip(), _kind(text, line)
    answers = kind == "prose" and _ANSWERING.match(line[0]) is not None
    if last.kind == "prose" and answers:
        is_own = above > last.start and _STOPPED.search(previous)
        earlier = [last._replace(end=len(text[:above].rstrip()))] if is_own else []
        return [*earlier, _Block("example", above if is_own else last.start, line.end())]
    if last.kind == "example":
        goes_on = answers or _is_open(text[last.start : last.end])
    elif last.kind == "item" and text[line.start() - 1] != "\n":
        goes_on = kind == "prose"
    else:
        goes_on = kind == "prose" and last.kind in ("prose", "item") and _wraps(previous, line[0])
    return [last._replace(end=line.end())] if goes_on else [last, _Block(kind, *line.span())]


def _kind(text: str, line: re.Match[str]) -> Kind:
    if _STRUCTURE.fullmatch(line[0]) or _TABLE_RULE.match(text, line.end()):
        return "structure"
    if _ASKING.match(line[0]):
        return "example"
    return "item" if _ITEM.match(line[0]) else "prose"


def _end_of_example(text: str, line: re.Match[str]) -> int | None:
    """For a fenced block, or an <example> element."""
    if fence := _FENCE.match(line[0]):
        closing = re.compile(rf"^[ \t]*{fence[0]}+", re.MULTILINE).search(text, line.end())
    elif tag := _EXAMPLE_TAG.match(line[0]):
        closing = re.compile(rf"</{tag[1]}>(?:[^\n]*\S)?").search(text, line.start())
    else:
        return None
    return closing.end() if closing else None


def _is_open(example: str) -> bool:
    return example.count("{") > example.count("}") or example.endswith(":")


def _wraps(previous: str, line: str) -> bool:
    if _STOPPED.search(previous) or _LABEL.match(line):
        return False
    is_long = len(previous) >= _WRAPPED_LINE
    return line[0].islower() or is_long or _UNFINISHED.search(previous) is not None


def _sentences(text: str, start: int, end: int) -> Iterator[Span]:
    marker = _ITEM.match(text, start, end)
    quotes, counted = 0, start
    for stop in _STOP.finditer(text, marker.end() if marker else start, end):
        quotes += sum(text.count(mark, counted, stop.end()) for mark in '"`“”')
        counted, following = stop.end(), stop.lastindex or 0
        before = text[max(start, stop.start() - 10) : stop.start()]
        is_enclosed = quotes % 2 or _is_in_parentheses(text, start, stop.end(), end)
        if not (is_enclosed or stop[following].islower() or _ABBREVIATION.search(before)):
            yield Span(start, stop.end())
            start = stop.start(following)
    yield Span(start, end)


def _is_in_parentheses(text: str, start: int, position: int, end: int) -> bool:
    before = text[max(start, position - _ASIDE) : position]
    after = text[position : min(end, position + _ASIDE)]
    return before.rfind("(") > before.rfind(")") and ")" in after.partition("(")[0]

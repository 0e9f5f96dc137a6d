"""Lays text out in terminal columns, where a character may take none, one or two."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence

from promptdiff.report.content.safe_text import printable

Paint = Callable[[str, str], str]  # text and a style, to the text as it is printed

_WORD = re.compile(r"(?:`[^`]*`|[^ ])+")


def painter(color: bool) -> Paint:
    if not color:
        return lambda text, style: text
    from rich.style import Style

    return lambda text, style: Style.parse(style).render(text) if style else text


def columns(text: str) -> int:
    return len(text) if text.isascii() else sum(map(_character_columns, text))


def pad(text: str, width: int) -> str:
    return text + " " * (width - columns(text))


def clip(text: str, width: int) -> str:
    """Cuts the middle out, since long names and paths tend to differ at their ends."""
    if columns(text) <= width:
        return text
    room = max(width - 1, 2)
    head = next(fold(text, room - room // 2))
    tail = next(fold(text[::-1], room - columns(head)))[::-1]
    return f"{head}…{tail}"


def fold(line: str, width: int) -> Iterator[str]:
    """Cuts a line into pieces that fit, keeping every character."""
    start = used = 0
    for index, character in enumerate(line):
        size = _character_columns(character)
        if used + size > width and index > start:
            yield line[start:index]
            start, used = index, 0
        used += size
    yield line[start:]


def fold_at_spaces(line: str, width: int) -> Iterator[str]:
    """As `fold`, but a piece ends after a space where there is one in its second half."""
    start = 0
    while True:
        piece = next(fold(line[start : start + 4 * width], width))
        if start + len(piece) == len(line):
            yield piece
            return
        space = piece.rfind(" ", len(piece) // 2)
        piece = piece[: space + 1] if space >= 0 else piece
        yield piece
        start += len(piece)


def wrap(text: str, width: int, indent: str = "", hang: str | None = None) -> list[str]:
    """Wraps prose, but never breaks a path, `a command` or an indented line."""
    hang = indent if hang is None else hang
    lines: list[str] = []
    for paragraph in printable(text).expandtabs(4).split("\n"):
        lead = hang if lines else indent
        if paragraph.startswith(" ") or columns(lead + paragraph) <= width:
            lines.append((lead + paragraph).rstrip())
            continue
        words: list[str] = []
        for word in _WORD.findall(paragraph):
            words += [word] if word.isascii() else fold(word, max(width - columns(hang), 10))
        lines += flow(words, width, lead, hang, " ")
    return lines


def flow(items: Sequence[str], width: int, indent: str, hang: str, gap: str) -> list[str]:
    """Fills lines with as many whole items as fit."""
    lines: list[str] = []
    for item in items:
        if lines and columns(lines[-1] + gap + item) <= width:
            lines[-1] += gap + item
        else:
            lines.append((hang if lines else indent) + item)
    return lines


def _character_columns(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1

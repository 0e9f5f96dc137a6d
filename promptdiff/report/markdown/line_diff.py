"""A prompt's edit as the lines of a unified diff."""

from collections.abc import Iterator
from difflib import SequenceMatcher

from promptdiff.report.content.highlights import from_first_difference, shared_length
from promptdiff.report.content.safe_text import shorten

CONTEXT_LINES = 2
LINE_CHARACTERS = 400
MOST_MATCHED_LINES = 2_000  # matching is quadratic, so a longer stretch shows as replaced whole


def line_diff(before: str, after: str) -> Iterator[str]:
    """Each line starts with a mark, so none can start with anything that a forge acts on."""
    old, new = (text.replace("\r\n", "\n").split("\n") if text else [] for text in (before, after))
    old, new = (lines[:-1] if lines[-1:] == [""] else lines for lines in (old, new))
    head = max(shared_length(old, new) - CONTEXT_LINES, 0)
    tail = max(shared_length(old[head:][::-1], new[head:][::-1]) - CONTEXT_LINES, 0)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if max(len(old), len(new)) > MOST_MATCHED_LINES:
        yield f"@@ line {head + 1} @@"
        yield from _changed(old, new)
        return
    for hunk in SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT_LINES):
        yield f"@@ line {head + hunk[0][3] + 1} @@"
        for kind, start, end, since, until in hunk:
            if kind == "equal":
                yield from _marked("  ", old[start:end])
            else:
                yield from _changed(old[start:end], new[since:until])


def _changed(old: list[str], new: list[str]) -> Iterator[str]:
    """A paragraph is often one long line, whose edit may lie past where the line is cut."""
    for number in range(min(len(old), len(new))):
        if max(len(old[number]), len(new[number])) > LINE_CHARACTERS:
            pair = from_first_difference(old[number], new[number], LINE_CHARACTERS // 2)
            old[number], new[number] = pair
    yield from _marked("- ", old)
    yield from _marked("+ ", new)


def _marked(mark: str, lines: list[str]) -> Iterator[str]:
    return (mark + shorten(line, LINE_CHARACTERS) for line in lines)

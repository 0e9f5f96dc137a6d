"""Puts text into GitHub-flavoured Markdown so that it stays text."""

import re
from collections.abc import Iterable, Sequence

from promptdiff.report.content.safe_text import one_line, printable, shorten

NAME_CHARACTERS = 120

# Words that Markdown, and a forge's own linking of mentions, issues and commits, leave alone.
_HARMLESS = re.compile(r"""[("']?(?:[^\W_]+(?:[-_'][^\W_]+)*|\$?[\d.,]+%?|[→…])[)"',.;:?]*""")
_REFERENCE = re.compile(r"[0-9a-f]{7}|gh-\d", re.IGNORECASE)


def code(text: str, limit: int = NAME_CHARACTERS) -> str:
    """A code span: the one place where a forge makes no link, mention or emoji."""
    text = one_line(shorten(text, limit))
    if not text.strip():
        return ""
    ticks = "`" * (_longest_ticks(text) + 1)
    space = " " if text[0] in "` " or text[-1] in "` " else ""
    return f"{ticks}{space}{text}{space}{ticks}"


def prose(text: str, limit: int = 600) -> str:
    """A sentence, with every stretch that could mean something put in a code span."""
    stretches: list[tuple[bool, list[str]]] = []
    for word in printable(shorten(text, limit)).split():
        harmless = bool(_HARMLESS.fullmatch(word)) and not _REFERENCE.search(word)
        if stretches and stretches[-1][0] == harmless:
            stretches[-1][1].append(word)
        else:
            stretches.append((harmless, [word]))
    return " ".join(
        prices(" ".join(words)) if harmless else code(" ".join(words), 8 * limit)
        for harmless, words in stretches
    )


def prices(text: str) -> str:
    """Between two bare dollar signs, GitHub sees mathematics."""
    return text.replace("$", r"\$")


def fenced(text: str, language: str = "text") -> str:
    fence = "`" * max(3, _longest_ticks(text) + 1)
    return f"{fence}{language}\n{printable(text)}\n{fence}"


def table(headings: Sequence[str], alignment: str, rows: Iterable[Sequence[str]]) -> str:
    """`alignment` has an l or an r for each column. Cells are Markdown already."""
    rule = ["--:" if side == "r" else ":--" for side in alignment]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |"
        for row in (headings, rule, *rows)
    )


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)

"""Makes text from a user or a model safe to show."""

import re

# Control characters but tab and newline; Unicode's line separators and bidi controls;
# and the code points that UTF-8 or XML cannot carry.
HIDDEN = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069"
    r"\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """Spells out whatever could move a cursor or reorder a line. Keeps newlines and tabs."""
    return HIDDEN.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    """As `printable`, for a name or a label: it cannot start a line of its own."""
    return printable(text).replace("\n", r"\n").replace("\t", r"\t")


def shorten(text: str, limit: int) -> str:
    """Keeps the first `limit` characters, and says how many it dropped."""
    if len(text) <= limit:
        return text
    return f"{text[:limit]}… [{len(text) - limit:,} more characters]"

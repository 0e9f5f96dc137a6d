"""Text files as editors save them."""

import io
import re
from collections.abc import Iterable

from promptdiff.errors import Refusal

_FRONTMATTER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)


def decode(data: bytes, path: str) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Refusal(f"{path} is not UTF-8 text (line {line}). Save it as UTF-8.") from None
    if "\0" in text:
        raise Refusal(f"{path} is not UTF-8 text: it holds NUL bytes. Save it as UTF-8.")
    return io.StringIO(text, newline=None).read()


def split_frontmatter(text: str) -> tuple[str, str]:
    """The frontmatter without its fences, and the body without blank lines around it."""
    found = _FRONTMATTER.match(text)
    frontmatter, body = (found[1], text[found.end() :]) if found else ("", text)
    return frontmatter, body.lstrip("\n").rstrip()


def did_you_mean(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    from difflib import get_close_matches

    spellings = {name.lower(): name for name in known}
    nearest = get_close_matches(word.lower(), spellings, cutoff=cutoff)
    nearest.sort(key=lambda name: sorted(name) != sorted(word.lower()))  # swapped letters first
    return f' Did you mean "{spellings[nearest[0]]}"?' if nearest else ""

"""Text files as editors save them."""

import io
import re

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

"""Text files as editors save them."""

import io
import re

import webencodings

from promptdiff.errors import Refusal
from promptdiff.files.documents import parse_document

_FRONTMATTER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"[\w$.-]+(?=:(\s|$))")


def decode(data: bytes, path: str) -> str:
    """UTF-8, or what a byte order mark says."""
    try:
        text, _ = webencodings.decode(data, webencodings.UTF8, errors="strict")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Refusal(f"{path} is not UTF-8 text (line {line}). Save it as UTF-8.") from None
    if "\0" in text:
        raise Refusal(f"{path} is not UTF-8 text: it holds NUL bytes. Save it as UTF-8.")
    return io.StringIO(text, newline=None).read()


def split_frontmatter(text: str) -> tuple[str, str]:
    """The frontmatter without its fences, and the body without blank lines around it."""
    found = _FRONTMATTER.match(text)
    frontmatter, body = "", text
    if found and (not found[1].strip() or _is_mapping(found[1])):
        frontmatter, body = found[1], text[found.end() :]
    return frontmatter, body.lstrip("\n").rstrip()


def _is_mapping(block: str) -> bool:
    """Anything else between two rules is part of the prompt."""
    keys = [_KEY.match(line) for line in re.findall(r"^[^\s#].*", block, re.MULTILINE)]
    # An agent's description is often not valid YAML: it holds a colon, or runs on unindented.
    describes = any(key and key[0] == "description" for key in keys)
    if keys and keys[0] and (describes or all(keys)):
        return True
    try:
        value = parse_document(block, "", "yaml")
    except Refusal:
        return False
    # To YAML, a sentence with a colon in it is a mapping too.
    return isinstance(value, dict) and any(" " not in key for key in value)

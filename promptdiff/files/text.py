"""Text files as editors save them."""

import io
import re
from typing import Any

import webencodings

from promptdiff.errors import Refusal
from promptdiff.files.documents import parse_document

_FRONTMATTER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"[\w$.-]+(?=:(\s|$))")
_USUAL_KEY = re.compile(
    r"name|description|title|id|version|authors?|owners?|date|created|updated|tags|license"
    r"|metadata|model|provider|temperature|tools|allowed-tools|argument-hint|applyTo|globs|paths"
)
_SETTING_KEY = re.compile(r"[a-z$_][\w$.-]*", re.ASCII)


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
    if found and (not found[1].strip() or _is_frontmatter(found[1])):
        frontmatter, body = found[1], text[found.end() :]
    return frontmatter, body.lstrip("\n").rstrip()


def fenced_block(text: str) -> str:
    """What stands between two rules at the top, whether or not it looks like frontmatter."""
    return found[1] if (found := _FRONTMATTER.match(text)) else ""


def _is_frontmatter(block: str) -> bool:
    """To YAML, "Note: never refund." is a mapping too. What may be prose is part of the prompt."""
    keys = [_KEY.match(line) for line in re.findall(r"^[^\s#].*", block, re.MULTILINE)]
    names = [key[0] for key in keys if key]
    # An agent's description is often not valid YAML: it holds a colon, or runs on unindented.
    is_loose_mapping = keys and keys[0] and ("description" in names or all(keys))
    if is_loose_mapping and any(map(_USUAL_KEY.fullmatch, names)):
        return True
    try:
        value = parse_document(block, "", "yaml")
    except Refusal:
        # A bare value such as *.py is not valid YAML either.
        lines = (line.partition(": ") for line in block.splitlines() if line.strip())
        value = {key: each for key, _, each in lines} if keys and all(keys) else None
    return isinstance(value, dict) and (
        any(map(_USUAL_KEY.fullmatch, value))
        or all(_SETTING_KEY.fullmatch(key) and _is_setting(each) for key, each in value.items())
    )


def _is_setting(value: Any) -> bool:
    """A word, a number, a mapping or a list of those, and so no sentence."""
    if isinstance(value, list):
        return all(map(_is_setting, value))
    return not isinstance(value, str) or (value.isascii() and len(value.split()) < 2)

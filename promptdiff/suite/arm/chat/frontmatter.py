"""A file of settings between two `---` lines, and then a template."""

import re
from typing import Any, Literal

from promptdiff.errors import Refusal, within
from promptdiff.files.documents import parse_document, settled
from promptdiff.suite.reader import Reader
from promptdiff.suite.templates.template import Template

# A licence may stand above it, as comments.
FENCED = re.compile(r"(?:(?:#.*|[ \t]*)\n)*---[ \t]*\n((?s:.*?))^---[ \t]*$", re.MULTILINE)


def read_fenced(
    reader: Reader, written: str, format: Literal["prompty", "dotprompt"]
) -> tuple[dict[str, Any], Template]:
    path, text = reader.text(written)
    keys, end = None, 0
    if found := FENCED.match(text):
        settings = "\n" * text.count("\n", 0, found.start(1)) + found[1]  # on the file's lines
        keys, end = parse_document(settings, f"The frontmatter of {path}", "yaml"), found.end()
    if not isinstance(keys, dict | None) or (not end and text.lstrip().startswith("---")):
        raise Refusal(f"The frontmatter of {path} must be a mapping between two `---` lines.")
    body = text[end:].lstrip() if end else text
    above = text.count("\n", 0, len(text) - len(body))
    body = body.rstrip() if end and format == "dotprompt" else body
    if not body.strip():
        raise Refusal(f"{path} has no prompt below its frontmatter.")
    identity = {"file": reader.source.content_id(path)}
    with within(path):
        keys = settled(keys or {})
    return keys, Template(body, path, identity, path, lines_above=above, format=format)


def mapping_at(keys: dict[str, Any], name: str) -> dict[str, Any]:
    value = keys.get(name) or {}
    if not isinstance(value, dict):
        raise Refusal(f"`{name}` must be a mapping.")
    return value

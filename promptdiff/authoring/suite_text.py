"""Writes suites as YAML, and adds scenarios to one without touching the rest of its text."""

import re
import sys
import textwrap
from typing import Any

import yaml

from promptdiff.errors import Refusal
from promptdiff.files.documents import Plain, parse_document

_SHORT_LINE = 72


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_text(self, text: str) -> yaml.Node:
        style = "|" if "\n" in text else None
        # PyYAML quotes by the rules of YAML 1.1, under which 1e5 is text.
        if re.search("[\x85\u2028\u2029]", text) or not isinstance(Plain(text).resolved(), str):
            style = '"'
        return self.represent_scalar("tag:yaml.org,2002:str", str(text), style)

    def represent_items(self, items: list[Any]) -> yaml.Node:
        return self.represent_sequence("tag:yaml.org,2002:seq", items, _fits_a_line(items))

    def represent_keys(self, keys: dict[str, Any]) -> yaml.Node:
        is_inline = "type" in keys and _fits_a_line(keys)
        return self.represent_mapping("tag:yaml.org,2002:map", keys, is_inline)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(list, _Dumper.represent_items)
_Dumper.add_representer(dict, _Dumper.represent_keys)


def _fits_a_line(value: Any) -> bool:
    has_mappings = isinstance(value, list) and any(isinstance(item, dict) for item in value)
    return not has_mappings and len(shown := repr(value)) <= _SHORT_LINE and "\\n" not in shown


def as_yaml(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=sys.maxsize)


def with_scenarios(data: bytes, path: str, items: str) -> bytes:
    """The suite file with `items` after its last scenario.

    `items` is a YAML list with no indent, and may have comments. No byte of the suite is lost,
    except the `[]` or `null` of an empty list.
    """
    if not path.endswith((".yaml", ".yml")):
        raise Refusal(f"{path} is not YAML, so scenarios cannot be added to it.")
    try:
        text = data.decode()
    except UnicodeDecodeError:
        raise Refusal(f"{path} is not UTF-8, so scenarios cannot be added to it.") from None
    mark = "\ufeff" * text.startswith("\ufeff")
    text, line_end = text.removeprefix(mark), "\r\n" if "\r\n" in text else "\n"
    text += line_end * (not text.endswith("\n"))
    before = parse_document(text, path)
    head, indent, tail = _split(text)
    added = textwrap.indent(items, " " * indent, lambda line: line != "\n")
    joined = head + added.replace("\n", line_end) + tail
    old = before.get("scenarios") if isinstance(before, dict) else None
    scenarios = [*(old if isinstance(old, list) else []), *parse_document(items, path)]
    try:
        is_right = parse_document(joined, path) == before | {"scenarios": scenarios}
    except (Refusal, TypeError):
        is_right = False
    if not is_right or (isinstance(old, dict) and old):
        raise Refusal(f"{path}: to add to `scenarios`, write it as a list with a - for each item.")
    return (mark + joined).encode()


def _split(text: str) -> tuple[str, int, str]:
    """The text before a new scenario, the column of its dash, and the text after it."""
    top = yaml.compose(text, yaml.SafeLoader)
    pairs = top.value if isinstance(top, yaml.MappingNode) else []
    found = next((n for n, (key, _) in enumerate(pairs) if key.value == "scenarios"), None)
    if found is None:
        return text + ("scenarios:\r\n" if "\r\n" in text else "scenarios:\n"), 2, ""
    key, value = pairs[found]
    end = pairs[found + 1][0].start_mark.index if pairs[found + 1 :] else len(text)
    # Blank lines and unindented comments above the next key belong to that key.
    lines = text[:end].splitlines(keepends=True)
    while re.match(r"#|\s*$", lines[-1]):
        end -= len(lines.pop())
    if isinstance(value, yaml.SequenceNode) and value.value:
        dash = re.search(r"^( *)-\s", text[key.end_mark.index : end], re.MULTILINE)
        return text[:end], len(dash[1]) if dash else 0, text[end:]
    start, stop = value.start_mark.index, value.end_mark.index
    return text[:start].rstrip(" ") + text[stop:end], 2, text[end:]

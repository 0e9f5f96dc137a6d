"""Writes suites as YAML, and adds scenarios to one without touching the rest of its text."""

import json
import re
import sys
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import yaml

from promptdiff.errors import Refusal
from promptdiff.files.documents import Plain, parse_document, settled

_SHORT_LINE = 72
_EMPTY_IN_TOML = re.compile(r"^scenarios *= *\[\s*\] *(\r?\n)?", re.MULTILINE)
_JSON_KEY = re.compile(r'\s*[{,]\s*"((?:\\.|[^"\\])*)"\s*:\s*')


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

    `items` is a YAML list with no indent, and each may have a line of comment above it. Nothing of
    the suite is lost, except the `[]` or `null` of an empty list.
    """
    try:
        text = data.decode()
    except UnicodeDecodeError:
        raise Refusal(f"{path} is not UTF-8, so scenarios cannot be added to it.") from None
    mark = "\ufeff" * text.startswith("\ufeff")
    text, line_end = text.removeprefix(mark), "\r\n" if "\r\n" in text else "\n"
    text += line_end * (not text.endswith("\n"))
    before = parse_document(text, path)
    old = before.get("scenarios") if isinstance(before, dict) else None
    insert, shape = _SYNTAXES.get(path.rpartition(".")[2].lower(), _SYNTAXES["json"])
    if isinstance(before, dict) and not (isinstance(old, dict) and old):
        with suppress(Refusal):
            head, added, tail, new = insert(text, items)
            joined = head + added.replace("\n", line_end) + tail
            scenarios = [*(old if isinstance(old, list) else []), *new]
            if parse_document(joined, path) == before | {"scenarios": scenarios}:
                return (mark + joined).encode()
    raise Refusal(f"{path}: to add to `scenarios`, write it as {shape}.")


class _Insertion(NamedTuple):
    head: str
    added: str
    tail: str
    scenarios: list[Any]  # as the added text must read back


def _into_yaml(text: str, items: str) -> _Insertion:
    head, indent, tail = _split(text)
    added = textwrap.indent(items, " " * indent, lambda line: line != "\n")
    return _Insertion(head, added, tail, parse_document(items, "", "yaml"))


def _into_json(text: str, items: str) -> _Insertion:
    """JSON has no comments, but a suite's `//` key is one."""
    new = [({"//": remark} if remark else {}) | each for remark, each in _with_remarks(items)]
    step = found[1] if (found := re.search(r'^([ \t]+)"', text, re.MULTILINE)) else "  "
    lines = json.dumps({"scenarios": new}, indent=step, ensure_ascii=False).split("\n")
    start, end = _value_of_scenarios(text)
    if start == end:
        head, added = text[:end].rstrip(), "\n" + "\n".join(lines[1:-1])
    elif json.loads(text[start:end]):
        head, added = text[: end - 1].rstrip(), "\n" + "\n".join(lines[2:-2])
    else:
        return _Insertion(text[:start], "\n".join(["[", *lines[2:-1]]), text[end:], new)
    return _Insertion(head, "," * (not head.endswith("{")) + added, text[len(head) :], new)


def _value_of_scenarios(text: str) -> tuple[int, int]:
    """In a JSON object. If it has no such key, the empty place before its closing brace."""
    decoder, end = json.JSONDecoder(), 0
    while key := _JSON_KEY.match(text, end):
        end = decoder.raw_decode(text, key.end())[1]
        if key[1] == "scenarios":
            return key.end(), end
    return text.rindex("}"), text.rindex("}")


def _into_toml(text: str, items: str) -> _Insertion:
    text, lines, new = _EMPTY_IN_TOML.sub("", text, count=1), [], _with_remarks(items)
    for remark, scenario in new:
        lines += ["", *([f"# {remark}"] if remark else []), "[[scenarios]]", *_toml_keys(scenario)]
    return _Insertion(text, "\n".join([*lines, ""]), "", [scenario for _, scenario in new])


def _toml_keys(keys: dict[str, Any]) -> Iterator[str]:
    for key, value in keys.items():
        name = key if re.fullmatch(r"[\w-]+", key, re.ASCII) else _as_toml(key)
        yield f"{name} = {_as_toml(value)}"


def _as_toml(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(_toml_keys(value))}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_as_toml, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def _with_remarks(items: str) -> list[tuple[str, dict[str, Any]]]:
    remarks = re.findall(r"^(?:# (.*)\n)?- ", items, re.MULTILINE)
    return list(zip(remarks, settled(parse_document(items, "", "yaml")), strict=True))


_SYNTAXES = {
    **dict.fromkeys(("yaml", "yml"), (_into_yaml, "a list with a - for each item")),
    "json": (_into_json, "a list"),
    "toml": (_into_toml, "[[scenarios]] tables"),
}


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

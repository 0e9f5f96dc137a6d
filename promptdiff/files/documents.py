"""YAML, JSON and TOML, parsed into plain values."""

import json
import re
from collections.abc import Iterator
from typing import Any

from promptdiff import limits
from promptdiff.errors import Refusal

DOCUMENT_SUFFIXES = (".yaml", ".yml", ".json", ".toml")

_INTEGER = re.compile(r"[-+]?\d[\d_]{0,40}(?<!_)", re.ASCII)
_FLOAT = re.compile(r"[-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d{1,2})?", re.ASCII)
_TYPED = ("int", "float", "bool", "null")
_LINE_BREAK = re.compile("[\n\x85\u2028\u2029]")
# A comment is usually set off by a space after its #, or by two before it.
_HASH_IN_TEXT = re.compile(r" #[^\s#]| +#\d")
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}


class Plain(str):
    """An unquoted YAML scalar. Whether `no` or `1.10` is text depends on the key it is under."""

    __slots__ = ()

    def resolved(self) -> Any:
        if self.lower() in _WORDS:
            return _WORDS[self.lower()]
        if re.fullmatch(r"0\d+", self):
            return str(self)  # a code, such as 007
        if _INTEGER.fullmatch(self):
            return int(self.replace("_", ""))
        return float(self) if _FLOAT.fullmatch(self) else str(self)


class Cut(Plain):
    """An unquoted scalar that ends at a # which may be meant as text, as in `Order #A12`."""

    line: int


def check_not_cut(value: Any, *, least_words: int = 0) -> None:
    """For values that are prose. Elsewhere, as in `runs: 3 #quick`, the # does start a comment."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            check_not_cut(item, least_words=least_words)
    elif isinstance(value, Cut) and len(value.split()) >= least_words:
        if value and not isinstance(value.resolved(), str):
            return
        raise Refusal(
            f'line {value.line}: " #" starts a comment and cuts the text short. Quote the text, '
            "or put a space after the # of a comment."
        )


class Tagged:
    """A value such as `!include x`, which is an error only where it is used."""

    def __init__(self, tag: str, line: int) -> None:
        self.problem = f"the YAML tag {tag} on line {line} cannot be read. Write the value out."


def is_comment_key(key: str) -> bool:
    return key in ("$schema", "description") or key.startswith(("_", "//", "x-"))


def settled(value: Any) -> Any:
    """Gives unquoted YAML scalars their types, for values whose key declares none."""
    if isinstance(value, dict):
        return {key: settled(item) for key, item in value.items()}
    if isinstance(value, list):
        return [settled(item) for item in value]
    if isinstance(value, Plain):
        return value.resolved()
    if isinstance(value, Tagged):
        raise Refusal(value.problem)
    return value if isinstance(value, str | int | float | None) else str(value)


def parse_document(text: str, path: str, syntax: str | None = None) -> Any:
    """A file of no known suffix is JSON, as it is to the npm tool."""
    syntax = syntax or path.rpartition(".")[2].lower()
    try:
        if syntax in ("yaml", "yml"):
            return _parse_yaml(text)
        if syntax == "toml":
            import tomllib

            return tomllib.loads(text)
        return json.loads(text, object_pairs_hook=_unique_keys, parse_constant=_no_constant)
    except RecursionError:
        raise Refusal(f"{path} is nested too deeply.") from None
    except ValueError as error:
        if re.search(r"^<{7} ", text, re.MULTILINE):
            raise Refusal(f"{path} holds merge conflict markers. Resolve them first.") from None
        language = {"yaml": "YAML", "yml": "YAML", "toml": "TOML"}.get(syntax, "JSON")
        raise Refusal(f"{path} is not valid {language}: {error}") from None


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping and not is_comment_key(key):
            raise ValueError(f'the key "{key}" is given twice. Remove one.')
        mapping[key] = value
    return mapping


def _no_constant(word: str) -> None:
    raise ValueError(f"{word} is not a JSON number")


def _parse_yaml(text: str) -> Any:
    import yaml

    try:
        loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
        return _YamlBuilder(yaml.parse(text, loader), _LINE_BREAK.split(text)).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        written = "".join(text.split("\n")[line : line + 1])
        if "\t" in written[: len(written) - len(written.lstrip())]:
            fix = "Indent with spaces, not tabs."
        else:
            fix = 'Check the indentation, and quote text with ": ", " #" or a leading sign.'
        raise ValueError(f"line {line + 1}: {error.problem}. {fix}") from None
    except yaml.YAMLError as error:
        raise ValueError(str(error).partition("\n")[0]) from None


class _YamlBuilder:
    """Builds values from parser events, which still tell a quoted scalar from a plain one."""

    def __init__(self, events: Iterator[Any], lines: list[str]) -> None:
        self._events = events
        self._lines = lines
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = 0

    def document(self) -> Any:
        documents = [
            self._value(next(self._events))
            for event in self._events
            if type(event).__name__ == "DocumentStartEvent"
        ]
        documents = [document for document in documents if document != ""]
        if len(documents) > 1:
            raise ValueError("it holds several documents, separated by ---. Keep one.")
        return documents[0] if documents else None

    def _value(self, event: Any) -> Any:
        kind, size_before = type(event).__name__, self._size
        value: Any
        if kind == "AliasEvent":
            if event.anchor not in self._anchors:
                raise _fault(event, f"*{event.anchor} names no anchor. If it is text, quote it.")
            value, size = self._anchors[event.anchor]
            self._grow(size)
            return value
        self._grow(1)
        tag = (event.tag or "!").removeprefix("tag:yaml.org,2002:")
        if kind == "ScalarEvent":
            value = self._plain(event) if event.implicit[0] or tag in _TYPED else event.value
        elif kind == "SequenceStartEvent":
            value = [self._value(item) for item in self._until("SequenceEndEvent")]
        else:
            value = self._mapping()
        if tag not in (*_TYPED, "!", "str", "seq", "map"):
            value = Tagged(event.tag, event.start_mark.line + 1)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._size - size_before)
        return value

    def _mapping(self) -> dict[str, Any]:
        own: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        for event in self._until("MappingEndEvent"):
            key = self._value(event)
            if not isinstance(key, str):
                raise _fault(event, "text that starts with {{ or [ needs quotes around it.")
            value = self._value(next(self._events))
            if key == "<<":
                for parent in value if isinstance(value, list) else [value]:
                    if not isinstance(parent, dict):
                        raise _fault(event, "<< takes a mapping, or a list of them.")
                    inherited = parent | inherited
            elif key in own and not is_comment_key(key):
                raise _fault(event, f'the key "{key}" is given twice. Remove one.')
            else:
                own[str(key)] = value
        return inherited | own

    def _plain(self, event: Any) -> Plain:
        end = event.end_mark
        if end.line < len(self._lines) and _HASH_IN_TEXT.match(self._lines[end.line], end.column):
            cut = Cut(event.value)
            cut.line = end.line + 1
            return cut
        return Plain(event.value)

    def _until(self, closing: str) -> Iterator[Any]:
        while type(event := next(self._events)).__name__ != closing:
            yield event

    def _grow(self, size: int) -> None:
        self._size += size
        if self._size > limits.SUITE_VALUES:
            raise ValueError(f"it expands to more than {limits.SUITE_VALUES:,} values.")


def _fault(event: Any, message: str) -> ValueError:
    return ValueError(f"line {event.start_mark.line + 1}: {message}")


Step = str | int

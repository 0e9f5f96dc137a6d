"""Fits a parsed document to the suite format, or says which key does not fit and why."""

import json
import math
import re
import shlex
from collections.abc import Callable
from functools import cache
from typing import Any

import msgspec
from msgspec import inspect

from promptdiff.contracts.folders import place_of
from promptdiff.errors import Refusal, did_you_mean, within
from promptdiff.files.documents import Plain, Tagged, check_not_cut, is_comment_key, settled
from promptdiff.suite.format.keys import NAMED_METRICS, Suite

_SWITCHES = {"yes": True, "on": True, "no": False, "off": False}
# Keys that hold what is sent to the model, or what is looked for in its answer.
_PROSE_KEYS = (
    *("prompt", "messages", "followUps", "toolResults", "vars"),
    *("equals", "contains", "notContains", "regex", "assert", "schema"),
    *("anyOf", "criteria", "reference", "context"),
)
_TYPE_WORDS = {
    "`object`": "a mapping",
    "`array`": "a list",
    "`str`": "text",
    "`int`": "a whole number",
    "`float`": "a number",
    "`bool`": "true or false",
}


@cache
def _suite_type() -> inspect.Type:
    return inspect.type_info(Suite)


def to_suite(document: dict[str, Any], path: str) -> Suite:
    try:
        return msgspec.convert(document, Suite)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$")
        problem = problem.replace(" | null", "").replace("Object missing required field", "needs")
        for name, words in _TYPE_WORDS.items():
            problem = problem.replace(name, words)
        problem = re.sub(r"of length >= 1", "that is not empty", problem)
        place = place.strip(".`").replace(f".{NAMED_METRICS}", "")
        raise Refusal(f"{path}: {place}: {problem[0].lower()}{problem[1:]}.") from None


class SuiteDecoder:
    """Drops comment keys, types YAML's plain scalars and moves paths. msgspec does the rest."""

    def __init__(
        self, path: str, move: Callable[[str], str], is_file: Callable[[str], bool]
    ) -> None:
        self._path = path
        self._move = move
        self._is_file = is_file

    def suite(self, document: Any) -> dict[str, Any]:
        if not isinstance(document, dict):
            found = "is empty" if document is None else "is not a mapping of keys"
            raise Refusal(f"{self._path} {found}. A suite needs `model` and `scenarios`.")
        keys: dict[str, Any] = self._fit(document, _suite_type(), "")
        return keys

    def _fit(self, value: Any, wanted: inspect.Type, place: str) -> Any:
        if isinstance(value, Tagged):
            raise self._refusal(place, value.problem)
        match wanted:
            case inspect.Metadata():
                return self._fit_role(value, wanted, place)
            case inspect.UnionType():
                return self._fit(value, self._choose(value, wanted.types, place), place)
            case inspect.StructType() if isinstance(value, dict):
                return self._fit_keys(value, wanted, place)
            case inspect.DictType() if isinstance(value, dict):
                return {
                    key: self._fit(item, wanted.value_type, f"{place}.{key}")
                    for key, item in value.items()
                    if not _is_comment_among(key, wanted)
                }
            case inspect.ListType():
                items = value if isinstance(value, list) else [value]
                return [
                    self._fit(item, wanted.item_type, f"{place}[{index}]")
                    for index, item in enumerate(items)
                ]
            case inspect.LiteralType() if value not in wanted.values:
                known = [str(choice) for choice in wanted.values]
                hint = did_you_mean(str(value), known)
                raise self._refusal(place, f'"{value}" is not one of {", ".join(known)}.{hint}')
            case inspect.StrType() | inspect.LiteralType():
                return self._fit_text(value, place)
            case inspect.BoolType() if isinstance(value, Plain):
                return _SWITCHES.get(value.lower(), value.resolved())
        value = settled(value)
        if isinstance(value, float) and not math.isfinite(value):
            raise self._refusal(place, "is not a finite number.")
        if isinstance(wanted, inspect.IntType) and isinstance(value, float) and value.is_integer():
            return int(value)
        return value

    def _fit_text(self, value: Any, place: str) -> Any:
        if isinstance(value, dict):
            raise self._refusal(place, 'expected text. Quote it if it holds ": " or starts with {.')
        if type(value) in (int, float):
            return json.dumps(value)
        if isinstance(value, str) and not value.isascii() and re.search("[\ud800-\udfff]", value):
            raise self._refusal(place, "holds half of a \\u escape pair.")
        return str(value) if isinstance(value, str) else settled(value)

    def _fit_keys(self, value: dict[str, Any], wanted: inspect.StructType, place: str) -> Any:
        fields = {field.encode_name: field.type for field in wanted.fields}
        fitted: dict[str, Any] = {}
        metrics = fields.pop(NAMED_METRICS, None)
        for key, item in value.items():
            if key == wanted.tag_field:
                fitted[key] = str(item)
            elif key in fields:
                if key in _PROSE_KEYS:
                    with within(self._path):
                        check_not_cut(item)
                if not _is_blank(item, key):
                    fitted[key] = self._fit(item, fields[key], f"{place}.{key}")
            elif metrics and not is_comment_key(key) and _is_allowance(item):
                fitted.setdefault(NAMED_METRICS, {}).update(self._fit({key: item}, metrics, place))
            elif not is_comment_key(key):
                hint = did_you_mean(key, fields) or f" The keys here are {', '.join(fields)}."
                raise self._refusal(place, f'unknown key "{key}".{hint}')
        return fitted

    def _fit_role(self, value: Any, wanted: inspect.Metadata, place: str) -> Any:
        role = (wanted.extra or {}).get("role")
        if role == "binding":
            return self._fit_binding(value)
        if role == "inputs" and not isinstance(value, dict):
            # The command names each as it is written, even in a suite that extends this file.
            items = value if isinstance(value, list) else [value]
            value = {str(self._fit_text(item, place)): item for item in items}
        fitted = self._fit(value, wanted.type, place)
        if role == "turn" and isinstance(value, dict) and isinstance(value.get("content"), Plain):
            typed = str(value["content"])
            return fitted | {"content": None if fitted["content"] is None else typed}
        if role == "setting":
            return self._move_selectors(fitted)
        return self._move(fitted) if isinstance(fitted, str) and fitted else fitted

    def _fit_binding(self, value: Any) -> Any:
        if isinstance(value, dict) and set(value) == {"file"}:
            return {"file": self._move(str(value["file"]))}
        if isinstance(value, dict) and set(value) == {"text"} and isinstance(value["text"], str):
            return {"text": str(value["text"])}
        # 007 and 1.10 are codes, not numbers: a number would not be rendered as it was typed.
        if isinstance(value, Plain) and json.dumps(value.resolved()) != value:
            value = str(value)
        value = settled(value)
        if isinstance(value, str) and (moved := self._move(value)) != value:
            return {"file": moved} if self._is_file(moved) else {"text": value}
        return value

    def _move_selectors(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {
            key: self._move(item)
            if key == "from" and isinstance(item, str)
            else self._move_selectors(item)
            for key, item in value.items()
        }

    def _choose(self, value: Any, options: tuple[inspect.Type, ...], place: str) -> inspect.Type:
        structs = [option for option in options if isinstance(option, inspect.StructType)]
        if isinstance(value, dict) and len(structs) > 1:
            tags = {str(struct.tag): struct for struct in structs}
            tag = str(value.get("type", ""))
            if tag in ("", "file") and "file" in value:
                raise self._refusal(place, _instead_of_grader_file(value))
            if tag not in tags:
                problem = f'unknown type "{tag}"' if tag else "needs a `type`"
                hint = did_you_mean(tag, tags)
                raise self._refusal(place, f"{problem}: one of {', '.join(tags)}.{hint}")
            return tags[tag]
        fitting: tuple[type[inspect.Type], ...]
        if isinstance(value, dict):
            fitting = (inspect.StructType, inspect.DictType)
        elif isinstance(value, list):
            fitting = (inspect.ListType,)
        elif isinstance(settled(value), str):
            fitting = (inspect.StrType, inspect.Metadata, inspect.BoolType)
        else:
            fitting = (inspect.BoolType, inspect.FloatType)
        return next((option for option in options if isinstance(option, fitting)), options[0])

    def _refusal(self, place: str, problem: str) -> Refusal:
        return Refusal(": ".join(part for part in (self._path, place.lstrip("."), problem) if part))


def _instead_of_grader_file(grader: dict[str, Any]) -> str:
    file, name = str(grader["file"]), str(grader.get("name", "NAME"))
    flags = shlex.join(["--file", place_of(file), "--name", name])
    command = f"bunx @theaiteam/promptdiff grade {flags}"
    kept = {key: settled(grader[key]) for key in ("cwd", "timeoutMs") if key in grader}
    same = json.dumps(
        {"type": "command", "command": command, "inputs": [file], **kept}, default=str
    )
    return (
        f"{file} is a TypeScript grader file, which only the npm tool runs. "
        f"This grader does the same:\n  {same}"
    )


def _is_allowance(value: Any) -> bool:
    is_switch = isinstance(value, Plain) and value.lower() in _SWITCHES
    return is_switch or isinstance(settled(value), dict | bool)


def _is_comment_among(key: str, wanted: inspect.DictType) -> bool:
    """In a mapping of the user's own keys, `x-api-key` or `description` is not a comment."""
    prices = isinstance(wanted.value_type, inspect.StructType)
    return key.startswith("//") or (prices and key.startswith("_"))


def _is_blank(value: Any, key: str) -> bool:
    """An empty or null value counts as left out. Under a text check, `null` is the word."""
    if not isinstance(value, Plain):
        return value is None
    return (
        value == ""
        if key in ("equals", "contains", "notContains", "anyOf")
        else value.resolved() is None
    )

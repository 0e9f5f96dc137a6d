"""Reads a suite file, along with those it extends."""

import posixpath
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from promptdiff import limits
from promptdiff.contracts.folders import SUITE_SUFFIXES
from promptdiff.errors import Refusal
from promptdiff.files.documents import parse_document
from promptdiff.files.source import Source
from promptdiff.files.text import decode
from promptdiff.runners.registry import RUNNERS
from promptdiff.suite.format.decoding import SuiteDecoder, to_suite
from promptdiff.suite.format.keys import NAMED_METRICS, JudgeDefaults, Suite

_MERGED_BY_KEY = ("requestParams", "pricing", "headers", "gate", "sandbox", "render", "files")
_OF_AN_ENDPOINT = ("apiKeyEnv", "headers")


@dataclass(frozen=True)
class SuiteFile:
    path: str
    keys: Suite
    extended: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.keys.name or name_from_path(self.path)

    @property
    def has_scenarios(self) -> bool:
        keys = self.keys
        return any(key is not None for key in (keys.scenarios, keys.prompt, keys.prompt_file))


def name_from_path(path: str) -> str:
    folder, file = posixpath.split(path)
    if file.endswith(SUITE_SUFFIXES):
        return file.rpartition(".promptdiff.")[0] or posixpath.basename(folder) or "suite"
    return posixpath.splitext(file)[0]


def read_suite(source: Source, path: str) -> SuiteFile:
    extended: list[str] = []
    document = _read_layers(source, path, [], extended)
    keys = to_suite(document, path)
    if keys.judge:
        keys = to_suite(_with_judge_defaults(document, document["judge"]), path)
    return SuiteFile(path, keys, tuple(extended))


def _with_judge_defaults(holder: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """`holder` is the suite, or a scenario. A key is never passed on to another endpoint."""

    def completed(grader: Any) -> Any:
        if isinstance(grader, list):
            return [completed(each) for each in grader]
        if grader["type"] not in ("judge", "pairwise"):
            return grader
        runner = defaults.get("runner", JudgeDefaults().runner)
        if grader.get("runner", runner) != runner:
            return {key: defaults[key] for key in defaults.keys() & {"minAccuracy"}} | grader
        is_elsewhere = grader.get("baseUrl", defaults.get("baseUrl")) != defaults.get("baseUrl")
        withheld = _OF_AN_ENDPOINT if is_elsewhere else ()
        return {key: value for key, value in defaults.items() if key not in withheld} | grader

    holder = dict(holder)
    if "grader" in holder:
        holder["grader"] = completed(holder["grader"])
    if "scenarios" in holder:
        holder["scenarios"] = [_with_judge_defaults(each, defaults) for each in holder["scenarios"]]
    return holder


def _read_layers(
    source: Source, path: str, children: list[str], extended: list[str]
) -> dict[str, Any]:
    document = _read_layer(source, path, children[0] if children else path)
    merged: dict[str, Any] = {}
    for written in document.pop("extends", []):
        parent = source.locate(posixpath.dirname(path), str(written))
        if parent in (path, *children):
            raise Refusal(f"{path}: extends: {parent} extends itself. Break the circle.")
        if source.kind(parent) != "file":
            raise Refusal(f"{path}: extends: {parent} does not exist.")
        extended.append(parent)
        layer = _read_layers(source, parent, [*children, path], extended)
        to_suite(layer, parent)
        layer.pop("name", None)
        merged = _merge(merged, layer, _MERGED_BY_KEY)
    runner = RUNNERS.get(str(document.get("runner")))
    if runner and not runner.takes_endpoint:
        merged.pop("baseUrl", None)  # it is for the suites that keep the shared runner
    return _merge(merged, document, _MERGED_BY_KEY)


def _read_layer(source: Source, path: str, suite_path: str) -> dict[str, Any]:
    """One file's keys, with its paths made relative to the suite that extends it."""
    if source.kind(path) != "file":
        raise Refusal(f"The suite file {path} does not exist.")
    data = source.read(path)
    if len(data) > limits.SUITE_BYTES:
        limit = limits.SUITE_BYTES // limits.MEBIBYTE
        raise Refusal(f"{path} is over the limit of {limit} MiB. Move its cases to a dataset.")
    suite_folder = posixpath.dirname(suite_path)
    way = posixpath.relpath(posixpath.dirname(path) or ".", suite_folder or ".")
    if way == ".":
        return dict(_unmoved(data, path))
    decoder = SuiteDecoder(
        path,
        move=lambda written: posixpath.join(way, written),
        is_file=lambda written: names_file(source, suite_folder, written),
    )
    return decoder.suite(parse_document(decode(data, path), path))


@lru_cache(maxsize=8)
def _unmoved(data: bytes, path: str) -> dict[str, Any]:
    """Cached, since a walk through history reads the same file at each commit."""
    decoder = SuiteDecoder(path, move=lambda written: written, is_file=lambda written: False)
    return decoder.suite(parse_document(decode(data, path), path))


def names_file(source: Source, folder: str, value: str) -> bool:
    """Whether a binding's value names a file. It may be any text, even a paragraph."""
    if not value or len(value) > 1024 or "\n" in value or "\0" in value:
        return False
    return source.kind(source.locate(folder, value)) == "file"


def _merge(
    parent: dict[str, Any], child: dict[str, Any], by_key: tuple[str, ...]
) -> dict[str, Any]:
    merged = parent | child
    for key in by_key:
        if isinstance(parent.get(key), dict) and isinstance(child.get(key), dict):
            merged[key] = _merge(parent[key], child[key], ("vars", NAMED_METRICS))
    return merged

"""A config's tests, from wherever they are kept, each with its defaults merged in."""

import itertools
import math
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from promptdiff import limits
from promptdiff.authoring.importing.draft import Draft, Keys, NotCarried
from promptdiff.authoring.importing.promptfoo import files
from promptdiff.authoring.importing.promptfoo.table_rows import case_of
from promptdiff.authoring.importing.reading import as_list, json_lines, read_bytes
from promptdiff.errors import Refusal
from promptdiff.suite.bench.datasets import read_rows

TABLES = (".csv", ".tsv", ".xlsx", ".xls")
_INHERITED = ("threshold", "prompts", "providers", "provider", "assertScoringFunction")


class Case(NamedTuple):
    place: str
    keys: Keys


def default_test(config: Keys, folder: str) -> Keys:
    try:
        return _checked(files.loaded(config.get("defaultTest") or {}, folder), folder)
    except NotCarried as reason:
        raise Refusal(f"defaultTest, which every test uses, cannot be read: {reason}.") from None


def read_cases(draft: Draft, config: Keys, folder: str, default: Keys) -> list[Case]:
    written = list(_cases(draft, config.get("tests"), "tests", folder))
    written += _scenario_cases(draft, config, folder)
    if not (config.get("tests") or config.get("scenarios")):
        written = [Case("defaultTest", _checked({}, folder))]
    cases: list[Case] = []
    for place, keys in written:
        merged = {key: default[key] for key in _INHERITED if key in default} | _over(default, keys)
        if merged["options"].get("disableDefaultAsserts"):
            merged["assert"] = keys["assert"]
        try:
            cases += [
                Case(place, merged | {"vars": each}) for each in _combinations(merged, folder)
            ]
        except NotCarried as reason:
            draft.leave_out("test", place, reason)
        if len(cases) > limits.SCENARIOS:
            raise Refusal(f"{draft.source} is over the limit of {limits.SCENARIOS:,} tests.")
    return cases


def _over(under: Keys, case: Keys) -> Keys:
    return case | {
        "vars": under["vars"] | case["vars"],
        "options": under["options"] | case["options"],
        "assert": under["assert"] + case["assert"],
    }


def _scenario_cases(draft: Draft, config: Keys, folder: str) -> Iterator[Case]:
    """promptfoo's `scenarios` run each of their tests under each of their `config` entries."""
    for number, written in enumerate(as_list(config.get("scenarios"))):
        place = f"scenarios[{number}]"
        try:
            paths = files.matches(folder, written) if isinstance(written, str) else []
            found = [each for path in paths for each in as_list(files.document_in(path))]
            if not all(isinstance(each, dict) for each in found or [written]):
                raise NotCarried("it is not a mapping of `config` and `tests`")
        except NotCarried as reason:
            draft.leave_out("test", place, reason)
            continue
        for scenario in found or [written]:
            settings = list(
                _cases(draft, scenario.get("config") or [{}], f"{place}.config", folder)
            )
            tests = list(_cases(draft, scenario.get("tests") or [{}], f"{place}.tests", folder))
            for setting, test in itertools.product(settings, tests):
                yield Case(test.place, setting.keys | _over(setting.keys, test.keys))


def _cases(draft: Draft, written: Any, key: str, folder: str) -> Iterator[Case]:
    for number, item in enumerate(as_list(written)):
        place = f"{key}[{number}]" if isinstance(written, list) else key
        item = item["path"] if isinstance(item, dict) and "path" in item else item
        try:
            found = (
                list(_in_files(item, folder)) if isinstance(item, str) else [(place, item, folder)]
            )
        except NotCarried as reason:
            draft.leave_out("test", place, reason)
            continue
        for inner_place, keys, own_folder in found:
            try:
                is_row = isinstance(keys, _Row)
                yield Case(inner_place, _checked(case_of(keys) if is_row else keys, own_folder))
            except NotCarried as reason:
                draft.leave_out("test", inner_place, reason)


class _Row(dict[str, str]):
    """Of a table."""


def _in_files(written: str, folder: str) -> Iterator[tuple[str, Any, str]]:
    if re.match(r"(?!file:)\w+://", written):
        raise NotCarried("the tests are fetched from a service. Save them as CSV or JSONL")
    if files.is_code(written):
        raise NotCarried("the tests are made by code, which import does not run")
    if re.search(r"\.xlsx?#", written):
        raise NotCarried("it names one sheet of a workbook. Save that sheet as CSV")
    for path in files.matches(folder, written):
        name = os.path.relpath(path, folder)
        if path.lower().endswith(TABLES):
            try:
                rows = read_rows(read_bytes(path), path)
            except Refusal as refusal:
                raise NotCarried(str(refusal).removesuffix(".")) from None
            found: list[tuple[str, Any]] = [(f"row {n}", _Row(r)) for n, r in enumerate(rows, 1)]
        elif path.endswith(".jsonl"):
            found = list(json_lines(files.text_in(path)))
        elif path.endswith(files.DOCUMENTS):
            found = [
                (f"item {n}", each) for n, each in enumerate(as_list(files.document_in(path)), 1)
            ]
        else:
            raise NotCarried(f"{name} is not YAML, JSON, JSONL, CSV or a workbook")
        for place, keys in found:
            yield f"{name} {place}", keys, os.path.dirname(path)


def _checked(keys: Any, folder: str) -> Keys:
    """With `vars`, `options` and `assert` all there, and of the right kinds."""
    if not isinstance(keys, dict):
        raise NotCarried(keys if isinstance(keys, ValueError) else "it is not a mapping of keys")
    variables = keys.get("vars") or {}
    if isinstance(variables, str | list):
        paths = [path for each in as_list(variables) for path in files.matches(folder, str(each))]
        documents = [files.document_in(path) for path in paths]
        are_mappings = all(isinstance(each, dict) for each in documents)
        variables = {k: v for each in documents for k, v in each.items()} if are_mappings else None
    options = keys.get("options") or {}
    if not isinstance(variables, dict) or not isinstance(options, dict):
        raise NotCarried("its `vars` or `options` is not a mapping")
    listed = as_list(keys.get("assert"))
    assertions = [each for item in listed for each in as_list(files.loaded(item, folder))]
    return keys | {"vars": variables, "options": options, "assert": assertions}


def _combinations(case: Keys, folder: str) -> list[Keys]:
    """A list of texts, or a glob, stands for one test with each."""

    def choices(value: Any) -> list[Any]:
        if case["options"].get("disableVarExpansion"):
            return [value]
        if files.is_file(value) and not files.is_code(value):
            paths = files.matches(folder, value)
            return [files.FILE + os.path.relpath(path, folder) for path in paths]
        return value if isinstance(value, list) and value and isinstance(value[0], str) else [value]

    each = [choices(value) for value in case["vars"].values()]
    if math.prod(map(len, each)) > limits.SCENARIOS:
        raise NotCarried(f"its lists combine into over {limits.SCENARIOS:,} tests")
    return [dict(zip(case["vars"], values, strict=True)) for values in itertools.product(*each)]

"""A config's tests, from wherever they are kept, each with its defaults merged in."""

import itertools
import json
import math
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from promptdiff import limits
from promptdiff.authoring.importing.draft import Draft, Keys, NotCarried
from promptdiff.authoring.importing.promptfoo import files, running
from promptdiff.authoring.importing.promptfoo.hooks import after_hooks, transformed
from promptdiff.authoring.importing.promptfoo.table_rows import case_of
from promptdiff.authoring.importing.reading import as_list, json_lines, read_bytes
from promptdiff.authoring.importing.secrets import keys_in
from promptdiff.errors import Refusal
from promptdiff.suite.bench.datasets import read_rows

TABLES = (".csv", ".tsv", ".xlsx", ".xls")
_MADE_ONCE = "{} ran once, now. An edit to it changes no test until you import again"
_INHERITED = ("threshold", "prompts", "providers", "provider", "assertScoringFunction")


class Case(NamedTuple):
    place: str
    keys: Keys


def read_cases(draft: Draft, config: Keys, folder: str) -> tuple[Keys, list[Case]]:
    """The default test, and the tests in the order that promptfoo runs them."""
    with running.Node(draft) as node:
        return _read_cases(draft, node, config, folder)


def _read_cases(
    draft: Draft, node: running.Node, config: Keys, folder: str
) -> tuple[Keys, list[Case]]:
    default = _default_test(config, folder)
    written = list(_cases(draft, config.get("tests"), "tests", folder))
    has_tests = bool(config.get("tests") or config.get("scenarios"))
    if config.get("extensions"):
        before = config | {"defaultTest": default, "tests": [each.keys for each in written]}
        # As promptfoo gives them, so that a hook's change to one is seen.
        before["prompts"] = [
            {"raw": each, "label": each} if isinstance(each, str) else each
            for each in as_list(config.get("prompts"))
        ]
        (config,) = after_hooks(draft, node, config, "beforeAll", [before])
        if config.get("prompts") != before.get("prompts"):
            draft.leave_out("prompt", "extensions", "a hook's change to the prompts is not made")
        default, places = _default_test(config, folder), [each.place for each in written]
        if (tests := as_list(config.get("tests"))) != before["tests"]:
            places = [f"test {number} after beforeAll" for number in range(1, len(tests) + 1)]
        written = list(_all_checked(draft, zip(places, tests, strict=True), folder))
    written += _scenario_cases(draft, config, folder)
    if not (has_tests or written):
        written = [Case("defaultTest", _checked({}, folder))]
    merged = [Case(place, _with_default(default, keys)) for place, keys in written]
    cases = list(_expanded(draft, _with_transformed_variables(draft, node, merged), folder))
    if config.get("extensions"):
        tests = after_hooks(draft, node, config, "beforeEach", [each.keys for each in cases])
        places = [each.place for each in cases]
        cases = list(_all_checked(draft, zip(places, tests, strict=True), folder))
    return default, cases


def _default_test(config: Keys, folder: str) -> Keys:
    try:
        return _checked(files.loaded(config.get("defaultTest") or {}, folder), folder)
    except NotCarried as reason:
        raise Refusal(f"defaultTest, which every test uses, cannot be read: {reason}.") from None


def _with_default(default: Keys, keys: Keys) -> Keys:
    merged = {key: default[key] for key in _INHERITED if key in default} | _over(default, keys)
    own = {"assert": keys["assert"]} if merged["options"].get("disableDefaultAsserts") else {}
    return merged | own


def _with_transformed_variables(draft: Draft, node: running.Node, cases: list[Case]) -> list[Case]:
    by_code: dict[str, list[Case]] = {}
    for case in cases:
        if code := case.keys["options"].pop("transformVars", None):
            by_code.setdefault(str(code), []).append(case)
    for code, group in by_code.items():
        try:
            variables = transformed(node, code, [each.keys["vars"] for each in group])
        except NotCarried as reason:
            for case in group:
                differs = f"the input may differ, since transformVars was not applied: {reason}"
                draft.leave_out("check", case.place, differs)
            continue
        for case, each in zip(group, variables, strict=True):
            case.keys["vars"] = each
            draft.changed(case.place, _MADE_ONCE.format("`transformVars`"))
    return cases


def _expanded(draft: Draft, cases: list[Case], folder: str) -> Iterator[Case]:
    count = 0
    for place, keys in cases:
        try:
            combinations = _combinations(keys, folder)
        except NotCarried as reason:
            draft.leave_out("test", place, reason)
            continue
        if (count := count + len(combinations)) > limits.SCENARIOS:
            raise Refusal(f"{draft.source} is over the limit of {limits.SCENARIOS:,} tests.")
        yield from (Case(place, keys | {"vars": each}) for each in combinations)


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
        named = item["path"] if isinstance(item, dict) and "path" in item else item
        try:
            if not isinstance(named, str):
                yield from _all_checked(draft, [(place, item)], folder)
            elif files.is_code(named):
                settings = item.get("config") if isinstance(item, dict) else None
                yield from _all_checked(draft, _made(draft, named, settings, place, folder), folder)
            else:
                for found, own_folder in list(_in_files(named, folder)):
                    yield from _all_checked(draft, found, own_folder)
        except NotCarried as reason:
            draft.leave_out("test", place, reason)


def _all_checked(draft: Draft, found: Iterable[tuple[str, Any]], folder: str) -> Iterator[Case]:
    for place, keys in found:
        try:
            yield Case(place, _checked(case_of(keys) if isinstance(keys, _Row) else keys, folder))
        except NotCarried as reason:
            draft.leave_out("test", place, reason)


def _made(
    draft: Draft, written: str, settings: Any, place: str, folder: str
) -> list[tuple[str, Any]]:
    code = files.FILE + written.removeprefix(files.FILE)
    given = [] if settings is None else [files.all_loaded(settings, folder)]
    draft.secrets.update(keys_in(given))
    with running.Node(draft) as node:
        ((tests, _),) = node.run(code, [given], usual="generate_tests")
    if not isinstance(tests, list) or not tests:
        raise NotCarried(f"{code} gave no list of tests")
    draft.changed(place, _MADE_ONCE.format("The code that makes the tests"))
    return [(f"{place} item {number}", each) for number, each in enumerate(tests, 1)]


class _Row(dict[str, str]):
    """Of a table."""


def _in_files(written: str, folder: str) -> Iterator[tuple[list[tuple[str, Any]], str]]:
    """Each file's tests with their places, and its folder."""
    if re.match(r"(?!file:)\w+://", written):
        raise NotCarried("the tests are fetched from a service. Save them as CSV or JSONL")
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
        yield [(f"{name} {place}", keys) for place, keys in found], os.path.dirname(path)


def _checked(keys: Any, folder: str) -> Keys:
    """With `vars`, `options` and `assert` all there, and of the right kinds."""
    if not isinstance(keys, dict):
        raise NotCarried(keys if isinstance(keys, ValueError) else "it is not a mapping of keys")
    if json.dumps(running.FUNCTION) in json.dumps(keys):
        raise NotCarried("it holds a function. Save that in a file, and name it as file://")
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

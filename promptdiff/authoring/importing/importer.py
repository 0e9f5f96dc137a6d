"""Imports one file: drafts its suites, checks that they load, and writes what is new."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from promptdiff import limits
from promptdiff.authoring.importing.draft import Draft, Keys, Omission, Options, Tests
from promptdiff.authoring.importing.formats import recognise
from promptdiff.authoring.importing.prices import price_notes
from promptdiff.authoring.importing.reading import as_list, read_bytes, read_document
from promptdiff.authoring.importing.secrets import Redactor
from promptdiff.authoring.suite_text import as_yaml, with_scenarios
from promptdiff.contracts.folders import SUITE_SUFFIXES
from promptdiff.engine.preflight import validate
from promptdiff.errors import PromptdiffError, Refusal
from promptdiff.files.disk import DiskSource
from promptdiff.files.source import PathKind
from promptdiff.git.repository import Repository, split_paths
from promptdiff.suite.arm.arm import keys_that_ship, read_arm
from promptdiff.suite.assembly.assemble import assemble
from promptdiff.suite.bench.bench import literal_kinds, read_bench
from promptdiff.suite.format.keys import Suite
from promptdiff.suite.format.loading import read_suite

_JUDGE_MODEL_KEYS = ("runner", "model", "baseUrl", "api", "apiKeyEnv", "headers", "requestParams")
_OF_AN_ENDPOINT = ("baseUrl", "apiKeyEnv", "headers")
_MOST_REASONS = 5


class Imported(NamedTuple):
    format: str
    tests: int
    checks: int
    files: dict[str, bytes]  # to create, by path
    suites: list[str]  # the paths of those that hold the tests
    addition: tuple[str, bytes] | None  # the user's suite, with the scenarios in it
    paste: str | None  # the scenarios, if they are in no suite
    paste_into: str | None
    problems: list[str]  # why a suite does not load as it is
    omissions: list[Omission]
    changes: dict[str, list[str]]
    notes: list[str]
    has_judges: bool


class _WithDrafts(DiskSource):
    """The disk as it will be."""

    def __init__(self, files: dict[str, bytes]) -> None:
        super().__init__()
        self._files = files

    def kind(self, path: str) -> PathKind | None:
        if path in self._files:
            return "file"
        is_folder = any(file.startswith(f"{path}/") for file in self._files)
        return "folder" if is_folder else super().kind(path)

    def read(self, path: str) -> bytes:
        return self._files[path] if path in self._files else super().read(path)

    def content_id(self, path: str) -> str:
        return path  # nothing is cached or stored under it


def prepare(path: str, options: Options) -> Imported:
    """Writes nothing."""
    found = recognise(path)
    for flag in ("limit", "match", "provider"):
        if getattr(options, flag) is not None and flag not in found.flags:
            raise Refusal(f"--{flag} does not apply to {path}, whose format is {found.format}.")
    target = options.suite or (None if found.has_prompt else _only_suite())
    if (options.suite or not found.has_prompt) and any(_model_keys(options)):
        raise Refusal(
            "--model, --runner and --base-url are for a new suite. Edit the one you have."
        )
    target = target and os.path.normpath(target)
    folder = (os.path.dirname(target) or ".") if target else found.folder
    suite = _keys_of(target) if target else None
    draft = Draft(path, options, folder, options.name or found.name, suite)
    found.carry_over(draft)
    redact = Redactor(draft.secrets)
    tests = [Tests(*redact(each)) for each in draft.suites if each.scenarios]
    texts = {file: redact(text) for file, text in draft.texts.items()}
    for file, rows in draft.datasets.items():
        texts[file] = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in redact(rows))
    if redact.found_any:
        draft.note("What looks like a key was written as [redacted].")
    omissions = [Omission(*redact(each)) for each in draft.omissions]
    if not tests:
        raise Refusal(_nothing_to_import(path, omissions))
    if ungraded := sum("grader" not in scenario for each in tests for scenario in each.scenarios):
        draft.note(
            f"Scenarios with no check, which gate nothing until they have one: {ungraded:,}."
        )
    new = [each for each in tests if each.arm is not None and not target]
    suites = {f"{each.name}.promptdiff.yaml": _suite_text(draft, each) for each in new}
    files = {
        os.path.normpath(os.path.join(folder, file)): text.encode()
        for file, text in (suites | texts).items()
    }
    paths = list(files)[: len(suites)]
    _refuse_to_overwrite(files)
    if target and _holds_already(target, tests[0].scenarios):
        raise Refusal(f"{target} has these tests already, so nothing was written.")
    paste = None if new else as_yaml(tests[0].scenarios)
    problems, addition = [], None
    if target and paste:
        try:
            addition = target, with_scenarios(read_bytes(target), target, paste)
        except Refusal as refusal:
            problems.append(str(refusal))
    source = _WithDrafts(files | dict([addition] if addition else []))
    for each in [addition[0]] if addition else paths:
        try:
            for note in price_notes(_load(source, each)):
                draft.note(note)
        except Refusal as refusal:
            problems.append(redact(str(refusal)))
    # The user's suite is changed only if they named it, and never into one that does not load.
    if addition and options.suite and not problems:
        paste, paths = None, [addition[0]]
    else:
        addition = None
    return Imported(
        format=found.format,
        tests=draft.tests,
        checks=draft.checks,
        files=files,
        suites=paths,
        addition=addition,
        paste=paste,
        paste_into=target if paste else None,
        problems=problems,
        omissions=omissions,
        changes=redact(draft.changes),
        notes=redact(list(draft.notes)),
        has_judges=any(_judges(each.scenarios) for each in tests),
    )


def write(imported: Imported) -> None:
    for path, data in imported.files.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        if not os.path.lexists(path):
            with open(path, "xb") as file:
                file.write(data)
    if imported.addition:
        path, data = imported.addition
        Path(path).write_bytes(data)


def _keys_of(path: str) -> Suite:
    """With the model's name, also where another file gives it."""
    suite = read_suite(DiskSource(), path)
    keys = keys_that_ship(suite.keys)
    with suppress(Refusal):
        keys = replace(keys, model=read_arm(DiskSource(), suite, keys).model or None)
    return keys


def _only_suite() -> str | None:
    """The repository's one suite, or its one suite with no scenarios yet."""
    patterns = [f":/*{suffix}" for suffix in SUITE_SUFFIXES]
    try:
        repository = Repository()
        listed = repository.run(
            "ls-files", "-z", "--full-name", "-co", "--exclude-standard", *patterns
        )
    except PromptdiffError:
        return None
    paths = [os.path.relpath(os.path.join(repository.root, path)) for path in split_paths(listed)]
    keys = {}
    for path in paths:
        with suppress(Refusal):
            keys[path] = read_suite(DiskSource(), path).keys
    empty = [path for path, each in keys.items() if not (each.scenarios or each.prompt)]
    return next((each[0] for each in (empty, list(keys)) if len(each) == 1), None)


def _refuse_to_overwrite(files: dict[str, bytes]) -> None:
    """A file that an earlier run wrote with the same content may stay."""
    for path, data in files.items():
        if len(data) > limits.FILE_BYTES:
            limit = limits.FILE_BYTES // limits.MEBIBYTE
            raise Refusal(f"{path} would be over the limit of {limit} MiB. Import fewer rows.")
        if os.path.lexists(path) and not (os.path.isfile(path) and read_bytes(path) == data):
            add = f", or add to it with --suite {path}" if path.endswith(SUITE_SUFFIXES) else ""
            raise Refusal(
                f"{path} is there already, so nothing was written. Give another --name{add}."
            )


def _holds_already(suite: str, scenarios: list[Keys]) -> bool:
    written = as_list((read_document(suite) or {}).get("scenarios"))
    return all(each in written for each in scenarios)


def _load(source: DiskSource, path: str) -> Suite:
    """Makes every check that comes before a call, except those that would run the user's code.

    Returns the suite's keys, with the model's name also where another file gives it.
    """
    suite = read_suite(source, path)
    bench, arm = read_bench(source, suite), read_arm(source, suite, keys_that_ship(suite.keys))
    if not arm.build:
        kinds = literal_kinds(bench, first="regression")
        parts = (source, suite, bench, None, arm)
        validate(assemble(*parts, rules="gate", kinds=kinds, environment=os.environ))
    return replace(suite.keys, model=arm.model or None)


def _suite_text(draft: Draft, tests: Tests) -> str:
    keys, scenarios = dict(tests.arm or {}), json.loads(json.dumps(tests.scenarios))
    chosen = _model_keys(draft.options)
    if chosen.keys() & {"runner", "baseUrl"}:
        # One endpoint's key and headers are never sent to another.
        keys = {key: value for key, value in keys.items() if key not in _OF_AN_ENDPOINT}
    keys |= chosen
    judges = _judges(scenarios)
    models = [{key: each[key] for key in _JUDGE_MODEL_KEYS if key in each} for each in judges]
    if models and all(model == models[0] for model in models):
        keys["judge"] = models[0]
        for judge in judges:
            for key in models[0]:
                del judge[key]
    origin = " ".join(draft.relative(draft.source).split())
    header = f"# A promptdiff suite, imported from {origin}. Paths are relative to this file.\n"
    return f"{header}{as_yaml(keys)}\n{as_yaml({'scenarios': scenarios})}"


def _model_keys(options: Options) -> Keys:
    keys = {"runner": options.runner, "model": options.model, "baseUrl": options.base_url}
    return {key: value for key, value in keys.items() if value}


def _judges(scenarios: list[Keys]) -> list[Any]:
    graders = (grader for each in scenarios for grader in as_list(each.get("grader")))
    return [grader for grader in graders if grader["type"] in ("judge", "pairwise")]


def _nothing_to_import(path: str, omissions: list[Omission]) -> str:
    places = {each.reason: each.place for each in reversed(omissions) if each.part != "setting"}
    reasons = [f"\n  {place}: {reason}" for reason, place in reversed(places.items())]
    if not reasons:
        return f"{path} has no tests to import."
    return f"Nothing in {path} can be imported.{''.join(reasons[:_MOST_REASONS])}"

"""A bench: the part of a suite that tests the prompt."""

import hashlib
import re
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import msgspec

from promptdiff import limits
from promptdiff.contracts.checks import Check, JudgeCheck
from promptdiff.contracts.job import Kind
from promptdiff.contracts.request import Message
from promptdiff.errors import Refusal, did_you_mean, in_suite, within
from promptdiff.files.source import Input, Source
from promptdiff.gating import GatePolicy
from promptdiff.suite.bench.checks import read_check
from promptdiff.suite.bench.datasets import read_dataset
from promptdiff.suite.bench.grader_inputs import GraderInput, read_inputs
from promptdiff.suite.bench.images import images_for
from promptdiff.suite.bench.judges import Judge, judge_names
from promptdiff.suite.bench.policy import check_metric_names, policy_for
from promptdiff.suite.bench.row_checks import for_row, for_variables
from promptdiff.suite.cells import cell_text
from promptdiff.suite.format.keys import (
    NAMED_METRICS,
    CommandKeys,
    Gate,
    JudgingKeys,
    ModelKeys,
    PythonKeys,
    ScenarioKeys,
    Suite,
)
from promptdiff.suite.format.loading import SuiteFile
from promptdiff.suite.manifest import in_order, manifest_bytes, stated
from promptdiff.suite.messages import check_messages
from promptdiff.suite.reader import Reader, WrittenBinding
from promptdiff.suite.templates.template import Template

_PROMPT_COLUMNS = ("prompt", "input")
WAYS_TO_SCENARIOS = (
    "  From logs or tests that you have:  git promptdiff import FILE\n"
    "  Drafted by a model, and verified:  git promptdiff suggest"
)


@dataclass(frozen=True, kw_only=True, eq=False)
class BenchScenario:
    name: str
    keys: ScenarioKeys
    runs: int
    max_turns: int | None
    prompt: Template | None
    messages: list[Message]
    bindings: dict[str, Any]
    checks: tuple[Check, ...]
    judge_names: tuple[str, ...]
    images: tuple[Input, ...]
    seed: Input | None
    add_dirs: tuple[Input, ...]
    row: dict[str, Any] = field(default_factory=dict)  # by lower-case heading
    headings: tuple[str, ...] = ()  # as written
    row_turns: list[Message] = field(default_factory=list)
    source: str | None = None  # for a row, the name of the scenario that has the dataset
    label: str = ""  # for a row, a name that holds none of its cells
    group: str | None = None

    @property
    def dataset(self) -> str | None:
        """The name that a gate judges this row under, unless it is judged on its own."""
        return None if self.keys.each else self.source

    @property
    def cells(self) -> dict[str, Any]:
        """As users' code gets them: in lower case, unless the case parts words, as in orderId."""
        return {
            heading if re.search("[a-z][A-Z]", heading) else heading.lower(): value
            for heading, value in zip(self.headings, self.row.values(), strict=True)
        }

    @property
    def gated_runs(self) -> int:
        return self.runs if self.dataset is None else self.keys.runs or 1

    @cached_property
    def content(self) -> str:
        """A hash. A row's is of its cells alone, so that editing a grader keeps the rows' order."""
        settings = (
            self.stimulus() | {"graders": msgspec.to_builtins(self.checks)}
            if self.dataset is None
            else self.row
        )
        return hashlib.sha256(manifest_bytes("scenario", settings)).hexdigest()[:16]

    def stimulus(self) -> dict[str, Any]:
        """The settings that decide what is sent to the model."""
        return stated(
            prompt=self.prompt and self.prompt.identity,
            messages=self.messages,
            followUps=self.keys.follow_ups,
            toolResults=in_order(self.keys.tool_results),
            maxTurns=self.max_turns,
            render=self.keys.render is not None or None,
            bindings=in_order(self.bindings),
            row=in_order(self.row),
            images=[image.content_id for image in self.images],
            seed=self.seed and self.seed.content_id,
            addDirs=[folder.content_id for folder in self.add_dirs],
            mode=self.keys.mode,
            tools=self.keys.tools,
        )

    def settings(self) -> dict[str, Any]:
        return self.stimulus() | stated(
            graders=msgspec.to_builtins(self.checks),
            kind=None if self.keys.kind == "regression" else self.keys.kind,
            runs=self.runs,
            minPassRate=self.keys.min_pass_rate,
            each=self.keys.each or None,
            groupBy=self.keys.group_by and self.keys.group_by.lower(),
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Bench:
    scenarios: tuple[BenchScenario, ...]
    named_by_suite: bool  # its one scenario stands at the top level
    gate: Gate
    policy: GatePolicy
    judges: tuple[Judge, ...]
    callers: tuple[ModelKeys, ...]  # the graders that call a model, judges included
    paths: tuple[str, ...]
    written_bindings: tuple[WrittenBinding, ...]
    warnings: tuple[str, ...]
    grader_inputs: tuple[GraderInput, ...]
    # False for a part of a suite, or for tests that are being replaced. Those are not vetted.
    as_written: bool = True

    def refuse_if_empty(self) -> None:
        """A suite with no scenarios can be read, so that they can be added. It cannot be run."""
        if not self.scenarios:
            raise Refusal(
                "has no scenarios, so nothing tests the prompt. Write some under `scenarios`, or "
                f"get them:\n{WAYS_TO_SCENARIOS}"
            )

    def by_key(self) -> dict[str, BenchScenario]:
        """A top-level scenario has the key "", so that renaming the suite changes no digest."""
        return {"" if self.named_by_suite else each.name: each for each in self.scenarios}

    def manifest(self) -> bytes:
        usual = msgspec.to_builtins(Gate())
        gate = msgspec.to_builtins(self.gate)
        gate |= gate.pop(NAMED_METRICS)
        settings = stated(
            scenarios={key: scenario.settings() for key, scenario in self.by_key().items()},
            gate={
                name: stated(**value) if isinstance(value, dict) else value
                for name, value in gate.items()
                if value != usual.get(name)
            },
        )
        return manifest_bytes("bench", settings)


def read_bench(source: Source, suite: SuiteFile) -> Bench:
    keys, reader = suite.keys, Reader(source, suite)
    scenarios: dict[str, BenchScenario] = {}
    judges: dict[bytes, Judge] = {}
    callers: list[ModelKeys] = []
    checks: list[Check] = []
    gated: list[Check] = []
    inputs: list[GraderInput] = []
    with in_suite(suite.path):
        names = _names(_scenario_keys(suite))
        for name, written in names.items():
            with within(f'scenario "{name}"'):
                scenario = _read_scenario(reader, keys, _with_kind(written), name)
                checks += scenario.checks
                gated += scenario.checks if scenario.keys.kind != "compare" else ()
                for grader, check in zip(_graders(written), scenario.checks, strict=True):
                    if isinstance(grader, ModelKeys):
                        callers.append(grader)
                    if isinstance(grader, JudgingKeys) and isinstance(check, JudgeCheck):
                        files = (grader.rubric, grader.fixtures)
                        rubric, fixtures = (reader.input(f) if f else None for f in files)
                        judge = Judge(grader, check, source, suite.path, rubric, fixtures)
                        judges[msgspec.json.encode(grader)] = judge
                    elif isinstance(grader, CommandKeys | PythonKeys):
                        inputs += read_inputs(reader, grader)
                expanded = list(_rows(reader, scenario)) if written.dataset else [scenario]
            for each in expanded:
                if each.dataset is not None and (each.name in scenarios or each.name in names):
                    each = replace(each, name=each.label)
                if scenarios.setdefault(each.name, each) is not each:
                    raise Refusal(f'two scenarios are named "{each.name}". Rename one.')
            _check_size(len(scenarios), 0)
        _check_size(len(scenarios), sum(each.runs for each in scenarios.values()))
        check_metric_names(checks, names)
        with within("gate"):
            policy = policy_for(keys.gate, gated, checks)
    return Bench(
        scenarios=tuple(scenarios.values()),
        named_by_suite=keys.scenarios is None,
        gate=keys.gate,
        policy=policy,
        judges=tuple(judges.values()),
        callers=tuple(callers),
        paths=tuple(reader.paths),
        written_bindings=tuple(reader.written_bindings),
        warnings=tuple(reader.warnings),
        grader_inputs=tuple(inputs),
    )


def _names(written: list[ScenarioKeys]) -> dict[str, ScenarioKeys]:
    names: dict[str, ScenarioKeys] = {}
    for number, keys in enumerate(written, 1):
        name = " ".join((keys.name or "").split()) or f"scenario-{number}"
        if name in names:
            raise Refusal(f'two scenarios are named "{name}". Rename one.')
        names[name] = keys
    return names


def _scenario_keys(suite: SuiteFile) -> list[ScenarioKeys]:
    keys = suite.keys
    if keys.scenarios:
        if keys.prompt is not None or keys.prompt_file:
            raise Refusal("has both `scenarios` and a top-level prompt. Move it into the list.")
        return [
            msgspec.structs.replace(
                each, grader=each.grader or keys.grader, images=each.images or keys.images
            )
            for each in keys.scenarios
        ]
    if keys.prompt is None and not keys.prompt_file:
        return []
    only = ScenarioKeys(
        name=suite.name,
        prompt=keys.prompt,
        prompt_file=keys.prompt_file,
        grader=keys.grader,
        images=keys.images,
    )
    return [only]


def _with_kind(keys: ScenarioKeys) -> ScenarioKeys:
    """A scenario with no grader only shows its outputs."""
    if keys.grader:
        return keys
    if keys.kind not in (None, "compare") or keys.min_pass_rate is not None:
        raise Refusal("needs a `grader`, to say what a good answer is.")
    return msgspec.structs.replace(keys, kind="compare")


def _graders(keys: ScenarioKeys) -> list[Any]:
    return keys.grader if isinstance(keys.grader, list) else [keys.grader] if keys.grader else []


def _read_scenario(reader: Reader, suite: Suite, keys: ScenarioKeys, name: str) -> BenchScenario:
    if keys.prompt is not None and keys.prompt_file:
        raise Refusal("has both `prompt` and `promptFile`. Keep one.")
    if (keys.each or keys.group_by) and not keys.dataset:
        raise Refusal("`each` and `groupBy` need a `dataset`.")
    if keys.each and keys.group_by:
        raise Refusal(
            "has both `each` and `groupBy`. With `each`, every row is tested alone already."
        )
    prompt = None
    if keys.prompt_file:
        prompt = reader.template(keys.prompt_file, whole=True)
    elif keys.prompt is not None:
        prompt = reader.literal(keys.prompt, "prompt")
    messages = deepcopy(keys.messages)
    check_messages(messages, "messages")
    images = () if keys.dataset else images_for(reader, keys.images, {})
    seed_folder = keys.seed or suite.sandbox.seed
    seed = reader.input(seed_folder, "folder") if seed_folder else None
    add_dirs = tuple(reader.input(folder, "folder") for folder in keys.add_dirs)
    bindings = reader.bindings(keys.render.vars) if keys.render else {}
    max_turns = keys.max_turns or suite.max_turns
    with within("grader"):
        checks = tuple(read_check(reader, grader) for grader in _graders(keys))
    return BenchScenario(
        name=name,
        keys=keys,
        runs=keys.runs or suite.runs,
        max_turns=max_turns,
        prompt=prompt,
        messages=messages,
        bindings=bindings,
        checks=tuple(for_variables(check, bindings) for check in checks),
        judge_names=judge_names(_graders(keys)),
        images=images,
        seed=seed,
        add_dirs=add_dirs,
    )


def _rows(reader: Reader, scenario: BenchScenario) -> Iterator[BenchScenario]:
    path, rows = read_dataset(reader, scenario.keys.dataset or "")
    names = set()
    for number, written in enumerate(rows, 1):
        label = f"{scenario.name}-{number}"
        row = {heading.lower(): value for heading, value in written.items()}
        name = " ".join(cell_text(row.get("name") or "").split()) or label
        if name in names and scenario.keys.each:
            raise Refusal(f'{path}, row {number}: an earlier row is named "{name}" too.')
        names.add(name)
        prompt, turns = scenario.prompt, _turns_in(row, f"{path}, row {number}")
        column = next((c for c in _PROMPT_COLUMNS if row.get(c) is not None), None)
        if prompt is None and column and not _is_conversation(row[column]):
            prompt = Template(f"{{{{{column}}}}}", path, {"column": column})
        with within(f"{path}, row {number}"):
            images = images_for(reader, scenario.keys.images, row)
        yield replace(
            scenario,
            images=images,
            name=name,
            source=scenario.name,
            label=label,
            group=_group(scenario, row, f"{path}, row {number}"),
            prompt=prompt,
            row=row,
            headings=tuple(written),
            row_turns=[] if scenario.prompt else turns,
            checks=tuple(for_row(check, written) for check in scenario.checks),
        )


def _group(scenario: BenchScenario, row: dict[str, Any], place: str) -> str | None:
    if (column := scenario.keys.group_by) is None:
        return None
    if column.lower() not in row:
        raise Refusal(f'groupBy: {place} has no column "{column}".{did_you_mean(column, row)}')
    return f"{scenario.name}/{' '.join(cell_text(row[column.lower()]).split()) or '(blank)'}"


def _turns_in(row: dict[str, Any], place: str) -> list[Message]:
    for column in ("messages", *_PROMPT_COLUMNS):
        if _is_conversation(row.get(column)):
            check_messages(turns := deepcopy(row[column]), f"{place}: {column}")
            return list(turns)
    return []


def _is_conversation(cell: Any) -> bool:
    return isinstance(cell, list) and any(isinstance(t, dict) and "role" in t for t in cell)


def _check_size(scenarios: int, runs: int) -> None:
    if scenarios > limits.SCENARIOS:
        raise Refusal(f"is over the limit of {limits.SCENARIOS:,} scenarios. Split it.")
    if 2 * runs > limits.SAMPLES:
        raise Refusal(f"needs more than the limit of {limits.SAMPLES:,} samples. Lower `runs`.")


def literal_kinds(bench: Bench, *, first: Kind) -> dict[str, Kind]:
    """Each scenario's kind as written. `first` is the default of the first.

    A row is no target, nor is a scenario that is only scored, since it has no pass rate to raise.
    """

    def is_guard(each: BenchScenario) -> bool:
        return bool(each.row) or all(check.metric for check in each.checks)

    return {
        each.name: each.keys.kind or ("regression" if number or is_guard(each) else first)
        for number, each in enumerate(bench.scenarios)
    }

"""Finds where a suite runs, but does not test what its author thinks."""

import posixpath
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

from promptdiff.contracts.checks import CommandCheck, SkillCheck, TextCheck, ToolCheck
from promptdiff.contracts.folders import place_of
from promptdiff.contracts.request import Request, as_text
from promptdiff.errors import Refusal, did_you_mean, within
from promptdiff.files.source import Source
from promptdiff.graders.matching.cells import filled
from promptdiff.graders.shell import scripts_run
from promptdiff.runners.registry import RUNNERS
from promptdiff.suite.arm.arm import Arm, keys_of_arm
from promptdiff.suite.arm.skills import EVALS
from promptdiff.suite.assembly.requests import BlobStore
from promptdiff.suite.bench.bench import Bench, BenchScenario
from promptdiff.suite.bench.blank_cells import passes_anything, refuse_blank
from promptdiff.suite.bench.logged_turns import refuse_logged, refuse_shared_opening, system_text
from promptdiff.suite.format.loading import SuiteFile

_ROWS_SHOWN = 5


class Flaw(NamedTuple):
    message: str
    is_certain: bool = True  # if not, the suite may be as its author meant it


def check_suite(
    source: Source,
    suite: SuiteFile,
    bench: Bench,
    arms: Sequence[Arm],
    requests: Sequence[Sequence[Request]],
    store: BlobStore,
    *,
    gated: bool,
) -> list[str]:
    """Returns warnings. Under a gate, a certain flaw is refused. The proposed arm is the first."""
    _refuse_unusable(source, suite, bench, requests, store)
    flaws = [*_endpoints(suite, bench, arms), *_leaks(source, suite, bench, arms[0])]
    flaws += _blank_rows(bench)
    functions = {function.name for each in requests for sent in each for function in sent.functions}
    skills = [skill.name for arm in arms for skill in arm.installed_skills]
    for scenario, request in zip(bench.scenarios, requests[0], strict=True):
        for flaw in _idle_checks(scenario, request, sorted(functions), skills):
            if gated and flaw.is_certain and scenario.keys.kind != "compare":
                raise Refusal(f'scenario "{scenario.name}": {flaw.message}')
            flaws.append(flaw._replace(is_certain=False))
    if gated and (certain := [flaw.message for flaw in flaws if flaw.is_certain]):
        raise Refusal(certain[0])
    return [flaw.message for flaw in flaws]


def _refuse_unusable(
    source: Source,
    suite: SuiteFile,
    bench: Bench,
    requests: Sequence[Sequence[Request]],
    store: BlobStore,
) -> None:
    """Scenarios whose results would mean nothing, with or without a gate."""
    for _, group in groupby(enumerate(bench.scenarios), lambda pair: id(pair[1].keys)):
        numbers, rows = zip(*group, strict=True)
        first = rows[0]
        with within(f'scenario "{first.keys.name or first.name}"'):
            _refuse_absent_scripts(source, suite, first, requests[0][numbers[0]], store)
            if first.keys.dataset:
                refuse_blank(first.keys.dataset, first.checks, [each.row for each in rows])
        has_system_prompt = False
        for number, row in zip(numbers, rows, strict=True):
            if turns := row.row_turns:
                prompts = [system_text(arm[number], store.blobs, turns) for arm in requests if arm]
                has_system_prompt |= any(prompts)
                with within(f'{row.keys.dataset}, row "{row.name}"'):
                    refuse_logged(turns, prompts, prompt_follows=row.prompt is not None)
        if has_system_prompt:
            with within(first.keys.dataset):
                refuse_shared_opening({row.name: row.row_turns for row in rows})


def _blank_rows(bench: Bench) -> Iterator[Flaw]:
    """Such rows would count as passes, and make a loss on the others look small."""
    for _, group in groupby(bench.scenarios, lambda each: id(each.keys)):
        rows = list(group)
        keys = rows[0].keys
        if not keys.dataset or keys.kind == "compare":
            continue
        with within(f'scenario "{keys.name or rows[0].name}"'):
            names = [f'"{row.name}"' for row in rows if passes_anything(row.checks)]
        if names:
            more = f" and {len(names) - _ROWS_SHOWN:,} more" if names[_ROWS_SHOWN:] else ""
            yield Flaw(
                f"In {keys.dataset}, every answer passes row{'s' * (len(names) > 1)} "
                f"{', '.join(names[:_ROWS_SHOWN])}{more}, since the cells that the graders read "
                "are blank. Fill them in, delete those rows, or add a check for every row."
            )


def _endpoints(suite: SuiteFile, bench: Bench, arms: Sequence[Arm]) -> Iterator[Flaw]:
    production = suite.keys.production_model
    for arm in arms:
        if production and arm.model and arm.model != production:
            message = (
                f"A prompt is tested on {arm.model}, not on the production model, {production}."
            )
            yield Flaw(message, is_certain=False)
    fix = "Set `runner: openai`, or delete `baseUrl`."
    users = [*(arm.keys for arm in arms), keys_of_arm(suite.keys, "baseline")]
    if users[0].base_url and not any(RUNNERS[keys.runner].takes_endpoint for keys in users):
        yield Flaw(f"{users[0].runner} ignores baseUrl, so no call would go there. {fix}")
    for judge in bench.callers:
        if judge.base_url and not RUNNERS[judge.runner].takes_endpoint:
            yield Flaw(f"A judge on {judge.runner} ignores baseUrl. {fix}")


def _leaks(source: Source, suite: SuiteFile, bench: Bench, arm: Arm) -> Iterator[Flaw]:
    """A dataset or a rubric gives the answers away. A schema or a script may be the skill's own."""
    datasets = {each.keys.dataset for each in bench.scenarios if each.keys.dataset}
    datasets |= {each.partition("#")[0] for each in datasets}
    answers = {source.locate(posixpath.dirname(suite.path), each) for each in datasets}
    answers |= {path for judge in bench.judges for path in judge.files}
    for skill in arm.installed_skills:
        folder = posixpath.join(source.on_disk(skill.folder.path), "")
        hidden = (f"{folder}{EVALS}/",) if skill.evals else ()
        for path in bench.paths:
            place = posixpath.join(source.on_disk(path), "")
            if place.startswith(folder) and place != folder and not place.startswith(hidden):
                message = f"{path} lies inside the skill, where the agent can read it. Move it out."
                yield Flaw(message, is_certain=path in answers)


def _idle_checks(
    scenario: BenchScenario, request: Request, functions: list[str], skills: list[str]
) -> Iterator[Flaw]:
    all_known = not RUNNERS[request.runner].sandbox_tools and not (
        request.params.keys() & {"tools", "functions", "mcp_servers"}
    )
    # A server may have functions of its own, which a suite that lists none could mean.
    if all_known and functions:
        yield from _unknown("toolResults", list(request.tool_results), functions, "function")
    reads_passes = scenario.keys.kind == "target" or scenario.keys.min_pass_rate
    if reads_passes and scenario.checks and all(check.only_scores for check in scenario.checks):
        yield Flaw(
            "`kind: target` and `minPassRate` read passes, and its graders fail no answer. "
            "Take that key out, or add a grader that can fail."
        )
    for check in scenario.checks:
        if check.only_scores and not check.scores:
            yield Flaw("With `minScore: 0`, every answer passes. Raise it, or name a `metric`.")
        match check:
            case TextCheck(regex=(), equals=None) if not any(
                check.contains + check.not_contains + check.any_of
            ):
                yield Flaw(
                    "A text grader checks nothing, so every answer passes it. Give it `contains`, "
                    "`notContains`, `anyOf`, `regex` or `equals`, or set `kind: compare`."
                )
            case ToolCheck() if all_known:
                names = [filled(name, check.row).strip() for name in check.not_called]
                for flaw in _unknown("notCalled", names, functions, "function"):
                    yield flaw._replace(is_certain=bool(functions))
            case SkillCheck() if not scenario.seed:
                for name in check.not_used:
                    # Claude Code has skills of its own, so only a near miss is surely a mistake.
                    for flaw in _unknown("notUsed", [name], skills, "installed skill"):
                        yield flaw._replace(is_certain=bool(did_you_mean(name, skills)))


def _unknown(key: str, names: list[str], known: list[str], kind: str) -> Iterator[Flaw]:
    for name in names:
        if name and name not in known:
            fix = did_you_mean(name, known) or " Correct it, or delete it."
            yield Flaw(f'`{key}` names "{name}", which is no {kind}.{fix}')


def _refuse_absent_scripts(
    source: Source, suite: SuiteFile, scenario: BenchScenario, request: Request, store: BlobStore
) -> None:
    commands = [check for check in scenario.checks if isinstance(check, CommandCheck)]
    mounts = [*request.mounts, *(mount for check in commands for mount in check.inputs)]
    for script in (script for check in commands for script in scripts_run(check.command)):
        name, is_beside = posixpath.basename(script), False
        with suppress(Refusal):
            path = source.locate(posixpath.dirname(suite.path), script)
            is_beside = not script.startswith("/") and source.kind(path) == "file"
        if not is_beside or any(store.holds(mount.folder, name) for mount in mounts):
            continue
        asked = as_text(list(request.messages)) + store.blobs[request.system].decode()
        if request.tools and name in asked:
            continue  # the agent is to write a file of that name
        written = posixpath.normpath(script)
        renamed = f", and run it as {place_of(script)}" if script.startswith("..") else ""
        raise Refusal(
            f"the grader runs {script}, which is beside the suite but not in the sandbox, where "
            f"the command runs. Add `inputs: [{written}]` to the grader{renamed}."
        )

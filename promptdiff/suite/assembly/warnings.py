"""Warnings about a suite that runs, but may not test what its author thinks."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from promptdiff.contracts.checks import SkillCheck, TextCheck, ToolCheck
from promptdiff.contracts.request import Request
from promptdiff.errors import Refusal, did_you_mean
from promptdiff.runners.registry import RUNNERS
from promptdiff.suite.arm.arm import Arm
from promptdiff.suite.bench.bench import Bench, BenchScenario
from promptdiff.suite.format.loading import SuiteFile


def cautions(
    suite: SuiteFile, bench: Bench, arms: list[Arm], requests: list[Request]
) -> Iterator[str]:
    """`requests` are those of the first arm, which is the proposed one."""
    production = suite.keys.production_model
    for arm in arms:
        if production and arm.model and arm.model != production:
            yield f"A prompt is tested on {arm.model}, not on the production model, {production}."
    if arms[0].keys.base_url and not any(RUNNERS[arm.keys.runner].takes_endpoint for arm in arms):
        yield f"{arms[0].keys.runner} ignores baseUrl. Did you mean the runner openai?"
    for skill in arms[0].installed_skills:
        for path in bench.paths:
            if path.startswith(f"{skill.folder.path}/"):
                yield f"{path} lies inside the skill, where the agent can read it. Move it out."
    skills = [skill.name for arm in arms for skill in arm.installed_skills]
    for scenario, request in zip(bench.scenarios, requests, strict=True):
        yield from _idle_checks(scenario, request, skills)


def _idle_checks(scenario: BenchScenario, request: Request, skills: list[str]) -> Iterator[str]:
    functions = [function.name for function in request.functions]
    all_known = functions and "tools" not in request.params
    if all_known:
        yield from _unknown("toolResults", list(request.tool_results), functions, "function")
    for check in scenario.checks:
        match check:
            case TextCheck(contains=(), not_contains=(), regex=(), equals=None):
                yield "A text grader checks nothing, so every answer passes it."
            case ToolCheck() if all_known:
                yield from _unknown("notCalled", list(check.not_called), functions, "function")
            case SkillCheck() if not scenario.seed:
                yield from _unknown("notUsed", list(check.not_used), skills, "installed skill")


def _unknown(key: str, names: list[str], known: list[str], kind: str) -> Iterator[str]:
    for name in names:
        if name not in known and "{{" not in name:
            yield f'`{key}` names "{name}", which is no {kind}.{did_you_mean(name, known)}'


def unread_inputs(baseline: Arm, proposed: Arm, prints_same: Callable[[Arm], bool]) -> list[str]:
    """Finds edited inputs that the command ignores, when an edit changed no request."""
    build = proposed.build
    if not (build and baseline.build and (edited := build.edited_since(baseline.build))):
        return []
    others = tuple(file for file in build.files if file not in edited)
    with suppress(Refusal):
        if prints_same(replace(proposed, build=replace(build, files=others))):
            return [
                f"The build command prints the same without {', '.join(edited)}. If it does use "
                "that, it reads the checkout's copy for both sides, and this edit is untested."
            ]
    return []

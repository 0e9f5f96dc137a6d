"""Everything that can be found wrong with a job before its first call."""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from promptdiff.engine.order import Order
from promptdiff.engine.routes import Routes
from promptdiff.errors import Refusal
from promptdiff.graders.protocol import Grader
from promptdiff.graders.registry import grader_for
from promptdiff.runners.registry import RUNNERS
from promptdiff.suite.job import ArmName, Job, JudgeCheck, Request, Scenario, SkillCheck
from promptdiff.suite.reader import within
from promptdiff.suite.skills import SKILLS_FOLDER


@dataclass(frozen=True)
class ClearedJob:
    job: Job
    routes: Routes
    graders: list[list[Grader]]  # by scenario, in the order of its checks
    warnings: list[str]


def requests_of(scenario: Scenario) -> Iterator[tuple[ArmName, Request]]:
    if scenario.baseline:
        yield "baseline", scenario.baseline
    yield "proposed", scenario.proposed


def validate(job: Job) -> list[list[Grader]]:
    """The checks that hold on any machine, whatever keys it has."""
    graders = []
    for scenario in job.scenarios:
        with within(f'{job.path}: scenario "{scenario.name}"' if job.path else ""):
            graders.append([grader_for(check) for check in scenario.checks])
            for arm, request in requests_of(scenario):
                _check_capabilities(scenario, arm, request)
    return graders


def preflight(job: Job, order: Order) -> ClearedJob:
    graders = validate(job)
    routes = Routes(job, order)
    warnings = dict.fromkeys(job.warnings)
    scenarios = []
    with within(job.path):
        for scenario in job.scenarios:
            usable = {arm: _without_ignored(each, warnings) for arm, each in requests_of(scenario)}
            scenarios.append(
                replace(scenario, baseline=usable.get("baseline"), proposed=usable["proposed"])
            )
            for arm, request in reversed(usable.items()):
                routes.of(request, arm)
        for scenario in job.scenarios:
            for check in scenario.checks:
                if isinstance(check, JudgeCheck):
                    routes.of(check, "judge")
    job = replace(job, scenarios=tuple(scenarios))
    found = [*warnings, *routes.warnings, *_shadowed_skills(job, order), *_cost_caution(job)]
    return ClearedJob(job, routes, graders, found)


def _check_capabilities(scenario: Scenario, arm: ArmName, request: Request) -> None:
    kind = RUNNERS[request.runner]
    skill_graded = any(isinstance(check, SkillCheck) for check in scenario.checks)
    conversation = len(request.messages) > 1 or request.messages[0]["role"] != "user"
    demands = (
        (request.installed, kind.skill_registry, "install delivery or `files`", "Use claude-p."),
        (skill_graded, kind.skill_registry, "a skill grader", "Use claude-p."),
        (
            request.artifact,
            kind.sandbox_tools,
            "artifact mode",
            "Use claude-p, or set `mode: text`, where a command reads $PROMPTDIFF_OUTPUT_FILE.",
        ),
        (request.tools, kind.sandbox_tools, "`tools`", "Use claude-p, or give it `functions`."),
        (request.images, kind.images, "images", "Use a runner that has vision."),
        (
            request.functions or request.tool_results,
            kind.functions,
            "`functions` or `toolResults`",
            "Use openai or anthropic.",
        ),
        (conversation, kind.conversations, "earlier turns", "Use openai or anthropic."),
    )
    for demanded, offered, what, fix in demands:
        if demanded and not offered:
            whose = f"the {arm} arm's" if scenario.baseline else "the"
            raise Refusal(f"{whose} runner, {request.runner}, does not support {what}. {fix}")


def _without_ignored(request: Request, warnings: dict[str, None]) -> Request:
    """These are shared keys, and a comparison of two runners must be able to have them."""
    kind = RUNNERS[request.runner]
    if request.params and not kind.request_params:
        warnings[f"{request.runner} ignores requestParams."] = None
        request = replace(request, params={})
    if request.add_dirs and not kind.sandbox_tools:
        warnings[f"{request.runner} ignores addDirs."] = None
        request = replace(request, add_dirs=())
    return request


def _shadowed_skills(job: Job, order: Order) -> Iterator[str]:
    paths = {
        mount.path
        for scenario in job.scenarios
        for _, request in requests_of(scenario)
        for mount in request.mounts
    }
    for path in sorted(paths):
        folder, _, name = path.rpartition("/")
        if folder == SKILLS_FOLDER:
            from promptdiff.runners.claude.skills import user_skill_exists

            if user_skill_exists(name, order.environment):
                yield (
                    f'You have a user-level skill named "{name}". It is kept out of these runs, '
                    "but may win over the one under test in your own."
                )


def _cost_caution(job: Job) -> Iterator[str]:
    runners = {request.runner for _, request in requests_of(job.scenarios[0])}
    if len(runners) > 1 and any(RUNNERS[runner].billed_by_token for runner in runners):
        yield (
            f"Compare costs with caution: {' and '.join(sorted(runners))} are priced in different "
            "ways, and an unpriced model counts as $0."
        )

"""Everything that can be found wrong with a job before its first call."""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from promptdiff.contracts.folders import SKILLS_FOLDER
from promptdiff.contracts.job import ArmName, Job, Scenario
from promptdiff.contracts.order import Order
from promptdiff.contracts.request import Request
from promptdiff.engine.calls.routes import Routes
from promptdiff.errors import Refusal, in_suite, within
from promptdiff.graders.protocol import Grader
from promptdiff.graders.registry import grader_for
from promptdiff.runners.registry import RUNNER_NAMES, RUNNERS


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
    """The checks that need no key and no network."""
    graders = []
    for scenario in job.scenarios:
        with in_suite(job.path), within(f'scenario "{scenario.name}"' if job.path else ""):
            graders.append([grader_for(check) for check in scenario.checks])
            for arm, request in requests_of(scenario):
                _check_capabilities(scenario, arm, request)
    return graders


def preflight(job: Job, order: Order) -> ClearedJob:
    graders = validate(job)
    routes = Routes(job, order)
    warnings = dict.fromkeys(job.warnings)
    scenarios = []
    with in_suite(job.path):
        for scenario in job.scenarios:
            usable = {arm: _without_ignored(each, warnings) for arm, each in requests_of(scenario)}
            scenarios.append(
                replace(scenario, baseline=usable.get("baseline"), proposed=usable["proposed"])
            )
            for arm, request in reversed(usable.items()):
                routes.of(request, arm)
        for scenario in job.scenarios:
            for check in scenario.asking_checks:
                routes.of(check, "judge")
    job = replace(job, scenarios=tuple(scenarios))
    found = [*warnings, *routes.warnings, *_shadowed_skills(job, order), *_cost_caution(job)]
    return ClearedJob(job, routes, graders, found)


def _check_capabilities(scenario: Scenario, arm: ArmName, request: Request) -> None:
    conversation = len(request.messages) > 1 or request.messages[0]["role"] != "user"
    text_mode = ", or set `mode: text`, where a command reads $PROMPTDIFF_OUTPUT_FILE"
    demands = (
        (request.installed, "skill_registry", "install delivery or `files`", ""),
        (any(c.reads_skills for c in scenario.checks), "skill_registry", "a skill grader", ""),
        (request.artifact, "sandbox_tools", "artifact mode", text_mode),
        (request.tools, "sandbox_tools", "`tools`", ", or give it `functions`"),
        (request.images, "images", "images", ""),
        (
            request.functions or request.tool_results,
            "functions",
            "`functions` or `toolResults`",
            "",
        ),
        (conversation, "conversations", "earlier turns", ""),
        (request.follow_ups, "conversations", "`followUps`", ""),
    )
    for demanded, ability, what, other_fix in demands:
        if demanded and not getattr(RUNNERS[request.runner], ability):
            if request.app:
                raise Refusal(
                    f"an application cannot take {what}. It runs its own tools, and reads the "
                    "scenario's `prompt`, `vars` and `messages`."
                )
            whose = f"the {arm} arm's" if scenario.baseline else "the"
            able = " or ".join(name for name in RUNNER_NAMES if getattr(RUNNERS[name], ability))
            raise Refusal(
                f"{whose} runner, {request.runner}, does not support {what}. Use {able}{other_fix}."
            )


def _without_ignored(request: Request, warnings: dict[str, None]) -> Request:
    """A warning, not a refusal: both arms share these keys, and the other runner may use them."""
    kind = RUNNERS[request.runner]
    if request.params and not kind.request_params:
        warnings[f"{request.runner} ignores requestParams."] = None
        request = replace(request, params={})
    if request.add_dirs and not kind.sandbox_tools:
        warnings[f"{request.runner} ignores addDirs."] = None
        request = replace(request, add_dirs=())
    return request


def _shadowed_skills(job: Job, order: Order) -> Iterator[str]:
    mounted = {
        (mount.path, request.runner)
        for scenario in job.scenarios
        for _, request in requests_of(scenario)
        for mount in request.mounts
    }
    for path, runner in sorted(mounted):
        folder, _, name = path.rpartition("/")
        if folder == SKILLS_FOLDER and RUNNERS[runner].create().has_user_skill(
            name, order.environment
        ):
            yield (
                f'You have a user-level skill named "{name}". It is kept out of these runs, '
                "but when you use Claude Code yourself, it may be picked over the project's."
            )


def _cost_caution(job: Job) -> Iterator[str]:
    runners = {request.runner for _, request in requests_of(job.scenarios[0])}
    if len(runners) > 1 and any(RUNNERS[runner].billing == "tokens" for runner in runners):
        yield (
            f"Compare costs with caution: {' and '.join(sorted(runners))} are priced in different "
            "ways, and an unpriced model counts as $0."
        )

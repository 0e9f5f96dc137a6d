"""`git promptdiff doctor`."""

import os
import shutil
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from promptdiff import locations
from promptdiff.cli.evaluator import client_environment
from promptdiff.cli.parsing import Parser
from promptdiff.cli.terminal import say
from promptdiff.daemon import address, client
from promptdiff.engine.cache import Cache
from promptdiff.engine.order import Order
from promptdiff.engine.preflight import preflight
from promptdiff.engine.routes import Route
from promptdiff.errors import FAILED, PASSED, PromptdiffError, Refusal
from promptdiff.git.attribute import unclaimed
from promptdiff.git.installation import CLIENT_HOOKS, hooks_folder, installed_at
from promptdiff.git.ledger import Ledger
from promptdiff.git.notes import NOTES_REF
from promptdiff.git.objects import Objects
from promptdiff.git.production import usual_remote
from promptdiff.git.repository import Repository
from promptdiff.git.sides import worktree_side
from promptdiff.git.suites import TrackedSuite
from promptdiff.report import numbers
from promptdiff.runners.http.probe import obstacle
from promptdiff.runners.local.model import require_extra
from promptdiff.suite.assembly import assemble
from promptdiff.suite.bench import literal_kinds
from promptdiff.suite.calibration import require_calibrated

Check = Callable[[], str]  # says what it found, or raises


def add_arguments(parser: Parser) -> None:
    pass


def run(arguments: Namespace) -> int:
    problems = 0
    for subject, check in _checks(Objects(Repository())):
        try:
            say(f"ok       {subject}: {check()}")
        except (PromptdiffError, address.Unavailable) as problem:
            say(f"PROBLEM  {subject}: {problem}")
            problems += 1
    return FAILED if problems else PASSED


def _checks(objects: Objects) -> Iterator[tuple[str, Check]]:
    suites, routes = worktree_side(objects).suites, dict[object, Route]()
    yield "hooks", lambda: _hooks(objects.repository)
    yield "suites", lambda: _coverage(len(suites.all), unclaimed(suites))
    for suite in suites.all:
        yield suite.path, partial(_suite, suite, routes)
    for route in routes.values():
        yield f"{route.endpoint.runner} for {route.model}", partial(_endpoint, route)
    yield "daemon", _daemon
    yield "notes", lambda: _notes(objects)


def _hooks(repository: Repository) -> str:
    folder = hooks_folder(repository)
    hooks = {name: installed_at(folder, name) for name in CLIENT_HOOKS}
    missing = [name for name, hook in hooks.items() if not hook or not os.access(hook, os.X_OK)]
    if not missing:
        return ", ".join(CLIENT_HOOKS)
    files = (Path(repository.root, ".pre-commit-config.yaml"), folder / "pre-commit")
    if all(file.is_file() for file in files) and b"id: promptdiff" in files[0].read_bytes():
        return "run by the pre-commit framework"
    raise Refusal(f"{', '.join(missing)} not installed. Run `git promptdiff install`.")


def _coverage(suites: int, complaints: list[str]) -> str:
    if complaints or not suites:
        raise Refusal(" ".join(complaints) or "there are none. Run `git promptdiff init PROMPT`.")
    return f"{suites} found"


def _suite(suite: TrackedSuite, routes: dict[object, Route]) -> str:
    job = assemble(
        *(suite.source, suite.file, suite.bench, None, suite.arm),
        rules="gate",
        kinds=literal_kinds(suite.bench, first="regression"),
        environment=os.environ,
    )
    cleared = preflight(job, Order(jobs=[job], environment=client_environment()))
    routes |= {(route.endpoint, route.api_key): route for route in cleared.routes.all()}
    for judge in suite.bench.judges:
        require_calibrated(judge, suite.arm.access)
    return " ".join([f"{numbers.count(len(job.scenarios), 'scenario')}.", *cleared.warnings])


def _endpoint(route: Route) -> str:
    runner, url = route.endpoint
    if route.lacking:
        raise Refusal(route.lacking)
    if runner == "local":
        require_extra()
        return "the local extra is installed"
    if runner == "claude-p":
        if program := shutil.which("claude"):
            return program
        raise Refusal("`claude` is not on the PATH. Install Claude Code.")
    if problem := obstacle(runner, url, route.api_key, route.headers):
        raise Refusal(problem)
    return "the endpoint answers"


def _daemon() -> str:
    with closing(Cache(locations.cache_folder())) as cache:
        samples = numbers.count(cache.stats().samples, "sample")
    return f"running (pid {client.start().pid}), {samples} cached"


def _notes(objects: Objects) -> str:
    repository, ledger = objects.repository, Ledger(objects)
    receipts = len(ledger.every_receipt())
    if unreadable := len(ledger.notes.every_line()) - receipts:
        raise Refusal(f"{numbers.count(unreadable, 'line')} garbled, or from a later promptdiff.")
    remote = usual_remote(repository)
    for refspec in repository.settings(f"remote.{remote}.fetch"):
        if refspec.partition(":")[2].startswith((NOTES_REF, "refs/notes/*")):
            raise Refusal(
                f"remote.{remote}.fetch has {refspec}, which can overwrite receipts that are not "
                "pushed yet. Remove it, and use `git promptdiff sync`."
            )
    return numbers.count(receipts, "receipt")

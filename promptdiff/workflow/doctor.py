"""What `doctor` checks."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

from promptdiff import locations
from promptdiff.cache import Cache
from promptdiff.changes.marked_files import unclaimed
from promptdiff.changes.sides import worktree_side
from promptdiff.changes.tracked_suites import TrackedSuite
from promptdiff.contracts.order import Order
from promptdiff.daemon import client
from promptdiff.engine.calls.routes import Route
from promptdiff.engine.preflight import preflight
from promptdiff.errors import Refusal
from promptdiff.git.hooks.inspection import require_running
from promptdiff.git.notes import NOTES_REF
from promptdiff.git.objects import Objects
from promptdiff.receipts.ledger import Ledger
from promptdiff.report.content import numbers
from promptdiff.runners.protocol import Call
from promptdiff.suite.assembly.assemble import assemble
from promptdiff.suite.bench.bench import literal_kinds
from promptdiff.suite.bench.calibration import require_calibrated
from promptdiff.workflow.production import usual_remote

Check = Callable[[], str]  # says what it found, or raises


def checks(objects: Objects, environment: dict[str, str]) -> Iterator[tuple[str, Check]]:
    suites, routes = worktree_side(objects).suites, dict[object, Route]()
    yield "hooks", lambda: require_running(objects.repository)
    yield "suites", lambda: _coverage(len(suites.all), unclaimed(suites))
    for suite in suites.all:
        yield suite.path, partial(_suite, suite, routes, environment)
    for route in routes.values():
        yield f"{route.endpoint.runner} for {route.model}", partial(_endpoint, route, environment)
    yield "daemon", _daemon
    yield "notes", lambda: _notes(objects)


def _coverage(suites: int, complaints: list[str]) -> str:
    if complaints or not suites:
        raise Refusal(" ".join(complaints) or "there are none. Run `git promptdiff init PROMPT`.")
    return f"{suites} found"


def _suite(suite: TrackedSuite, routes: dict[object, Route], environment: dict[str, str]) -> str:
    job = assemble(
        *(suite.source, suite.file, suite.bench, None, suite.arm),
        rules="gate",
        kinds=literal_kinds(suite.bench, first="regression"),
        environment=os.environ,
    )
    cleared = preflight(job, Order(jobs=[job], environment=environment))
    routes |= {(route.endpoint, route.api_key): route for route in cleared.routes.all()}
    for judge in suite.bench.judges:
        require_calibrated(judge, suite.arm.access)
    return " ".join([f"{numbers.count(len(job.scenarios), 'scenario')}.", *cleared.warnings])


def _endpoint(route: Route, environment: dict[str, str]) -> str:
    if route.lacking:
        raise Refusal(route.lacking)
    call = Call(
        model=route.model,
        base_url=route.endpoint.url,
        messages=(),
        api_key=route.api_key,
        headers=route.headers,
        environment=environment,
    )
    return route.kind.create().diagnose(call)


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

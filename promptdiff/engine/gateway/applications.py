"""A job's applications: exported, given a gateway, run for each sample, and gone with the job."""

import asyncio
import os
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from contextlib import AsyncExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from promptdiff.contracts.job import Job
from promptdiff.contracts.request import App, Request, user_turn
from promptdiff.engine.gateway.environment import environment_for
from promptdiff.engine.gateway.launchers import Ask, CommandLauncher, Crash, FunctionLauncher, Site
from promptdiff.engine.gateway.server import Gateway
from promptdiff.engine.gateway.session import Answer, Record, Session
from promptdiff.engine.python_worker import project_path, up_to_top
from promptdiff.errors import Unfinished
from promptdiff.files.export import lay_out
from promptdiff.files.watching import Opened, watching
from promptdiff.limits import APP_CALLS
from promptdiff.runners.protocol import RunnerError

# An editor may open a file by chance, but hardly during each of these runs.
_RUNS_TO_BLAME = 3
_CALLS_ON_IMPORT = 10_000  # to embed a corpus, say

Launcher = CommandLauncher | FunctionLauncher


class Ran(NamedTuple):
    outputs: list[str]  # one for each turn that it finished
    crash: Crash | None
    records: list[Record]
    latency_ms: float
    unknown_paths: set[str]
    export: str


class Applications:
    def __init__(self, job: Job, environment: Mapping[str, str], keys: Collection[str]) -> None:
        self._job, self._environment, self._keys = job, environment, keys
        self._cleanup = AsyncExitStack()
        self._gateway = Gateway()
        self._launchers: dict[object, Launcher] = {}
        self._setting_up = asyncio.Lock()
        # Imports are slow, and a worker that is busy may be free before a new one has loaded.
        self._starting = asyncio.Semaphore(os.cpu_count() or 1)
        self._opened: Opened = set
        self._sightings: Counter[str] = Counter()

    async def run(self, request: Request, answer: Answer, on_import: Answer) -> Ran:
        """Raises what kept one of its calls from being answered."""
        assert request.app
        launcher = await self._launcher(request.app)
        for attempt in range(_RUNS_TO_BLAME):
            before = self._opened_in_checkout()
            ran = await self._once(launcher, request, answer, on_import, fresh=attempt > 0)
            if not (opened := self._opened_in_checkout() - before):
                return ran
        raise Unfinished(
            f"The application reads {', '.join(sorted(opened)[:5])} from the checkout, so both "
            "sides get the same copy. Have it open or import its inputs by a relative path, or "
            "through $PROMPTDIFF_CHECKOUT, and ship that change before this edit."
        )

    async def aclose(self) -> None:
        await self._cleanup.aclose()

    async def _once(
        self, launcher: Launcher, request: Request, answer: Answer, on_import: Answer, fresh: bool
    ) -> Ran:
        export = str(launcher.site.laid.top)
        most = (request.max_turns or APP_CALLS) * (1 + len(request.follow_ups))
        session, loading = (
            Session(answer, most, export),
            Session(on_import, _CALLS_ON_IMPORT, export),
        )
        outputs: list[str] = []
        crash = None
        try:
            async with launcher.open(session, loading, fresh=fresh) as ask:
                await _converse(ask, request, outputs.append)
        except Crash as error:
            crash = error
        await loading.records()
        records = await session.records()
        if crash and session.gave_up:
            raise RunnerError(
                "the application gave up on a call that was queued or being retried. Lower "
                "`concurrency`, or run it again",
                "transient",
            )
        if session.overran:
            crash = Crash(f"made more than {most} calls (maxTurns)", "")
        unknown = session.unknown_paths | loading.unknown_paths
        return Ran(outputs, crash, records, session.latency_ms, unknown, export)

    def _opened_in_checkout(self) -> Counter[str]:
        self._sightings.update(self._job.transport.edited_inputs[each] for each in self._opened())
        return self._sightings.copy()

    async def _launcher(self, app: App) -> Launcher:
        key = (app.command, app.function, app.folder, app.export)
        async with self._setting_up:
            try:
                if not self._gateway.url:
                    self._cleanup.push_async_callback(self._gateway.aclose)
                    await self._gateway.start()
                    edited = self._job.transport.edited_inputs
                    self._opened = self._cleanup.enter_context(watching(edited))
                if key not in self._launchers:
                    site = await self._site(app)
                    self._launchers[key] = (
                        CommandLauncher(site)
                        if app.command
                        else FunctionLauncher(site, self._cleanup, self._starting)
                    )
            except OSError as error:
                raise Unfinished(f"The application cannot be set up: {error}") from None
        return self._launchers[key]

    async def _site(self, app: App) -> Site:
        job, checkout = self._job, self._job.transport.checkout
        temporary = TemporaryDirectory(prefix="work-", ignore_cleanup_errors=True)
        place = Path(self._cleanup.enter_context(temporary)).resolve()
        parts = (app.export, job.folders[app.folder], job.blobs, checkout, self._environment)
        laid = await asyncio.to_thread(lay_out, place, *parts)
        # The application may have an environment of its own, beside its code.
        code = os.path.dirname(os.path.relpath(app.function or ".", app.export.checkout))
        starts = [os.path.join(checkout, code)] * bool(code) + [job.transport.suite_folder]
        folders = [folder for start in starts for folder in up_to_top(start)[0]]
        tools = [str(each) for f in folders if (each := f / "node_modules/.bin").is_dir()]
        path = os.pathsep.join([*tools, project_path(folders, self._environment)])
        own = laid.environment | {"PATH": path, "PWD": str(laid.start)}

        def environment(token: str) -> dict[str, str]:
            return environment_for(own, self._gateway.url, token, self._keys)

        return Site(app, laid, self._gateway, environment, job.transport.timeout_ms)


async def _converse(ask: Ask, request: Request, keep: Callable[[str], None]) -> None:
    assert request.app
    given, turns = request.app.given, list(request.messages)
    keep(output := await ask(given))
    for text in request.follow_ups:
        turns.append({"role": "assistant", "content": output})
        keep(output := await ask(given | {"prompt": text, "messages": turns}))
        turns.append(user_turn(text))

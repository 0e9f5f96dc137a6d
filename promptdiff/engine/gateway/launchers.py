"""Runs one side of an application: a command for each turn, or a function in warm workers."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from promptdiff import limits
from promptdiff.contracts.request import App
from promptdiff.engine.gateway.server import Gateway, new_token
from promptdiff.engine.gateway.session import Session
from promptdiff.engine.python_worker import Worker, python_on, start_worker
from promptdiff.files.export import Laid
from promptdiff.processes import Tail, run_process

STDERR_BYTES = 16_384

Ask = Callable[[dict[str, Any]], Awaitable[str]]  # one turn. Raises Crash


class Crash(Exception):
    def __init__(self, what: str, stderr: str) -> None:
        super().__init__(what)
        self.stderr = stderr


@dataclass(frozen=True)
class Site:
    """Where and how one side runs."""

    app: App
    laid: Laid
    gateway: Gateway
    environment: Callable[[str], dict[str, str]]  # for a token
    timeout_ms: int

    @property
    def overdue(self) -> str:
        return f"was still running after {self.timeout_ms} ms (timeoutMs)"


class CommandLauncher:
    def __init__(self, site: Site) -> None:
        self.site = site

    @asynccontextmanager
    async def open(self, session: Session, loading: Session, *, fresh: bool) -> AsyncIterator[Ask]:
        with self.site.gateway.admitting(token := new_token(), session):
            yield lambda given: self._run(given, token)

    async def _run(self, given: dict[str, Any], token: str) -> str:
        site, printed, stderr = self.site, bytearray(), Tail(STDERR_BYTES)

        def collect(chunk: bytes) -> None:
            printed.extend(chunk)
            if len(printed) > limits.REPLY_BYTES:
                raise Crash(f"printed over {limits.REPLY_BYTES // limits.MEBIBYTE} MiB", "")

        try:
            code = await run_process(
                ["/bin/sh", "-c", site.app.command],
                cwd=site.laid.start,
                environment=site.environment(token),
                timeout_s=site.timeout_ms / 1000,
                stdin=json.dumps(given).encode() + b"\n",
                stdout=collect,
                stderr=stderr,
            )
        except TimeoutError:
            raise Crash(site.overdue, stderr.text()) from None
        if code:
            raise Crash(f"exited with {code}", stderr.text())
        return printed.decode(errors="replace").strip()


class FunctionLauncher:
    """A client that is made on import keeps its key, so a token belongs to a worker.

    It is live only while the worker loads or runs a sample.
    """

    def __init__(self, site: Site, cleanup: AsyncExitStack, starting: asyncio.Semaphore) -> None:
        self.site = site
        self._cleanup, self._starting = cleanup, starting
        self._idle: list[tuple[Worker, str]] = []
        self._load_crash: Crash | None = None

    @asynccontextmanager
    async def open(self, session: Session, loading: Session, *, fresh: bool) -> AsyncIterator[Ask]:
        """`loading` takes the calls that a new worker makes on import."""
        worker, token = await self._take(loading, fresh=fresh)

        async def ask(given: dict[str, Any]) -> str:
            worker.send(given)
            return str(await self._result(worker))

        try:
            with self.site.gateway.admitting(token, session):
                yield ask
        finally:
            if not worker.writer.is_closing():
                self._idle.append((worker, token))

    async def _take(self, loading: Session, *, fresh: bool) -> tuple[Worker, str]:
        while fresh and self._idle:
            await self._idle.pop()[0].cleanup.aclose()
        if self._idle:
            return self._idle.pop()
        async with self._starting:
            if self._load_crash:
                raise self._load_crash
            return self._idle.pop() if self._idle and not fresh else await self._start(loading)

    async def _start(self, loading: Session) -> tuple[Worker, str]:
        site, token = self.site, new_token()
        environment = site.environment(token)
        with site.gateway.admitting(token, loading):
            worker = await start_worker(
                python_on(environment.get("PATH", os.defpath)),
                files("promptdiff.runners.app") / "worker.py",
                [*site.app.function.rsplit("#", 1), str(site.laid.top)],
                cwd=site.laid.start,
                environment=environment,
                cleanup=await self._cleanup.enter_async_context(AsyncExitStack()),
            )
            try:
                await self._result(worker)
            except Crash as crash:
                await worker.cleanup.aclose()
                self._load_crash = Crash(f"could not be loaded: it {crash}", crash.stderr)
                raise self._load_crash from None
        return worker, token

    async def _result(self, worker: Worker) -> Any:
        try:
            said = await worker.read(self.site.timeout_ms / 1000)
        except (OSError, ValueError) as error:
            what = self.site.overdue if isinstance(error, TimeoutError) else "ended its Python"
            printed = worker.take_printed(STDERR_BYTES)
            await worker.cleanup.aclose()
            raise Crash(what, printed) from None
        printed = worker.take_printed(STDERR_BYTES)
        if "crashed" in said:
            raise Crash(f"raised {said['crashed']}", printed)
        return said["output"]

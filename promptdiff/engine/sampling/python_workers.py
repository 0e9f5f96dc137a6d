"""Keeps the workers of a job's `python` graders warm until the job ends."""

import asyncio
import json
import os
import shutil
import socket
import sys
import tempfile
from collections.abc import Mapping
from contextlib import AsyncExitStack
from importlib.resources import files
from pathlib import Path
from typing import IO, Any, NamedTuple

from promptdiff import limits
from promptdiff.contracts.checks import PythonCheck
from promptdiff.contracts.job import Job
from promptdiff.engine.sampling.sandbox import Sandbox, empty_sandbox
from promptdiff.graders.protocol import GraderError
from promptdiff.processes import Tail, running

LOADING_S = 60  # for the file and its imports


class _Worker(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    printed: IO[bytes]
    cleanup: AsyncExitStack

    async def read(self, seconds: float) -> dict[str, Any]:
        async with asyncio.timeout(seconds):
            said: dict[str, Any] = json.loads(await self.reader.readline())
        return said


class PythonWorkers:
    def __init__(self, job: Job, environment: Mapping[str, str]) -> None:
        self._job = job
        # PYTHONOPTIMIZE would switch every assert off.
        self._environment = {k: v for k, v in environment.items() if k != "PYTHONOPTIMIZE"}
        self._idle: dict[object, list[_Worker]] = {}
        self._cleanup = AsyncExitStack()

    async def call(self, check: PythonCheck, sample: dict[str, Any]) -> dict[str, Any]:
        idle = self._idle.setdefault((check.function, check.inputs), [])
        is_new = not idle
        worker = await self._start(check) if is_new else idle.pop()
        try:
            fault = f"took more than {LOADING_S} s to load."
            if is_new and "fault" in (said := await worker.read(LOADING_S)):
                return said
            fault = f"was still running after {check.timeout_ms} ms (timeoutMs)."
            worker.writer.write(json.dumps(sample).encode() + b"\n")
            said = await worker.read(check.timeout_ms / 1000)
        except TimeoutError:
            pass
        except (OSError, ValueError):
            worker.printed.seek(0)
            (tail := Tail(1000))(worker.printed.read())
            fault = f"ended its Python process. {tail.text()}".rstrip()
        else:
            idle.append(worker)
            return said
        await worker.cleanup.aclose()
        return {"fault": fault}

    async def aclose(self) -> None:
        await self._cleanup.aclose()

    async def _start(self, check: PythonCheck) -> _Worker:
        cleanup = await self._cleanup.enter_async_context(AsyncExitStack())
        python = project_python(self._job.transport.suite_folder, self._environment)
        script = files("promptdiff.graders.python") / "worker.py"
        ours, theirs = socket.socketpair()
        reader, writer = await asyncio.open_connection(sock=ours, limit=limits.REPLY_BYTES)
        cleanup.callback(writer.close)
        try:
            with theirs:
                folder = await cleanup.enter_async_context(empty_sandbox(self._environment))
                for mount in check.inputs:
                    sandbox = Sandbox(folder, [], self._job, agent_writes=False)
                    await asyncio.to_thread(sandbox.add, mount, folder)
                printed = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
                _, checkout = _up_to_top(self._job.transport.suite_folder)
                arguments = [str(theirs.fileno()), *check.function.rsplit("#", 1), checkout]
                cleanup.enter_context(
                    running(
                        [python, str(script), *arguments],
                        cwd=folder,
                        environment=self._environment,
                        output=printed,
                        descriptor=theirs.fileno(),
                    )
                )
        except OSError as error:
            raise GraderError(f"cannot start {python} for {check.function}: {error}") from None
        return _Worker(reader, writer, printed, cleanup)


def _up_to_top(suite_folder: str | None) -> tuple[list[Path], str]:
    """The folders from the suite's up to the repository's top, and that top ("" outside git)."""
    folders = [Path(suite_folder), *Path(suite_folder).parents] if suite_folder else []
    for depth, folder in enumerate(folders, 1):
        if (folder / ".git").exists():
            return folders[:depth], str(folder.resolve())
    return folders, ""


def project_python(suite_folder: str | None, environment: Mapping[str, str]) -> str:
    """The project's own, else the one on PATH, where an active environment puts its own."""
    folders, _ = _up_to_top(suite_folder)
    places = [folder / name for folder in folders for name in (".venv", "venv")]
    found = [str(python) for place in places if (python := place / "bin/python").is_file()]
    path = environment.get("PATH", os.defpath).split(os.pathsep)
    # The pre-commit framework activates the hook's environment, which holds only promptdiff.
    if "PRE_COMMIT" in environment and environment.get("VIRTUAL_ENV") == sys.prefix:
        path.sort(key=lambda folder: folder == os.path.join(sys.prefix, "bin"))
    for name in (*found, "python3", "python"):
        if program := shutil.which(name, path=os.pathsep.join(path)):
            return program
    raise GraderError("no Python was found. Make a .venv in the project, or put python3 on PATH.")

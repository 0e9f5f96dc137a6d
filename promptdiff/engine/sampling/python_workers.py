"""Keeps the workers of a job's `python` graders warm until the job ends."""

import asyncio
from collections.abc import Mapping
from contextlib import AsyncExitStack
from importlib.resources import files
from typing import Any

from promptdiff.contracts.checks import PythonCheck
from promptdiff.contracts.job import Job
from promptdiff.engine.python_worker import Worker, project_path, python_on, start_worker, up_to_top
from promptdiff.engine.sampling.sandbox import Sandbox, empty_sandbox
from promptdiff.graders.protocol import GraderError

LOADING_S = 60  # for the file and its imports


class PythonWorkers:
    def __init__(self, job: Job, environment: Mapping[str, str]) -> None:
        self._job = job
        # PYTHONOPTIMIZE would switch every assert off.
        self._environment = {k: v for k, v in environment.items() if k != "PYTHONOPTIMIZE"}
        self._idle: dict[object, list[Worker]] = {}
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
            worker.send(sample)
            said = await worker.read(check.timeout_ms / 1000)
        except TimeoutError:
            pass
        except (OSError, ValueError):
            fault = f"ended its Python process. {worker.take_printed(1000)}".rstrip()
        else:
            idle.append(worker)
            return said
        await worker.cleanup.aclose()
        return {"fault": fault}

    async def aclose(self) -> None:
        await self._cleanup.aclose()

    async def _start(self, check: PythonCheck) -> Worker:
        cleanup = await self._cleanup.enter_async_context(AsyncExitStack())
        folders, checkout = up_to_top(self._job.transport.suite_folder)
        try:
            folder = await cleanup.enter_async_context(empty_sandbox(self._environment))
            for mount in check.inputs:
                sandbox = Sandbox(folder, [], self._job, agent_writes=False)
                await asyncio.to_thread(sandbox.add, mount, folder)
        except OSError as error:
            raise GraderError(f"cannot lay out the inputs of {check.function}: {error}") from None
        return await start_worker(
            python_on(project_path(folders, self._environment)),
            files("promptdiff.graders.python") / "worker.py",
            [*check.function.rsplit("#", 1), checkout],
            cwd=folder,
            environment=self._environment,
            cleanup=cleanup,
        )

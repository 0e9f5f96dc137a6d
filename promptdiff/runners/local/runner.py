"""Queues calls for the local model, and runs them in batches off the event loop.

Only samples of one task share a batch. In int8, a prompt's answer shifts with the other prompts
beside it, and no verdict may depend on what else happened to be in flight.
"""

import asyncio
import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from promptdiff.contracts.reply import Reply
from promptdiff.errors import Refusal
from promptdiff.runners.local.model import prepare, prepared_folder, require_extra, source_folder
from promptdiff.runners.local.task import Task, task_of
from promptdiff.runners.protocol import Call, Runner, RunnerError

if TYPE_CHECKING:
    from promptdiff.runners.local.generation import LoadedModel

GATHER_SECONDS = 0.01  # for calls that were started together to arrive
MODELS_KEPT = 3  # two arms and a judge


class _Waiting(NamedTuple):
    task: Task
    call: Call
    reply: asyncio.Future[Reply]


class LocalRunner(Runner):
    def __init__(self) -> None:
        self._queue: list[_Waiting] = []
        self._worker: asyncio.Task[None] | None = None
        self._load = functools.lru_cache(MODELS_KEPT)(_load)

    async def call(self, call: Call) -> Reply:
        task = task_of(call, _ready_folder(call.model))
        reply: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self._queue.append(_Waiting(task, call, reply))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await reply

    def diagnose(self, call: Call) -> str:
        require_extra()
        return "the local extra is installed"

    def prepare(self, model: str, tell: Callable[[str], None]) -> None:
        require_extra()
        if not prepared_folder(model).is_dir():
            tell(f"Downloading and converting {model}. This happens once.")
        prepare(model)

    async def close(self) -> None:
        for waiting in self._queue:
            waiting.reply.cancel()
        if self._worker and not self._worker.done():
            await self._worker
        self._load.cache_clear()

    async def _work(self) -> None:
        while self._queue:
            await asyncio.sleep(GATHER_SECONDS)
            self._queue = [waiting for waiting in self._queue if not waiting.reply.done()]
            if alike := [waiting for waiting in self._queue if waiting.task == self._queue[0].task]:
                await self._serve(alike)

    async def _serve(self, alike: list[_Waiting]) -> None:
        outcomes: list[Reply | Exception]
        try:
            outcomes = [*await asyncio.to_thread(self._sample, alike)]
        except Exception as error:
            outcomes = [error] * len(alike)
        # Those that did not fit the batch stay in the queue.
        for waiting, outcome in zip(alike, outcomes, strict=False):
            if waiting.reply.done():
                continue
            if isinstance(outcome, Exception):
                waiting.reply.set_exception(outcome)
            else:
                waiting.reply.set_result(outcome)

    def _sample(self, alike: list[_Waiting]) -> list[Reply | RunnerError]:
        from promptdiff.runners.local.generation import Row

        task, model = alike[0].task, alike[0].call.model
        # Receipts name the model, and must hold no path. This name also changes with the weights.
        name = task.folder.name if source_folder(model) else model
        rows = [Row(name, waiting.call.timeout_ms, waiting.reply.done) for waiting in alike]
        return self._load(task.folder).sample(task, rows)


def _ready_folder(model: str) -> Path:
    try:
        require_extra()
    except Refusal as refusal:
        raise RunnerError(str(refusal), "fatal") from None
    folder = prepared_folder(model)
    if not folder.is_dir():
        raise RunnerError(f"{model} has not been converted yet; run the command again", "fatal")
    return folder


def _load(folder: Path) -> "LoadedModel":
    from promptdiff.runners.local.generation import LoadedModel

    try:
        return LoadedModel(folder)
    except Exception as error:  # tokenizers reports a damaged file as a plain Exception
        raise RunnerError(
            f"cannot load the model in {folder}: {error}. Delete that folder to convert it again",
            "fatal",
        ) from None

"""Gets one graded sample, from the cache or from the model."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from typing import NamedTuple, TypeVar

import msgspec

from promptdiff.engine.cache import EntryKind, Retention
from promptdiff.engine.caller import Caller
from promptdiff.engine.halt import Halt
from promptdiff.engine.preflight import ClearedJob
from promptdiff.engine.samples import Sample, judge_key, judge_params, key_of, leaves_files
from promptdiff.engine.sandbox import Sandbox, empty_sandbox, fresh_sandbox
from promptdiff.engine.series import Series
from promptdiff.engine.shared import Shared
from promptdiff.graders.protocol import Grade, Grader, Surroundings
from promptdiff.runners.protocol import Call
from promptdiff.suite.job import Check, CommandCheck, JudgeCheck
from promptdiff.suite.reply import Reply

T = TypeVar("T")


class Graded(NamedTuple):
    sample: Sample
    grades: list[Grade]
    judge_cost_usd: float
    sandbox: str | None  # if it was kept


class Sampler:
    def __init__(
        self,
        cleared: ClearedJob,
        shared: Shared,
        caller: Caller,
        halt: Halt,
        environment: Mapping[str, str],
    ) -> None:
        self.batch = secrets.token_hex(6)
        self.cached_judge_calls = 0
        self.job = cleared.job
        self.cleared = cleared
        self.shared = shared
        self.caller = caller
        self.environment = environment
        self._halt = halt
        self._oldest = Retention.from_environment(environment).oldest

    async def graded(self, series: Series, index: int) -> Graded:
        """Raises RunnerError, GraderError or Halted, and then stores nothing that is not whole."""
        async with AsyncExitStack() as cleanup:
            return await _Run(self, series, index, cleanup).graded()

    def stored(self, key: bytes, slot: int, shape: type[T]) -> T | None:
        data = self.shared.cache.get(key, slot, self._oldest)
        try:
            return msgspec.msgpack.decode(data, type=shape) if data else None
        except (msgspec.DecodeError, UnicodeDecodeError):
            return None

    async def once(
        self,
        kind: EntryKind,
        key: bytes | None,
        slot: int,
        shape: type[T],
        make: Callable[[], Awaitable[T]],
        usable: Callable[[T], bool] = lambda _: True,
    ) -> T:
        """What is stored under the key, or is being made for it by any job, or else `make`."""
        if key is None:
            return await make()
        in_flight = self.shared.in_flight
        # If the job that is making it fails or is stopped, this one gets its own try.
        while (value := self.stored(key, slot, shape)) is None or not usable(value):
            if (key, slot) not in in_flight:
                in_flight[key, slot] = asyncio.Event()
                try:
                    made = await make()
                    self.shared.cache.put(kind, key, slot, msgspec.msgpack.encode(made))
                    return made
                finally:
                    in_flight.pop((key, slot)).set()
            finished = in_flight[key, slot]
            async with self._halt.watching():
                await finished.wait()
        return value

    def new_sample(self, reply: Reply, grades: tuple[Grade, ...] = ()) -> Sample:
        identity = secrets.token_hex(8)
        return Sample(
            id=identity, batch=self.batch, drawn_at=time.time(), reply=reply, grades=grades
        )


class _Run:
    """One sample on its way. Its sandbox is made only if something needs it."""

    def __init__(
        self, sampler: Sampler, series: Series, index: int, cleanup: AsyncExitStack
    ) -> None:
        self._sampler = sampler
        self._series = series
        self._index = index
        self._cleanup = cleanup
        self._sandbox: Sandbox | None = None
        self._judge_cost_usd = 0.0
        self._sample_id = ""
        checks = sampler.job.scenarios[series.scenario].checks
        graders = sampler.cleared.graders[series.scenario]
        self._graders = [] if series.paired else list(zip(checks, graders, strict=True))

    async def graded(self) -> Graded:
        series = self._series
        sample = await self._sampler.once(
            "sample", series.key, self._index, Sample, self._draw, series.accepts
        )
        self._sample_id = sample.id
        from_sandbox = list(sample.grades)
        grades = [
            from_sandbox.pop(0)
            if from_sandbox and isinstance(check, CommandCheck)
            else await self._grade(check, grader, sample)
            for check, grader in self._graders
        ]
        kept = self._sandbox if self._sampler.job.transport.keep_sandbox else None
        return Graded(sample, grades, self._judge_cost_usd, str(kept.path) if kept else None)

    async def _draw(self) -> Sample:
        sampler, request, route = self._sampler, self._series.request, self._series.route
        blobs, params = sampler.job.blobs, request.params
        if sampler.job.rules == "gate" and type(params.get("seed")) is int and params["seed"] >= 0:
            params = params | {"seed": params["seed"] + self._index}
        sandbox = await self._own_sandbox() if route.kind.sandbox_tools else None
        call = Call(
            model=request.model,
            system=blobs[request.system].decode(),
            messages=request.messages,
            images=[(image.media_type, blobs[image.blob]) for image in request.images],
            params=params,
            functions=request.functions,
            max_turns=request.max_turns,
            tools=request.tools,
            installed=request.installed,
            sandbox=sandbox.path if sandbox else None,
            add_dirs=sandbox.add_dirs if sandbox else (),
            environment=sampler.environment,
        )
        reply = await sampler.caller.answer(route, call, request.tool_results)
        grades = [
            await self._run_command(grader, reply)
            for check, grader in self._graders
            if isinstance(check, CommandCheck) and leaves_files(request, route)
        ]
        return sampler.new_sample(reply, tuple(grades))

    async def _grade(self, check: Check, grader: Grader, sample: Sample) -> Grade:
        if isinstance(check, CommandCheck):
            key = self._series.key and key_of(
                "grade", check, self._series.request.mounts, sample.id
            )
            return await self._sampler.once(
                "grade", key, 0, Grade, lambda: self._run_command(grader, sample.reply)
            )

        return await grader.grade(sample.reply, Surroundings(ask_judge=self._ask_judge))

    async def _run_command(self, grader: Grader, reply: Reply) -> Grade:
        surroundings = Surroundings(
            ask_judge=self._ask_judge,
            sandbox=(await self._own_sandbox()).path,
            environment=self._sampler.environment,
        )
        async with self._sampler.shared.commands:
            return await grader.grade(reply, surroundings)

    async def _ask_judge(self, judge: JudgeCheck, system: str, text: str) -> str:
        sampler = self._sampler
        route = sampler.cleared.routes.of(judge, "judge")

        async def ask() -> Sample:
            async with AsyncExitStack() as cleanup:
                empty = None
                if route.kind.sandbox_tools:
                    empty = await cleanup.enter_async_context(empty_sandbox(sampler.environment))
                call = Call(
                    model=judge.model,
                    system=system,
                    messages=[{"role": "user", "content": text}],
                    params=judge_params(judge.runner),
                    sandbox=empty,
                    environment=sampler.environment,
                )
                return sampler.new_sample(await sampler.caller.answer(route, call, {}))

        key = self._series.key and judge_key(judge, route, self._sample_id)
        judged = await sampler.once("grade", key, 0, Sample, ask)
        sampler.cached_judge_calls += judged.batch != sampler.batch
        self._judge_cost_usd += route.cost(judged.reply)
        return judged.reply.output

    async def _own_sandbox(self) -> Sandbox:
        if self._sandbox is None:
            sampler = self._sampler
            fresh = fresh_sandbox(sampler.job, self._series.request, sampler.environment)
            self._sandbox = await self._cleanup.enter_async_context(fresh)
        return self._sandbox

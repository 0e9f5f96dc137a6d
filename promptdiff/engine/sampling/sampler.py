"""Gets one graded sample, from the cache or from the model."""

from collections.abc import Mapping
from contextlib import AsyncExitStack
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from promptdiff.cache import Retention
from promptdiff.contracts.checks import Check
from promptdiff.contracts.reply import Reply
from promptdiff.contracts.request import user_turn, with_follow_ups
from promptdiff.engine.calls.caller import Caller
from promptdiff.engine.calls.cancellation import Cancellation
from promptdiff.engine.calls.resources import Resources
from promptdiff.engine.preflight import ClearedJob
from promptdiff.engine.sampling.cache_keys import (
    Sample,
    embedding_key,
    grade_key,
    key_of,
    leaves_files,
    question_key,
)
from promptdiff.engine.sampling.python_workers import PythonWorkers
from promptdiff.engine.sampling.recorder import recorded
from promptdiff.engine.sampling.sandbox import Sandbox, empty_sandbox, fresh_sandbox
from promptdiff.engine.sampling.series import SampleSeries
from promptdiff.engine.sampling.store import Store
from promptdiff.graders.command import is_trusted
from promptdiff.graders.protocol import Grade, Grader, GraderError, GradingContext
from promptdiff.graders.registry import check_ready
from promptdiff.graders.scores import held_to_min_score
from promptdiff.runners.protocol import Call

if TYPE_CHECKING:
    from promptdiff.engine.sampling.app_samples import AppSamples


class Graded(NamedTuple):
    sample: Sample
    grades: list[Grade]  # one for each check
    judge_cost_usd: float
    sandbox: str | None  # if it was kept
    failure: str | None  # why it fails without being graded


class Sampler:
    def __init__(
        self,
        cleared: ClearedJob,
        resources: Resources,
        caller: Caller,
        cancellation: Cancellation,
        environment: Mapping[str, str],
    ) -> None:
        self.cached_judge_calls = 0
        self.job = cleared.job
        self.cleared = cleared
        self.resources = resources
        self.caller = caller
        self.environment = environment
        self.python_workers = PythonWorkers(cleared.job, environment)
        self._cleanup = AsyncExitStack()
        self._cleanup.push_async_callback(self.python_workers.aclose)
        self._cancellation = cancellation
        self.store = Store(resources, cancellation, Retention.from_environment(environment).oldest)

    async def graded(self, series: SampleSeries, index: int) -> Graded:
        """Raises RunnerError, GraderError or Cancelled, and then stores no partial result.

        If the series has a rival, that one's sample at this index must be kept there already.
        """
        async with AsyncExitStack() as cleanup:
            return await _Run(self, series, index, cleanup).graded()

    async def sample(self, series: SampleSeries, index: int) -> Sample:
        async with AsyncExitStack() as cleanup:
            return await _Run(self, series, index, cleanup).sample()

    @cached_property
    def app_samples(self) -> "AppSamples":
        from promptdiff.engine.sampling.app_samples import AppSamples  # it loads an HTTP server

        samples = AppSamples(
            self.cleared, self.store, self.caller, self._cancellation, self.environment, self.sample
        )
        self._cleanup.push_async_callback(samples.aclose)
        return samples

    async def aclose(self) -> None:
        await self._cleanup.aclose()


class _Run:
    """Draws and grades one sample. Its sandbox is made only if something needs it."""

    def __init__(
        self, sampler: Sampler, series: SampleSeries, index: int, cleanup: AsyncExitStack
    ) -> None:
        self._sampler = sampler
        self._series = series
        self._index = index
        self._cleanup = cleanup
        self._sandbox: Sandbox | None = None
        self._judge_cost_usd = 0.0
        self._sample_id = ""
        self._scenario = sampler.job.scenarios[series.scenario]
        self._rival: Sample | None = None
        checks = self._scenario.checks
        graders = sampler.cleared.graders[series.scenario]
        self._graders = list(zip(checks, graders, strict=True))

    async def sample(self) -> Sample:
        return await self._sampler.store.once(
            "sample", self._series.key, self._index, Sample, self._draw, self._is_usable
        )

    async def graded(self) -> Graded:
        sample, rival = await self.sample(), self._series.rival
        self._rival = rival.kept[self._index] if rival else None
        self._sample_id, failure = sample.id, None
        if sample.reply.rejected:
            failure = sample.reply.rejected
        elif sample.reply.hit_turn_cap and self._scenario.must_finish:
            failure = f"it had not finished at {sample.reply.truncated}"
        from_sandbox, grades = list(sample.grades), []
        for check, grader in self._graders:
            if failure and not check.compares:
                grade = Grade(fails_at_any_score=True, score=0.0)
            elif from_sandbox and check.runs_in_sandbox:
                grade = from_sandbox.pop(0)
            else:
                grade = await self._grade(check, grader, sample)
            grades.append(held_to_min_score(check, grade))
        kept = self._sandbox if self._sampler.job.transport.keep_sandbox else None
        return Graded(
            sample, grades, self._judge_cost_usd, str(kept.path) if kept else None, failure
        )

    def _is_usable(self, stored: Sample) -> bool:
        # A missing package may have been installed since an application crashed.
        if self._series.request.app and stored.reply.rejected:
            return stored.batch == self._sampler.store.batch
        # A judge would see one side's tool results and not the other's. Its calls are replayed.
        if self._series.request.app and stored.reply.tool_calls and not stored.has_results:
            return False
        return self._series.accepts(stored) and all(map(is_trusted, stored.grades))

    async def _draw(self) -> Sample:
        sampler, request, route = self._sampler, self._series.request, self._series.route
        if request.app:
            return await sampler.app_samples.draw(self._series, self._index)
        blobs, params = sampler.job.blobs, request.params
        if sampler.job.rules == "gate" and type(params.get("seed")) is int and params["seed"] >= 0:
            params = params | {"seed": params["seed"] + self._series.first_seed + self._index}
        for _, grader in self._graders if leaves_files(request, route) else ():
            await check_ready(grader, sampler.environment)
        sandbox = await self._own_sandbox() if route.kind.sandbox_tools else None
        call = Call(
            model=request.model,
            api=request.api,
            system=blobs[request.system].decode(),
            messages=request.messages,
            images=[(image.media_type, blobs[image.blob]) for image in request.images],
            params=params,
            functions=request.functions,
            follow_ups=request.follow_ups,
            max_turns=request.max_turns,
            tools=request.tools,
            installed=request.installed,
            sandbox=sandbox.path if sandbox else None,
            add_dirs=sandbox.add_dirs if sandbox else (),
            environment=sampler.environment,
        )
        with recorded(call, sampler.job, self._series, self._index) as call:
            reply = await sampler.caller.answer(route, call, request.tool_results)
        grades = [
            await self._run_users_code(check, grader, reply)
            for check, grader in self._graders
            if check.runs_in_sandbox and leaves_files(request, route)
        ]
        return sampler.store.new_sample(reply, tuple(grades))

    async def _grade(self, check: Check, grader: Grader, sample: Sample) -> Grade:
        if not (check.runs_in_sandbox or check.runs_code):
            return await grader.grade(sample.reply, self._context(check, sample.reply))
        key = self._series.key and grade_key(check, self._scenario, self._series.request, sample.id)
        return await self._sampler.store.once(
            "grade",
            key,
            0,
            Grade,
            lambda: self._run_users_code(check, grader, sample.reply),
            lambda stored: check.runs_code or is_trusted(stored),
        )

    async def _run_users_code(self, check: Check, grader: Grader, reply: Reply) -> Grade:
        sandbox = (await self._own_sandbox()).path if check.runs_in_sandbox else None
        async with self._sampler.resources.commands:
            return await grader.grade(reply, self._context(check, reply, sandbox))

    def _context(self, check: Check, reply: Reply, sandbox: Path | None = None) -> GradingContext:
        numbers, series, scenario = count(), self._series, self._scenario
        names = zip(scenario.checks, scenario.judge_names, strict=False)
        rival = self._rival.reply if self._rival else None
        # The new template could otherwise tell the judge what to look for.
        request = series.rival.request if series.rival and check.compares else series.request
        return GradingContext(
            ask_model=lambda system, text: self._ask(check, next(numbers), system, text),
            # The arms' earlier replies differ, and would tell a judge of both which is which.
            messages=with_follow_ups(request, () if check.compares else reply.earlier),
            variables=scenario.variables,
            name=next((name for each, name in names if each is check), ""),
            cost_usd=series.route.cost(reply) if check.reads_cost else 0.0,
            rival=rival,
            functions=self._sampler.python_workers,
            sandbox=sandbox,
            files=self._sandbox,
            environment=self._sampler.environment,
            secrets=self._sampler.cleared.routes.secrets,
        )

    async def _ask(self, check: Check, number: int, system: str, text: str) -> str:
        """`number` counts the questions that this grader has asked about this sample."""
        sampler, judge = self._sampler, check.asks_model()
        assert judge, "a check whose grader calls a model must name it in `asks_model`"
        question = key_of(system, text).hex()[:16]
        route = sampler.cleared.routes.of(judge, "judge")

        async def ask() -> Sample:
            async with AsyncExitStack() as cleanup:
                empty = None
                if route.kind.sandbox_tools:
                    empty = await cleanup.enter_async_context(empty_sandbox(sampler.environment))
                call = Call(
                    model=judge.model,
                    api=judge.api,
                    system=system,
                    messages=[user_turn(text)],
                    params=judge.params,
                    optional_params={} if check.embeds else route.kind.judge_params,
                    sandbox=empty,
                    is_for_grader=True,
                    environment=sampler.environment,
                )
                reply = await sampler.caller.answer(route, call, {})
                if reply.rejected and check.embeds:
                    raise GraderError(f"{judge.model} cannot embed a text: {reply.rejected}")
                return sampler.store.new_sample(reply, question=question)

        about = self._sample_id + (self._rival.id if self._rival and check.compares else "")
        key = question_key(judge, route, about)
        if check.embeds:
            key, number = embedding_key(judge, route, text), 0
        judged = await sampler.store.once(
            "grade",
            key if self._series.key and self._sample_id else None,
            number,
            Sample,
            ask,
            lambda stored: stored.question in ("", question) and not stored.reply.rejected,
        )
        sampler.cached_judge_calls += judged.batch != sampler.store.batch
        self._judge_cost_usd += route.cost(judged.reply)
        return judged.reply.rejected or judged.reply.output

    async def _own_sandbox(self) -> Sandbox:
        if self._sandbox is None:
            sampler = self._sampler
            fresh = fresh_sandbox(sampler.job, self._series.request, sampler.environment)
            self._sandbox = await self._cleanup.enter_async_context(fresh)
        return self._sandbox

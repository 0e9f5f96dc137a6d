"""One job's evaluation: rounds of samples, until its rules have their answer."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator

from promptdiff.cache import DAY_S
from promptdiff.contracts.order import Order, Progress
from promptdiff.contracts.result import Result
from promptdiff.engine.arm_results import tally
from promptdiff.engine.calls.budget import Budget
from promptdiff.engine.calls.caller import Caller
from promptdiff.engine.calls.cancellation import Cancellation, Cancelled
from promptdiff.engine.calls.resources import Resources
from promptdiff.engine.dry_run import plan_of
from promptdiff.engine.preflight import ClearedJob
from promptdiff.engine.rules import rules_for
from promptdiff.engine.sampling.cache_keys import key_of
from promptdiff.engine.sampling.model_drift import Drift
from promptdiff.engine.sampling.sampler import Sampler
from promptdiff.engine.sampling.scoring import Scorer
from promptdiff.engine.sampling.series import Pair, Series, pairs_of, reported_model
from promptdiff.errors import PromptdiffError, Refusal, in_suite
from promptdiff.gating.evidence import Draw
from promptdiff.graders.protocol import GraderError
from promptdiff.runners.protocol import RunnerError

ERRORS_SHOWN = 5


class Evaluation:
    def __init__(
        self,
        cleared: ClearedJob,
        order: Order,
        resources: Resources,
        budget: Budget,
        progress: Progress,
    ) -> None:
        self.cancellation = Cancellation()
        self._cleared = cleared
        self._job = cleared.job
        self._order = order
        self._resources = resources
        self._progress = progress
        self._caller = Caller(resources, self._job.transport, budget, self.cancellation, progress)
        self._sampler = Sampler(
            cleared, resources, self._caller, self.cancellation, order.environment
        )
        self._scorer = Scorer(self._job, self._sampler.batch)
        self._drift = Drift()
        self._pairs = pairs_of(cleared, self._drift)
        self._side_by_side: dict[int, Pair] = {}
        self._errors: Counter[str] = Counter()
        self._first_to_err: dict[str, str] = {}
        self._warnings = dict.fromkeys(cleared.warnings)
        self._notes: list[str] = []

    def plan(self) -> Result:
        result = self._result()
        result.scenarios, result.verdict = [], "pass"
        result.plan = plan_of(self._sampler, self._pairs)
        result.warnings += self._lacking()
        return result

    def check_credentials(self) -> None:
        if (lacking := self._lacking()) and plan_of(self._sampler, self._pairs).calls_needed:
            with in_suite(self._job.path):
                raise Refusal(lacking[0])

    def _lacking(self) -> list[str]:
        return [route.lacking for route in self._cleared.routes.all() if route.lacking]

    async def run(self) -> Result:
        retest = self._begin_retest() if self._job.retest else None
        rules = rules_for(self._job, self._pairs, self._side_by_side)
        while draws := rules.next_round():
            if not await self._fill(draws):
                return self._result()
            if outdated := self._drift.review():
                self._start_over(outdated)
                rules = rules_for(self._job, self._pairs, self._side_by_side)
        result = self._result()
        rules.conclude(result)
        self._resources.cache.forget([retest] if retest else [])
        return result

    def _begin_retest(self) -> bytes:
        """Leaves a mark until it ends, so that a second try keeps the samples of the first."""
        cache, pairs = (
            self._resources.cache,
            [*self._pairs, *(p.side_by_side() for p in self._pairs)],
        )
        keys = [series.key for pair in pairs for series in pair.distinct() if series.key]
        mark = key_of("retest", keys)
        if cache.get(mark, oldest=time.time() - DAY_S) is None:
            cache.forget(keys)
            cache.put("mark", mark, 0, b"")
        return mark

    async def _fill(self, draws: list[Draw]) -> bool:
        """Whether every sample that was asked for is now scored."""
        asked = []
        for draw in draws:
            pair = self._pairs[draw.scenario]
            if draw.paired:
                pair = self._side_by_side.setdefault(draw.scenario, pair.side_by_side())
            for series in pair.distinct():
                series.wanted = max(series.wanted, draw.total)
                asked.append(series)
        # By index first: both arms then meet the same load, and a stop leaves them even.
        missing = [(s, i) for s in asked for i in range(s.wanted) if i not in s.scored]
        missing.sort(key=lambda each: each[1])
        self._progress.total += len(missing)
        queue = iter(missing)
        async with asyncio.TaskGroup() as workers:
            for _ in range(min(len(missing), self._width())):
                workers.create_task(self._work(queue))
        return all(index in series.scored for series, index in missing)

    def _width(self) -> int:
        limits = {route.endpoint: route.concurrency for route in self._cleared.routes.all()}
        return self._order.concurrency or self._job.transport.concurrency or sum(limits.values())

    async def _work(self, queue: Iterator[tuple[Series, int]]) -> None:
        for series, index in queue:
            try:
                self.cancellation.check()
                await self._score(series, index)
            except Cancelled:
                return
            except RunnerError as error:
                self._errors[str(error)] += 1
                self._first_to_err.setdefault(str(error), self._name(series))
            except GraderError as error:
                self.cancellation.stop(
                    f'The grader of scenario "{self._name(series)}" broke: {error}'
                )
            except PromptdiffError as error:
                self.cancellation.stop(str(error))
            self._progress.done += 1
            await asyncio.sleep(0)  # a run of cached samples would never let other clients in

    async def _score(self, series: Series, index: int) -> None:
        graded = await self._sampler.graded(series, index)
        sample = graded.sample
        series.scored[index] = scored = self._scorer.score(series, graded)
        self._drift.see(series.route, sample.batch, sample.drawn_at, reported_model(sample))
        self._progress.cached += scored.cached
        if denied := sample.reply.denied_tools:
            self._warnings[f"Tool calls were denied: {', '.join(sorted(set(denied)))}."] = None

    def _start_over(self, outdated: list[str]) -> None:
        self._notes.append(
            f"Cached samples came from {', '.join(outdated)}, which no longer answers to that "
            "name, so they were drawn again."
        )
        for series in self._every_series():
            series.wanted = 0
            series.scored = {
                index: scored
                for index, scored in series.scored.items()
                if not self._drift.outdated(series.route, scored.observation.batch, scored.model)
            }

    def _every_series(self) -> Iterator[Series]:
        for pair in (*self._pairs, *self._side_by_side.values()):
            yield from pair.distinct()

    def _name(self, series: Series) -> str:
        return self._job.scenarios[series.scenario].name

    def _result(self) -> Result:
        result = tally(self._job, self._pairs, self._scorer)
        result.calls, result.cost_usd = self._caller.calls, self._caller.cost_usd
        result.cached_calls = self._sampler.cached_judge_calls + sum(
            scored.turns if series.route.kind.functions else 1
            for series in self._every_series()
            for scored in series.scored.values()
            if scored.cached
        )
        result.warnings, result.notes = list(self._warnings), self._notes
        result.errors = [self.cancellation.reason] if self.cancellation.reason else []
        for message, count in self._errors.most_common(ERRORS_SHOWN):
            if message != self.cancellation.reason:
                others = f" and {count - 1:,} more" if count > 1 else ""
                result.errors.append(
                    f'{message} (a run of "{self._first_to_err[message]}"{others})'
                )
        return result

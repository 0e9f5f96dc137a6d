"""One job's evaluation: rounds of samples, until its rules have their answer."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import aclosing, contextmanager

from promptdiff.cache import DAY_S
from promptdiff.contracts.order import Order, Progress
from promptdiff.contracts.result import Plan, Result
from promptdiff.engine.arm_results import tally
from promptdiff.engine.calls.budget import Budget
from promptdiff.engine.calls.caller import Caller
from promptdiff.engine.calls.cancellation import Cancellation, Cancelled
from promptdiff.engine.calls.resources import Resources
from promptdiff.engine.dry_run import plan_of
from promptdiff.engine.preflight import ClearedJob
from promptdiff.engine.reach import NOT_EXERCISED, Reach
from promptdiff.engine.rounds import Rounds, Slot
from promptdiff.engine.rules import Rules, rules_for
from promptdiff.engine.sampling.cache_keys import Sample, key_of
from promptdiff.engine.sampling.model_drift import Drift
from promptdiff.engine.sampling.sampler import Sampler
from promptdiff.engine.sampling.scoring import Scorer
from promptdiff.engine.sampling.series import (
    SampleSeries,
    SeriesTable,
    reported_model,
)
from promptdiff.engine.traces import gateway_warnings
from promptdiff.errors import MissingKey, PromptdiffError, in_suite
from promptdiff.gating.evidence import Series
from promptdiff.graders.protocol import GraderError
from promptdiff.runners.keyless import KeylessError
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
        self._scorer = Scorer(self._job, self._sampler.store.batch)
        self._drift = Drift()
        self._table = SeriesTable(cleared, self._drift)
        self._budget = budget
        self.baseline_error: str | None = None  # why the baseline arm, and only that, cannot run
        self._no_key: str | None = None  # what an endpoint said to a call that had none
        self._errors: Counter[str] = Counter()
        self._first_to_err: dict[str, str] = {}
        self._warnings = dict.fromkeys(cleared.warnings)
        self._notes: list[str] = []
        self._turns: dict[Slot, asyncio.Lock] = defaultdict(asyncio.Lock)

    def plan(self) -> Result:
        result = self._result(None)
        result.scenarios, result.verdict = [], "pass"
        result.plan = self._plan()
        result.warnings += self._lacking()
        return result

    def check_credentials(self) -> None:
        if (lacking := self._lacking()) and self._plan().calls_needed:
            with in_suite(self._job.path):
                raise MissingKey(lacking[0])

    def _plan(self) -> Plan:
        return plan_of(self._sampler, self._table, self._budget.limit_usd)

    def _lacking(self) -> list[str]:
        return [route.lacking for route in self._cleared.routes.all() if route.lacking]

    async def run(self) -> Result:
        retest = self._begin_retest() if self._job.retest else None
        async with aclosing(self._sampler), asyncio.TaskGroup() as workers:
            rounds = Rounds(self._table, self._try_scoring, workers, self._width(), self._progress)
            rules = await self._draw_rounds(rounds)
            await rounds.finish()
        if rules and retest:
            self._resources.cache.forget([retest])
        return self._result(rules)

    async def _draw_rounds(self, rounds: Rounds) -> Rules | None:
        """None if a sample could not be had."""
        if self._job.rules == "gate" and self._job.scenarios[0].proposed.app:
            reach = Reach(self._job, self._table, self._try_drawing, self._width(), self._progress)
            if not await reach.mark_unreached():
                return None
            if all(map(self._table.same_request, range(len(self._job.scenarios)))):
                self._notes.append(NOT_EXERCISED)
        rules = rules_for(self._job, self._table)
        while draws := rules.next_round():
            if not await rounds.fill(draws, rules.certain_draws):
                return None
            if outdated := self._drift.review():
                self._start_over(outdated)
                rules = rules_for(self._job, self._table)
        return rules

    def _begin_retest(self) -> bytes:
        """Leaves a mark until it ends, so that a second try keeps the samples of the first."""
        cache, keys = self._resources.cache, self._table.every_key()
        if self._job.best_of:  # the new prompt's own samples were drawn afresh a moment ago
            cases = range(len(self._job.scenarios))
            own = {self._table.get(case, Series.PROPOSED).key for case in cases}
            keys = [key for key in keys if key not in own]
        mark = key_of("retest", keys)
        if cache.get(mark, oldest=time.time() - DAY_S) is None:
            cache.forget(keys)
            cache.put("mark", mark, 0, b"")
        return mark

    def _width(self) -> int:
        limits = {route.endpoint: route.concurrency for route in self._cleared.routes.all()}
        return self._order.concurrency or self._job.transport.concurrency or sum(limits.values())

    async def _try_scoring(self, series: SampleSeries, index: int) -> None:
        if not self._table.is_pairwise(series.scenario):
            return await self._score_or_note(series, index)
        if series.rival:
            await self._try_scoring(series.rival, index)
            if index not in series.rival.scored:
                return None
        # A round and a new sample may both ask for an old one, which must be drawn only once.
        async with self._turns[series, index]:
            return None if index in series.scored else await self._score_or_note(series, index)

    async def _score_or_note(self, series: SampleSeries, index: int) -> None:
        with self._noting_errors(series):
            self.cancellation.check()
            await self._score(series, index)

    async def _try_drawing(self, series: SampleSeries, index: int) -> Sample | None:
        with self._noting_errors(series):
            self.cancellation.check()
            return await self._sampler.sample(series, index)
        return None

    @contextmanager
    def _noting_errors(self, series: SampleSeries) -> Iterator[None]:
        try:
            yield
        except Cancelled:
            pass
        except RunnerError as error:
            self._no_key = str(error) if isinstance(error, KeylessError) else self._no_key
            self._errors[str(error)] += 1
            self._first_to_err.setdefault(str(error), self._name(series))
            if self._stops_only_baseline(series, error):
                self.baseline_error = str(error)
        except GraderError as error:
            self.cancellation.stop(f'The grader of scenario "{self._name(series)}" broke: {error}')
        except PromptdiffError as error:
            self.cancellation.stop(str(error))

    def _stops_only_baseline(self, series: SampleSeries, error: RunnerError) -> bool:
        if self._job.best_of and error.failure in ("permanent", "unexplained"):
            return not series.which.is_proposed  # such as a parameter that has since been retired
        own_route = self._table.get(series.scenario, Series.PROPOSED).route
        return error.failure == "fatal" and series.route is not own_route

    async def _score(self, series: SampleSeries, index: int) -> None:
        graded = await self._sampler.graded(series, index)
        sample = graded.sample
        if self._table.is_pairwise(series.scenario) and not series.rival:
            series.kept[index] = sample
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
        for series in self._table.every_series():
            series.wanted = 0
            series.scored = {
                index: scored
                for index, scored in series.scored.items()
                if not self._drift.outdated(series.route, scored.observation.batch, scored.model)
            }
        for series in self._table.every_series():
            if rival := series.rival:
                series.scored = {n: each for n, each in series.scored.items() if n in rival.scored}

    def _name(self, series: SampleSeries) -> str:
        return self._job.scenarios[series.scenario].name

    def _result(self, rules: Rules | None) -> Result:
        """Incomplete, unless the `rules` have had all that they asked for."""
        result = tally(self._job, self._table, self._scorer)
        result.calls, result.cost_usd = self._caller.calls, self._caller.cost_usd
        result.cached_calls = self._sampler.cached_judge_calls + sum(
            scored.turns if series.route.kind.functions else 1
            for series in self._table.every_series()
            for scored in series.scored.values()
            if scored.cached and not series.request.app
        )
        result.warnings, result.notes = list(self._warnings), self._notes
        of_apps = (series for series in self._table.every_series() if series.request.app)
        if samples := [scored for series in of_apps for scored in series.scored.values()]:
            apps = self._sampler.app_samples
            result.cached_calls += max(0, sum(each.turns for each in samples) - apps.calls)
            result.warnings += gateway_warnings(samples, apps.unknown_paths)
        if rules:
            rules.conclude(result)
        elif self._no_key and self._job.rules == "gate":
            result.errors, result.scenarios, result.lacks_key = [self._no_key], [], True
        else:
            result.errors = self._error_lines()
        return result

    def _error_lines(self) -> list[str]:
        lines = [self.cancellation.reason] if self.cancellation.reason else []
        for message, count in self._errors.most_common(ERRORS_SHOWN):
            if message != self.cancellation.reason:
                others = f" and {count - 1:,} more" if count > 1 else ""
                lines.append(f'{message} (a run of "{self._first_to_err[message]}"{others})')
        return lines

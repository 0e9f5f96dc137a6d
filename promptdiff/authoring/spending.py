"""Sends a search's rounds to the engine, under one budget."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from msgspec.structs import replace

from promptdiff.contracts.job import Job
from promptdiff.contracts.order import Progress
from promptdiff.contracts.probes import Probe
from promptdiff.contracts.result import Plan, Result, total_plan
from promptdiff.workflow.jobs import USUAL_MAX_TOTAL_USD

# Takes the jobs, what they may spend, whether to plan only, and a listener.
Engine = Callable[[list[Job], float, bool, Callable[[Progress], None]], list[Result]]

_REPLAYS = (
    "The endpoint replays its earlier replies, id and all, so chance cannot be told from a real "
    "change. Turn its cache off for these calls, then run `git promptdiff cache clear`."
)


class Stopped(Exception):
    """The search cannot go on. Its report says why."""


@dataclass
class Session:
    """One command's use of the engine."""

    engine: Engine
    show: Callable[[Progress], None] = lambda _: None
    max_total_usd: float | None = None  # for all suites together, in place of their own caps
    dry_run: bool = False
    spent_usd: float = 0.0


class Spending:
    """One suite's share of it. Calls, cost and errors go into the suite's report."""

    def __init__(self, session: Session, report: Probe, max_total_usd: float | None) -> None:
        self._session, self._report = session, report
        self._own_limit = USUAL_MAX_TOTAL_USD if max_total_usd is None else max_total_usd
        self._samples = 0
        self.most_samples = 0  # that the search could take, for a dry run

    @contextmanager
    def until_stopped(self) -> Iterator[None]:
        try:
            yield
        except Stopped:
            if self._report.plan:
                self._report.plan = self._whole_plan(self._report.plan)

    def evaluate(self, jobs: list[Job], seen: int = 0) -> list[Result]:
        """`seen` counts the samples that earlier rounds have drawn.

        A dry run goes on for as long as the cache has the answers, then stops with a plan.
        """
        session, report = self._session, self._report

        def listen(now: Progress) -> None:
            done, total = (self._samples + max(n - seen, 0) for n in (now.done, now.total))
            cached = report.cached_calls + max(now.cached - seen, 0)
            session.show(Progress(report.name, done, total, cached, report.cost_usd + now.cost_usd))

        if session.dry_run:
            planned = session.engine(jobs, self._left_usd, True, lambda _: None)
            plan = total_plan(planned)
            if plan.calls_needed or (plan.calls_at_most and not all(job.probe for job in jobs)):
                cached = report.cached_calls + max(plan.calls_cached - seen, 0)
                report.plan = replace(plan, calls_cached=cached)
                self._warn(planned)
                raise Stopped
        results = session.engine(jobs, self._left_usd, False, listen)
        self._warn(results)
        cost = sum(result.cost_usd for result in results)
        report.cost_usd, session.spent_usd = report.cost_usd + cost, session.spent_usd + cost
        report.calls += sum(result.calls for result in results)
        if any(map(_has_replays, results)) and _REPLAYS not in report.warnings:
            report.warnings.append(_REPLAYS)
        entries = [each for result in results for each in result.scenarios]
        arms = [each.proposed for each in entries]
        if not jobs[0].probe:
            arms += [each.baseline for each in entries if each.baseline]
        report.cached_calls += max(sum(arm.cached for arm in arms) - seen, 0)
        self._samples += sum(arm.total_runs for arm in arms) - seen
        if errors := [e for result in results if not result.nothing_passed for e in result.errors]:
            report.errors = [self._complaint() if self._left_usd <= 0 else errors[0]]
            raise Stopped
        return results

    @property
    def _left_usd(self) -> float:
        if self._session.max_total_usd is None:
            return max(self._own_limit - self._report.cost_usd, 0.0)
        return max(self._session.max_total_usd - self._session.spent_usd, 0.0)

    def _complaint(self) -> str:
        given = self._session.max_total_usd
        return (
            f"The budget of ${self._own_limit if given is None else given:g} is spent. Raise "
            "--max-total-usd, or run it again: the samples drawn so far are kept."
        )

    def _warn(self, results: list[Result]) -> None:
        found = (warning for result in results for warning in result.warnings)
        self._report.warnings = list(dict.fromkeys([*self._report.warnings, *found]))

    def _whole_plan(self, first: Plan) -> Plan:
        most = first.calls_at_most + self.most_samples
        cost, left = first.estimated_cost_usd, self._left_usd
        at_most = min(cost * most / first.calls_needed, left) if cost else left
        is_free = cost == 0 and first.calls_needed
        return replace(first, calls_at_most=most, cost_at_most_usd=0.0 if is_free else at_most)


def _has_replays(result: Result) -> bool:
    ids = ([each.reply_id for each in samples if each.reply_id] for samples in result.samples or ())
    return any(len(set(each)) < len(each) for each in ids)

"""Carries out orders: in the daemon for every client, or in a command's own process."""

import asyncio

from promptdiff.cache import Retention
from promptdiff.contracts.job import Job
from promptdiff.contracts.order import Order, Progress
from promptdiff.contracts.result import Result
from promptdiff.engine.calls.budget import Budget
from promptdiff.engine.calls.resources import Resources
from promptdiff.engine.evaluation import Evaluation
from promptdiff.engine.preflight import preflight
from promptdiff.errors import Refusal


class Execution:
    """Checks an order's jobs, then runs them. If one job is refused, none runs."""

    def __init__(self, order: Order, resources: Resources) -> None:
        self.progress = Progress(label=", ".join(dict.fromkeys(job.name for job in order.jobs)))
        self._order = order
        self._resources = resources
        self._retention = Retention.from_environment(order.environment)
        resources.cache.reopen_if_replaced()
        cached = all("proposed" in job.cached_arms for job in order.jobs)
        overall = Budget(order.max_total_usd, "--max-total-usd", cached)
        shared: dict[tuple[str, float], Budget] = {}

        def own(job: Job) -> Budget:
            """A suite's comparisons with earlier arms share what its evaluation has left."""
            spent = job.transport.spent_usd
            budget = Budget(job.transport.max_total_usd, "maxTotalUsd", cached, spent)
            return shared.setdefault((job.path, spent), budget) if job.best_of else budget

        self._budgets = [own(job) if order.max_total_usd is None else overall for job in order.jobs]
        self._evaluations = list(map(self._checked, order.jobs, self._budgets))

    async def results(self) -> list[Result]:
        if self._order.dry_run:
            return [evaluation.plan() for evaluation in self._evaluations]
        self._resources.cache.prune(self._retention)
        async with asyncio.TaskGroup() as group:
            tasks = [
                group.create_task(self._run(number)) for number in range(len(self._evaluations))
            ]
        return [task.result() for task in tasks]

    def stop(self, reason: str) -> None:
        """No new call starts. Those in flight finish, and are stored."""
        self.progress.stopping = True
        for evaluation in self._evaluations:
            evaluation.cancellation.stop(reason)

    def _checked(self, job: Job, budget: Budget) -> Evaluation:
        try:
            cleared = preflight(job, self._order)
            evaluation = Evaluation(cleared, self._order, self._resources, budget, self.progress)
            if not self._order.dry_run:
                evaluation.check_credentials()
            return evaluation
        except Refusal as refusal:
            if not job.baseline_optional:
                raise
            return self._checked(job.without_baseline(str(refusal)), budget)

    async def _run(self, number: int) -> Result:
        job, evaluation = self._order.jobs[number], self._evaluations[number]
        result = await evaluation.run()
        if not (job.baseline_optional and evaluation.baseline_error) or self.progress.stopping:
            return result
        alone = job.without_baseline(evaluation.baseline_error)
        self._evaluations[number] = self._checked(alone, self._budgets[number])
        measured = await self._evaluations[number].run()
        measured.calls += result.calls
        measured.cost_usd += result.cost_usd
        return measured

"""Carries out orders: in the daemon for every client, or in a command's own process."""

import asyncio

from promptdiff.cache import Retention
from promptdiff.contracts.order import Order, Progress
from promptdiff.contracts.result import Result
from promptdiff.engine.calls.budget import Budget
from promptdiff.engine.calls.resources import Resources
from promptdiff.engine.evaluation import Evaluation
from promptdiff.engine.preflight import preflight


class Execution:
    """Checks an order's jobs, then runs them. If one job is refused, none runs."""

    def __init__(self, order: Order, resources: Resources) -> None:
        self.progress = Progress(label=", ".join(job.name for job in order.jobs))
        self._order = order
        self._cache = resources.cache
        self._retention = Retention.from_environment(order.environment)
        overall = Budget(order.max_total_usd, "--max-total-usd")
        self._evaluations = []
        for job in order.jobs:
            own = Budget(job.transport.max_total_usd, "maxTotalUsd")
            budget = own if order.max_total_usd is None else overall
            cleared = preflight(job, order)
            self._evaluations.append(Evaluation(cleared, order, resources, budget, self.progress))
        resources.cache.reopen_if_replaced()
        for evaluation in () if order.dry_run else self._evaluations:
            evaluation.check_credentials()

    async def results(self) -> list[Result]:
        if self._order.dry_run:
            return [evaluation.plan() for evaluation in self._evaluations]
        self._cache.prune(self._retention)
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(evaluation.run()) for evaluation in self._evaluations]
        return [task.result() for task in tasks]

    def stop(self, reason: str) -> None:
        """No new call starts. Those in flight finish, and are stored."""
        self.progress.stopping = True
        for evaluation in self._evaluations:
            evaluation.cancellation.stop(reason)

"""Carries out orders: in the daemon for every client, or in a command's own process."""

import asyncio

from promptdiff.engine.budget import Budget
from promptdiff.engine.cache import Retention
from promptdiff.engine.evaluation import Evaluation
from promptdiff.engine.order import Order, Progress
from promptdiff.engine.preflight import preflight
from promptdiff.engine.result import Result
from promptdiff.engine.shared import Shared


class Work:
    """An order that has passed its checks. One job that is refused refuses them all."""

    def __init__(self, order: Order, shared: Shared) -> None:
        self.progress = Progress(label=", ".join(job.name for job in order.jobs))
        self._order = order
        self._cache = shared.cache
        self._retention = Retention.from_environment(order.environment)
        overall = Budget(order.max_total_usd, "--max-total-usd")
        self._evaluations = []
        for job in order.jobs:
            own = Budget(job.transport.max_total_usd, "maxTotalUsd")
            budget = own if order.max_total_usd is None else overall
            cleared = preflight(job, order)
            self._evaluations.append(Evaluation(cleared, order, shared, budget, self.progress))
        shared.cache.reopen_if_replaced()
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
        for evaluation in self._evaluations:
            evaluation.halt.stop(reason)

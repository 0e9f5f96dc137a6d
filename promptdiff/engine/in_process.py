"""Runs an order in this process, with no daemon."""

import asyncio
from pathlib import Path

from promptdiff.cache import Cache
from promptdiff.contracts.order import Listener, Order
from promptdiff.contracts.result import Result
from promptdiff.engine.calls.resources import Resources
from promptdiff.engine.execution import Execution

REPORT_EVERY_S = 0.1


def evaluate_in_process(
    order: Order, cache_folder: Path | None, listener: Listener
) -> list[Result]:
    async def evaluate() -> list[Result]:
        resources = Resources(Cache(cache_folder))
        execution = Execution(order, resources)
        running = asyncio.create_task(execution.results())
        try:
            while not running.done():
                await asyncio.wait([running], timeout=REPORT_EVERY_S)
                if not listener(execution.progress):
                    execution.stop("Interrupted.")
            return running.result()
        finally:
            running.cancel()
            await asyncio.wait([running])
            await resources.close()

    return asyncio.run(evaluate())

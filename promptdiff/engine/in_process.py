"""Runs an order in this process, with no daemon."""

import asyncio
from pathlib import Path

from promptdiff.engine.cache import Cache
from promptdiff.engine.order import Listener, Order
from promptdiff.engine.result import Result
from promptdiff.engine.shared import Shared
from promptdiff.engine.work import Work

REPORT_EVERY_S = 0.1


def evaluate_in_process(
    order: Order, cache_folder: Path | None, listener: Listener
) -> list[Result]:
    async def evaluate() -> list[Result]:
        shared = Shared(Cache(cache_folder))
        work = Work(order, shared)
        running = asyncio.create_task(work.results())
        try:
            while not running.done():
                await asyncio.wait([running], timeout=REPORT_EVERY_S)
                if not listener(work.progress):
                    work.stop("Interrupted.")
            return running.result()
        finally:
            running.cancel()
            await asyncio.wait([running])
            await shared.close()

    return asyncio.run(evaluate())

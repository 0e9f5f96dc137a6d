"""Sends jobs to the daemon, or runs them here, with a progress bar either way."""

import os
import signal
import sys
import time
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

from promptdiff import locations
from promptdiff.cli.terminal import tell
from promptdiff.contracts.job import Job
from promptdiff.contracts.order import Listener, Order, Progress
from promptdiff.contracts.result import Result
from promptdiff.runners.registry import RUNNERS


@dataclass(kw_only=True)
class Evaluator:
    daemon: bool = True
    cache_folder: Path | None = field(default_factory=locations.cache_folder)
    concurrency: int | None = None
    max_total_usd: float | None = None
    dry_run: bool = False
    still_wanted: Callable[[], bool] = lambda: True
    show: Callable[[Progress], None] | None = None  # in place of a bar of its own
    _started: float = field(default_factory=time.monotonic)

    @classmethod
    def bounded_by(cls, arguments: Namespace) -> "Evaluator":
        return cls(
            daemon=not arguments.no_daemon,
            concurrency=arguments.jobs,
            max_total_usd=arguments.max_total_usd,
        )

    @property
    def elapsed_ms(self) -> float:
        return (time.monotonic() - self._started) * 1000

    def __call__(self, jobs: list[Job]) -> list[Result]:
        order = Order(
            jobs=jobs,
            environment=client_environment(),
            concurrency=self.concurrency,
            max_total_usd=self.max_total_usd,
            dry_run=self.dry_run,
        )
        for runner, model in () if self.dry_run else order.models():
            prepare_model(runner, model)
        with ExitStack() as stack:
            show = self.show or progress_bar(stack)

            def listen(now: Progress) -> bool:
                show(now)
                return self.still_wanted()

            results = self._carry_out(order, listen)
        if self.max_total_usd is not None:  # one budget holds for all of a command's orders
            spent = sum(result.cost_usd for result in results)
            self.max_total_usd = max(self.max_total_usd - spent, 0.0)
        return results

    def _carry_out(self, order: Order, listen: Listener) -> list[Result]:
        if self.daemon and not os.environ.get("PROMPTDIFF_NO_DAEMON"):
            from promptdiff.daemon import client
            from promptdiff.daemon.address import Unavailable

            try:
                return client.evaluate(order, listen)
            except Unavailable as reason:
                tell(f"Running without the daemon: {reason}.")
        from promptdiff.engine.in_process import evaluate_in_process

        # Like Ctrl-C, so that agents and graders are ended and their sandboxes removed.
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, signal.default_int_handler)
        return evaluate_in_process(order, self.cache_folder, listen)


def client_environment() -> dict[str, str]:
    """Leaves out GIT_*, which in a hook would point a grader's git at the user's repository."""
    return {
        name: value.encode(errors="replace").decode()
        for name, value in os.environ.items()
        if not name.startswith("GIT_") and name.isprintable()
    }


def prepare_model(runner: str, model: str) -> None:
    if (kind := RUNNERS[runner]).prepares_models:
        kind.create().prepare(model, tell)


def progress_bar(stack: ExitStack) -> Callable[[Progress], None]:
    from promptdiff.report.text.progress import ProgressBar

    bar = stack.enter_context(ProgressBar(_progress_stream(stack)))
    return lambda now: bar.update(now.done, now.total, now.cached, now.cost_usd, now.label)


def _progress_stream(stack: ExitStack) -> TextIO:
    """The pre-commit framework holds a hook's output back until it ends."""
    if "PRE_COMMIT" in os.environ:
        with suppress(OSError):
            return stack.enter_context(open("/dev/tty", "w"))
    return sys.stderr

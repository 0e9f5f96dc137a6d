"""What a command asks of the engine, and what it hears while it waits."""

from collections.abc import Callable

from msgspec import Struct

from promptdiff.suite.job import Job, JudgeCheck, Request


class Order(Struct, kw_only=True):
    jobs: list[Job]
    environment: dict[str, str]  # the client's, keys included: held in memory only
    concurrency: int | None = None
    max_total_usd: float | None = None  # for all jobs together, in place of their own caps
    dry_run: bool = False

    def local_models(self) -> set[str]:
        return {
            target.model
            for job in self.jobs
            for scenario in job.scenarios
            for target in (scenario.baseline, scenario.proposed, *scenario.checks)
            if isinstance(target, Request | JudgeCheck) and target.runner == "local"
        }


class Progress(Struct, rename="camel"):
    label: str = ""
    done: int = 0
    total: int = 0
    cached: int = 0
    cost_usd: float = 0.0


# Hears of progress ten times a second. Once it answers False, no new call is started.
Listener = Callable[[Progress], bool]

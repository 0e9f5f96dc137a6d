"""The jobs that a command sends to the engine, and the progress that it gets back."""

from collections.abc import Callable

from msgspec import Struct

from promptdiff.contracts.job import Job


class Order(Struct, kw_only=True):
    jobs: list[Job]
    environment: dict[str, str]  # the client's, keys included: held in memory only
    concurrency: int | None = None
    max_total_usd: float | None = None  # for all jobs together, in place of their own caps
    dry_run: bool = False

    def models(self) -> set[tuple[str, str]]:
        """The runner and name of each model that an arm or a grader calls."""
        return {
            (target.runner, target.model)
            for job in self.jobs
            for scenario in job.scenarios
            for target in (scenario.baseline, scenario.proposed, *scenario.asking_checks)
            if target
        }


class Progress(Struct, rename="camel"):
    label: str = ""
    done: int = 0
    total: int = 0
    cached: int = 0
    cost_usd: float = 0.0
    stopping: bool = False  # it was told to stop, and is waiting for its calls in flight


# Called ten times a second. Once it returns False, no new call is started.
Listener = Callable[[Progress], bool]

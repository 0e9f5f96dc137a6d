"""What the sequential rule answers."""

from dataclasses import dataclass
from typing import Literal, NamedTuple


@dataclass(frozen=True, kw_only=True)
class Interval:
    """95% bounds on a change, after minus before."""

    low: float
    high: float


class Tally(NamedTuple):
    passes: int = 0
    runs: int = 0

    @property
    def rate(self) -> float:
        return self.passes / self.runs if self.runs else 0.0


ScenarioStatus = Literal[
    "unchanged",  # equal rates
    "noise",  # different rates, which chance explains
    "improved",
    "regressed",
    "target_met",
    "target_unproven",  # higher, but the gain could be noise; passes
    "target_no_gap",  # the baseline never failed
    "target_missed",  # the proposed rate is not higher
    "below_minimum",
    "measured",  # no baseline
]

# The rule by which a scenario, a dataset or a group regressed.
Ground = Literal[
    "pairs",  # fresh pairs proved a drop
    "net_loss",  # the rows lost more than flips in both directions explain
    "large_loss",  # too few rows for that, but the loss is large and held on redraws
    "strict",  # it was past the tolerance, and noise is no excuse
]


class Rows(NamedTuple):
    """What was seen of a dataset, or of a group. Rows are positions among the cases."""

    size: int
    drawn: list[int]
    down: list[int]
    up: list[int]
    smallest_loss: float | None  # that these rows could have shown


class ScenarioFinding(NamedTuple):
    """About a named scenario, a dataset or a group."""

    name: str
    status: ScenarioStatus
    verdict: Literal["pass", "fail", "none"]  # before any bypass
    before: Tally | None
    after: Tally
    p: float | None = None  # Fisher's exact test, two-tailed
    interval: Interval | None = None
    bypassed: bool = False
    recorded_runs: int = 0  # how many runs of `before` are from the baseline's receipt
    history: tuple[float, float] | None = None  # the passes and runs that the next edit expects
    rows: Rows | None = None
    group_of: str | None = None  # the dataset's name, if this is a group
    decided_by: Ground | None = None


class MetricFinding(NamedTuple):
    metric: str
    before: float | None
    after: float | None
    verdict: Literal["pass", "fail"]  # before any bypass
    tolerance: float | None = None  # the allowance that held; None when not judged
    interval: Interval | None = None
    unresolved: bool = False  # worse than the tolerance allows, but still inside the noise
    bypassed: bool = False
    note: str = ""
    tokens: tuple[float, float] | None = None  # a run, before and after, where they stand for cost


class Decline(NamedTuple):
    """The baseline passes less often now than it did."""

    names: list[str]  # the scenarios and datasets that show it
    was: float
    now: float


class Conclusion(NamedTuple):
    verdict: Literal["pass", "fail", "measured"]
    scenarios: list[ScenarioFinding]
    metrics: list[MetricFinding]
    to_excuse: list[str]  # bypassing these names makes it pass
    declines: list[Decline]
    could_miss: float | None  # a drop in one named scenario that the screen may not have seen
    replays: int  # samples that repeated an earlier reply, id and all

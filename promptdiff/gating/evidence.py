"""What the sequential rule reads and what it answers."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple


class Observation(NamedTuple):
    """The numbers of one graded sample."""

    passed: bool
    latency_ms: float
    cost_usd: float
    schema_valid: bool | None = None  # None without a JSON grader
    judge_passed: bool | None = None  # None without a judge
    batch: str = ""  # samples of one batch were drawn interleaved, so under the same load
    provider_cached: bool = False  # the provider billed part of the prompt as a cache read


@dataclass(kw_only=True)
class Evidence:
    """One scenario's observations so far, each list in sample order."""

    name: str
    runs: int
    target: bool = False  # the edit claims to improve this scenario
    min_pass_rate: float | None = None
    same_request: bool = False  # the edit does not reach it, so both arms share their samples
    baseline: list[Observation] = field(default_factory=list)
    proposed: list[Observation] = field(default_factory=list)
    # Drawn side by side for this comparison alone, to confirm a move in latency or cost.
    paired_baseline: list[Observation] = field(default_factory=list)
    paired_proposed: list[Observation] = field(default_factory=list)


class Draw(NamedTuple):
    """Bring a scenario's series up to `total` samples in each arm."""

    scenario: int
    total: int
    paired: bool = False


@dataclass(frozen=True, kw_only=True)
class Interval:
    """95% bounds on a change, after minus before."""

    low: float
    high: float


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


@dataclass(frozen=True, kw_only=True)
class ScenarioFinding:
    name: str
    status: ScenarioStatus
    verdict: Literal["pass", "fail"]  # before any bypass
    p: float | None = None  # Fisher's exact test, two-tailed
    interval: Interval | None = None
    bypassed: bool = False


@dataclass(frozen=True, kw_only=True)
class MetricFinding:
    metric: str
    before: float | None
    after: float | None
    verdict: Literal["pass", "fail"]  # before any bypass
    tolerance: float | None = None  # the allowance that held; None when not judged
    interval: Interval | None = None
    unresolved: bool = False  # worse than the tolerance allows, but still inside the noise
    bypassed: bool = False
    note: str = ""


@dataclass(frozen=True, kw_only=True)
class Conclusion:
    verdict: Literal["pass", "fail", "measured"]
    scenarios: tuple[ScenarioFinding, ...]
    metrics: tuple[MetricFinding, ...]
    to_excuse: tuple[str, ...] = ()  # bypassing exactly these names makes it pass
    hints: tuple[str, ...] = ()  # such as: the suite is too small to see a drop

"""How far each metric may move, and who excused one that moved further."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from promptdiff.gating.errors import ConfigurationError

Direction = Literal["higher_is_better", "lower_is_better"]


def exceeds(amount: float, limit: float) -> bool:
    """Whether `amount` is past `limit` by more than rounding: 0.91 - 0.90 is not past 0.01."""
    return amount > limit and not math.isclose(amount, limit, rel_tol=1e-9, abs_tol=1e-15)


def name_tuple(names: Iterable[str]) -> tuple[str, ...]:
    """A lone string is one name, not a name for each letter."""
    return (names,) if isinstance(names, str) else tuple(names)


@dataclass(frozen=True, kw_only=True)
class Tolerance:
    """`relative` is a share of the baseline. The larger of the two allowances holds."""

    metric: str
    direction: Direction = "higher_is_better"
    tolerance: float = 0.0
    noise: float = 0.0
    relative: float = 0.0

    def __post_init__(self) -> None:
        if not self.metric.strip():
            raise ConfigurationError("a tolerance needs the name of a metric")
        if self.direction not in get_args(Direction):
            raise ConfigurationError(
                f"{self.metric}: direction is {self.direction!r}; "
                "use 'higher_is_better' or 'lower_is_better'"
            )
        for name in ("tolerance", "noise", "relative"):
            value = getattr(self, name)
            if not (isinstance(value, int | float) and 0 <= value < math.inf):
                raise ConfigurationError(
                    f"{self.metric}: {name} is {value!r}; use a finite number, 0 or more"
                )

    def allowance(self, before: float) -> float:
        return max(self.tolerance, self.relative * abs(before))

    def regression(self, before: float, after: float) -> float:
        """How much worse `after` is. A gain is negative."""
        return before - after if self.direction == "higher_is_better" else after - before


@dataclass(frozen=True, kw_only=True)
class GatePolicy:
    tolerances: Sequence[Tolerance] = ()
    repeats: int = 3

    def __post_init__(self) -> None:
        object.__setattr__(self, "tolerances", tuple(self.tolerances))
        for metric, count in Counter(each.metric for each in self.tolerances).items():
            if count > 1:
                raise ConfigurationError(f"{metric} is declared twice; keep one tolerance for it")
        if not isinstance(self.repeats, int) or self.repeats < 0:
            raise ConfigurationError(f"repeats is {self.repeats!r}; use a whole number, 0 or more")


@dataclass(frozen=True, kw_only=True)
class Bypass:
    metrics: Sequence[str]
    by: str
    reason: str
    incident: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "metrics", name_tuple(self.metrics))
        if not (self.by or "").strip():
            raise ConfigurationError("a bypass goes on the record: say who takes it, in `by`")
        if not (self.reason or "").strip():
            raise ConfigurationError("a bypass goes on the record: say why, in `reason`")


DEFAULT_POLICY = GatePolicy(
    tolerances=(
        Tolerance(metric="task_success", tolerance=0.01),
        Tolerance(metric="schema_validity"),
        Tolerance(metric="judge_score", tolerance=0.05, noise=0.02),
        Tolerance(metric="p95_latency_ms", direction="lower_is_better", tolerance=250.0),
        Tolerance(metric="cost_per_run", direction="lower_is_better", tolerance=0.0005),
    )
)

# What a suite is gated on. One absolute allowance would let a cheap prompt grow many times over,
# and block one more sentence in a dear one.
SUITE_POLICY = GatePolicy(
    tolerances=(
        *DEFAULT_POLICY.tolerances[:3],
        Tolerance(
            metric="p95_latency_ms", direction="lower_is_better", tolerance=250.0, relative=0.25
        ),
        Tolerance(
            metric="cost_per_run", direction="lower_is_better", tolerance=0.0001, relative=0.2
        ),
    )
)

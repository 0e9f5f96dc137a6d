"""The five metrics, and what a reading of one means under its tolerance."""

import math
from collections.abc import Callable
from typing import NamedTuple

from promptdiff.gating.evidence import MetricFinding
from promptdiff.gating.policy import Tolerance, exceeds
from promptdiff.gating.readings import Reading, read_mean, read_p95
from promptdiff.gating.series import Series

TASK_SUCCESS = "task_success"

FAIL_Z = 3.2  # a one-tailed p of 0.0007
# A test on few samples cannot reach a high z, so a lower one already counts as doubt.
FEW_SAMPLES = 25
FEW_SAMPLES_DOUBT_Z = 0.9


class Metric(NamedTuple):
    field: str  # of an Observation
    by_scenario: bool  # scenarios weigh the same; otherwise each weighs its `runs`
    missing: str  # why it might not be computable
    read_amount: Callable[[Series], Reading | None] | None = None  # None for a share
    skew: str = ""  # what, besides the edit, can move it

    @property
    def is_share(self) -> bool:
        return self.read_amount is None


METRICS = {
    TASK_SUCCESS: Metric("passed", True, "no scenario is gated"),
    "schema_validity": Metric("schema_valid", False, "no output was graded as JSON"),
    "judge_score": Metric("judge_passed", False, "no output was judged"),
    "p95_latency_ms": Metric("latency_ms", False, "a latency is missing", read_p95, "load"),
    "cost_per_run": Metric("cost_usd", True, "a cost is missing", read_mean, "provider caching"),
}


class Weighed(NamedTuple):
    """A metric's finding, and what it means for the next round."""

    finding: MetricFinding
    doubt: float = -math.inf  # how much it calls for more samples, as a z score
    settled: bool = False  # it fails, and more samples are unlikely to change that
    skewed: bool = False  # only samples drawn side by side can resolve the doubt


def weigh(rule: Tolerance, reading: Reading, strict: bool, skewed: bool) -> Weighed:
    regression = rule.regression(reading.before, reading.after)
    allowance = rule.allowance(reading.before)
    least = worst = regression
    if reading.interval:
        ends = (reading.interval.low, reading.interval.high)
        least, worst = sorted(rule.regression(0, end) for end in ends)
    z = reading.fall if rule.direction == "higher_is_better" else reading.rise

    past = exceeds(regression, allowance)
    proven = z > FAIL_Z and exceeds(regression, allowance + rule.noise) and not skewed
    # Halfway to the interval's end is about one standard error.
    settled = proven and exceeds((regression + least) / 2, allowance)
    if settled or not exceeds(worst, allowance):
        doubt = -math.inf
    elif (strict and past) or (reading.freedom < FEW_SAMPLES and z > FEW_SAMPLES_DOUBT_Z):
        doubt = math.inf
    else:
        doubt = z
    finding = MetricFinding(
        metric=rule.metric,
        before=reading.before,
        after=reading.after,
        verdict="fail" if proven or (strict and past) else "pass",
        tolerance=allowance,
        interval=reading.interval,
        unresolved=past and not proven,
    )
    return Weighed(finding, doubt, settled, skewed)


def not_computed(rule: Tolerance) -> MetricFinding:
    metric = METRICS.get(rule.metric)
    why = metric.missing if metric else f"the metrics are {', '.join(METRICS)}"
    return MetricFinding(
        metric=rule.metric,
        before=None,
        after=None,
        verdict="fail",
        tolerance=rule.tolerance,
        note=f"declared but not computed: {why}",
    )

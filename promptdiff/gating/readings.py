"""Each kind of metric: its value in both arms, its interval, and how unlike chance its move is."""

import math
from typing import NamedTuple

import numpy as np

from promptdiff.gating.evidence import Interval
from promptdiff.gating.series import Z_95, Floats, Series, shuffle_test

TAIL = 0.95
SLOWEST_FROM = 0.94  # of both arms together: about one arm's slowest tenth
FEWEST_FOR_TAIL = 20  # with fewer samples, none need lie above the 95th percentile


class Reading(NamedTuple):
    before: float
    after: float
    interval: Interval | None
    rise: float  # the evidence that it rose, as a z score
    fall: float
    freedom: float  # roughly, how many independent samples that evidence rests on


def read_share(even: Series, every: Series) -> Reading | None:
    """Follow-up samples would bias the share, but under chance they are still a fair test."""
    if np.isnan(even.before).all() or np.isnan(even.after).all():
        return None
    before, after = _mean(even.before, even.weight), _mean(even.after, even.weight)
    weights = even.weight[even.reached & ~np.isnan(even.after)]
    margin = 0.0
    if len(weights):
        # Samples that all agree still leave room for a few that would not have.
        one_sample = (weights**2).sum() / weights.sum() / even.weight[~np.isnan(even.after)].sum()
        margin = Z_95 * max(shuffle_test(even).error, Z_95 * float(one_sample))
    change = after - before
    interval = Interval(low=max(change - margin, -1.0), high=min(change + margin, 1.0))
    z = shuffle_test(every).z
    return Reading(before, after, interval, z, -z, freedom=2 * len(weights))


def read_mean(even: Series) -> Reading | None:
    if not _finite(even):
        return None
    before, after = _mean(even.before, even.weight), _mean(even.after, even.weight)
    z, error, freedom = shuffle_test(even)
    interval = Interval(low=after - before - Z_95 * error, high=after - before + Z_95 * error)
    return Reading(before, after, interval, z, -z, freedom)


def read_p95(even: Series) -> Reading | None:
    """Tested on ranks, where an outlier counts as one slow call however slow it was."""
    if not _finite(even):
        return None
    before_low, before, before_high = _p95(even.before, even.weight)
    after_low, after, after_high = _p95(even.after, even.weight)
    interval = None
    if len(even) >= FEWEST_FOR_TAIL and even.reached.any():
        interval = Interval(
            low=after - before - math.hypot(after - after_low, before_high - before),
            high=after - before + math.hypot(after_high - after, before - before_low),
        )
    pooled = np.concatenate([even.before, even.after])
    ordered = np.sort(pooled)
    ranks = (ordered.searchsorted(pooled, "left") + ordered.searchsorted(pooled, "right")) / 2
    body = shuffle_test(even.scored(ranks))
    # A few calls that became very slow move the p95, and hardly the ranks.
    tail = shuffle_test(
        even.scored((pooled > ordered[int(SLOWEST_FROM * len(ordered))]).astype(float))
    )
    return Reading(before, after, interval, max(body.z, tail.z), -min(body.z, tail.z), body.freedom)


def _finite(series: Series) -> bool:
    return bool(len(series) and np.isfinite(series.before + series.after).all())


def _mean(values: Floats, weights: Floats) -> float:
    known = ~np.isnan(values)
    return math.fsum((values * weights)[known].tolist()) / math.fsum(weights[known].tolist())


def _p95(values: Floats, weights: Floats) -> tuple[float, float, float]:
    """By nearest rank, but never the single slowest call; between its 95% order statistics."""
    order = np.argsort(values, kind="stable")
    shares = np.cumsum(weights[order]) / weights.sum()
    margin = Z_95 * math.sqrt(TAIL * (1 - TAIL) * (weights**2).sum()) / weights.sum()
    low, middle, high = shares.searchsorted(np.array([-margin, 0, margin]) + TAIL - 1e-9).tolist()
    last = len(values) - 1
    middle = min(middle, max(last - 1, 0))
    ranked = values[order]
    return float(ranked[min(low, middle)]), float(ranked[middle]), float(ranked[min(high, last)])

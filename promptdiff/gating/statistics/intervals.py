"""95% intervals for pass rates."""

import math
from functools import lru_cache

from promptdiff.gating.findings import Interval, Tally

Z_95 = 1.959964


def wilson(tally: Tally, z: float = Z_95) -> tuple[float, float]:
    """Wilson's bounds on a rate. They have width even at 0 of n and n of n."""
    return _wilson(tally.passes, tally.runs, z)


def pooled_wilson(rate: float, parts: list[tuple[int, int]]) -> Interval:
    """For a weighted mean of rates, each part a weight and its samples: Kish's effective size."""
    runs = sum(weight for weight, _ in parts) ** 2 / sum(w**2 / samples for w, samples in parts)
    low, high = _wilson(rate * runs, runs, Z_95)
    return Interval(low=max(round(low, 4), 0.0), high=min(round(high, 4), 1.0))


def _wilson(passes: float, runs: float, z: float) -> tuple[float, float]:
    padded = runs + z**2
    centre = (passes + z**2 / 2) / padded
    half = z * math.sqrt(passes * (1 - (passes / runs if runs else 0)) + z**2 / 4) / padded
    return centre - half, centre + half


@lru_cache(maxsize=4096)
def newcombe(before: Tally, after: Tally) -> Interval:
    """Newcombe's interval for the difference of two independent rates."""
    (before_low, before_high), (after_low, after_high) = wilson(before), wilson(after)
    change = after.rate - before.rate
    return Interval(
        low=change - math.hypot(after.rate - after_low, before_high - before.rate),
        high=change + math.hypot(after_high - after.rate, before.rate - before_low),
    )


def around(change: float, error: float, limit: float = math.inf) -> Interval:
    """A normal interval, from the standard error."""
    return Interval(low=max(change - Z_95 * error, -limit), high=min(change + Z_95 * error, limit))

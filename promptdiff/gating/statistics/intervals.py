"""95% intervals for pass rates."""

import math
from functools import lru_cache

from promptdiff.gating.findings import Interval, Tally

Z_95 = 1.959964


def wilson(tally: Tally, z: float = Z_95) -> tuple[float, float]:
    """Wilson's bounds on a rate. They have width even at 0 of n and n of n."""
    padded = tally.runs + z**2
    centre = (tally.passes + z**2 / 2) / padded
    half = z * math.sqrt(tally.passes * (1 - tally.rate) + z**2 / 4) / padded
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

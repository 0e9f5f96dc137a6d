"""Exact tests on pass counts.

Built on scipy.special, which loads in a fraction of the time that scipy.stats takes.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, gammaln


@lru_cache(maxsize=4096)
def fisher_p(passes_a: int, total_a: int, passes_b: int, total_b: int) -> float:
    """Fisher's test, two-tailed. 1 when either arm is empty."""
    chances, seen = _tables(passes_a, total_a, passes_b, total_b)
    return float(chances[chances <= chances[seen] * (1 + 1e-9)].sum() / chances.sum())


@lru_cache(maxsize=4096)
def fisher_drop_p(passes_a: int, total_a: int, passes_b: int, total_b: int) -> float:
    """One-tailed, for the second rate being lower."""
    chances, seen = _tables(passes_a, total_a, passes_b, total_b)
    return float(chances[seen:].sum() / chances.sum())


def _tables(
    passes_a: int, total_a: int, passes_b: int, total_b: int
) -> tuple[NDArray[np.float64], int]:
    """The relative chance of each table with these margins, and the position of this one."""
    passes = passes_a + passes_b
    fewest = max(0, passes - total_b)
    a = np.arange(fewest, min(passes, total_a) + 1)
    cells = np.array([a, total_a - a, passes - a, total_b - passes + a])
    logs = -gammaln(cells + 1).sum(axis=0)
    return np.exp(logs - logs.max()), passes_a - fewest


@lru_cache(maxsize=4096)
def surprise(passes: int, runs: int, past_passes: float, past_runs: float) -> float:
    """The chance of a count this far out on its side, if the rate is as it was (beta-binomial)."""
    a, b, k = past_passes + 0.5, past_runs - past_passes + 0.5, np.arange(runs + 1)
    ways = -np.log(runs + 1) - betaln(runs - k + 1, k + 1)
    chances = np.exp(ways + betaln(k + a, runs - k + b) - betaln(a, b))
    return float(min(chances[: passes + 1].sum(), chances[passes:].sum()))

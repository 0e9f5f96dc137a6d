"""Fisher's exact test on two pass counts.

Built on scipy.special, which loads in a fraction of the time that scipy.stats takes.
"""

from functools import lru_cache


@lru_cache(maxsize=4096)
def fisher_p(passes_a: int, total_a: int, passes_b: int, total_b: int) -> float:
    """Two-tailed. 1 when either arm is empty."""
    chances, seen = _splits(passes_a, total_a, passes_b, total_b)
    return sum(each for each in chances if each <= chances[seen] * (1 + 1e-9)) / sum(chances)


@lru_cache(maxsize=4096)
def drop_p(passes_a: int, total_a: int, passes_b: int, total_b: int) -> float:
    """One-tailed mid-p that b's rate is the lower: the split that was seen counts half."""
    chances, seen = _splits(passes_a, total_a, passes_b, total_b)
    return (chances[seen] / 2 + sum(chances[seen + 1 :])) / sum(chances)


def _splits(passes_a: int, total_a: int, passes_b: int, total_b: int) -> tuple[list[float], int]:
    """The relative chance of each share of the passes that a could hold, and which it holds."""
    import numpy as np
    from scipy.special import gammaln

    passes = passes_a + passes_b
    fewest = max(0, passes - total_b)
    a = np.arange(fewest, min(passes, total_a) + 1)
    cells = np.array([a, total_a - a, passes - a, total_b - passes + a])
    logs = -gammaln(cells + 1).sum(axis=0)
    return np.exp(logs - logs.max()).tolist(), passes_a - fewest

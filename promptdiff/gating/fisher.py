"""Fisher's exact test on two pass counts."""

from functools import lru_cache


@lru_cache(maxsize=4096)
def fisher_p(passes_a: int, total_a: int, passes_b: int, total_b: int) -> float:
    """Two-tailed. 1 when either arm is empty."""
    import numpy as np
    from scipy.special import gammaln

    passes = passes_a + passes_b
    fewest = max(0, passes - total_b)
    a = np.arange(fewest, min(passes, total_a) + 1)
    cells = np.array([a, total_a - a, passes - a, total_b - passes + a])
    logs = -gammaln(cells + 1).sum(axis=0)
    chances = np.exp(logs - logs.max())
    as_rare = chances <= chances[passes_a - fewest] * (1 + 1e-9)
    return float(chances[as_rare].sum() / chances.sum())

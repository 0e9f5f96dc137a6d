"""Testing by betting (Waudby-Smith and Ramdas, arXiv 2010.09686).

A gambler starts with 1 and bets on each outcome being above a margin. If their mean is not, the
chance that the wealth ever reaches 1/alpha is at most alpha (Ville's inequality). So the test can
be looked at after every round, and stopped at any time.
"""

import math
from collections import Counter
from collections.abc import Iterable

STAKES = (0.3, 0.6, 0.95)  # shares of the wealth; a third of it is played at each


def log_wealth(outcomes: Iterable[float], margin: float = 0.0) -> float:
    """Outcomes lie between -1 and 1."""
    counts = Counter(outcomes).items()
    logs = [
        sum(count * _log_gain(outcome, margin, stake) for outcome, count in counts)
        for stake in STAKES
    ]
    best = max(logs)
    return best + math.log(sum(math.exp(each - best) for each in logs) / len(STAKES))


def proves(outcomes: Iterable[float], alpha: float, margin: float = 0.0) -> bool:
    """Whether the outcomes' mean is above the margin, with a chance of error under alpha."""
    return log_wealth(outcomes, margin) >= -math.log(alpha)


def wins_to_prove(alpha: float, margin: float = 0.0) -> int:
    """How many outcomes of 1 in a row are sure to be enough. The margin is under 1."""
    return math.ceil(math.log(len(STAKES) / alpha) / _log_gain(1, margin, max(STAKES)))


def _log_gain(outcome: float, margin: float, stake: float) -> float:
    return math.log1p(stake * (outcome - margin) / (1 + margin))

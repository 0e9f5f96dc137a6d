"""How the chance of a false block is shared out, and how far each test may go."""

import math
from enum import Enum
from typing import NamedTuple

from promptdiff.gating.evidence import Design

ALPHA = 0.01  # the chance of blocking a harmless commit
QUALITY_SHARE = 0.8  # of a suite's alpha
AMOUNT_SHARE = 0.1  # for each of cost and latency
SCENARIOS_SHARE = 0.75  # of the named scenarios' alpha; the rest is for their means
DECAY_SHARE = 0.2  # of a suite's alpha once more, for all comparisons with earlier arms together
LARGE_DECAY = 0.15  # a dataset's large loss against such an arm, which may have been lucky
TOKEN_ALLOWANCE = 100.0  # a free model's rise that is never judged, as $0.0001 is for others
USUAL_REPEATS, USUAL_RUNS = 3, 5
SMALLEST_ROUND = 8  # pairs, over all the cases of a test


class Standing(Enum):
    CLOSED = "closed"
    OPEN = "open"  # it needs more samples
    FAILED = "failed"


class Alphas(NamedTuple):
    quality: float  # for the named scenarios together, and again for each dataset
    amount: float


def alphas_of(design: Design) -> Alphas:
    gated = (case for case in design.cases if case.kind != "compare" and not case.same_request)
    parts = len({case.dataset for case in gated}) or 1
    alpha = ALPHA / design.suites * (DECAY_SHARE if design.best_of else 1)
    return Alphas(alpha * QUALITY_SHARE / parts, alpha * AMOUNT_SHARE)


def most_pairs(usual: int, design: Design, runs: float = USUAL_RUNS) -> int:
    """`repeats` scales every cap. More `runs` ask for smaller drops, which take more pairs."""
    return math.ceil(usual * design.policy.repeats / USUAL_REPEATS * max(runs / USUAL_RUNS, 1))


def grown(total: int, least: int) -> int:
    """Rounds grow by half."""
    return total + max(total // 2, least)

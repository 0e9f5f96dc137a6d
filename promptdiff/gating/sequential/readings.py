"""A metric's value in both arms, and the interval of its change."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from promptdiff.gating.evidence import COST, LATENCY, TOKENS
from promptdiff.gating.findings import Interval
from promptdiff.gating.statistics.intervals import Z_95, around
from promptdiff.gating.statistics.numbers import Numbers

TAIL = 0.95
FEWEST_FOR_TAIL = 59  # with fewer samples, even the slowest is no 95% bound on the percentile


class Values(NamedTuple):
    """One case's numbers for one metric."""

    weight: float  # how many cases it stands for
    old: Numbers
    new: Numbers
    mirrored: bool = False  # each old number is 1 less a new one, so it is no further sample

    @property
    def shared(self) -> bool:
        return self.old is self.new


class Reading(NamedTuple):
    before: float | None
    after: float
    interval: Interval | None


def read(metric: str, cases: Sequence[Values]) -> Reading | None:
    """None if no sample of the proposed arm has the metric."""
    readers: Mapping[str, Callable[[list[Values]], Reading]] = {
        LATENCY: _p95,
        COST: _mean_amount,
        TOKENS: _mean_amount,
    }
    measured = [case for case in cases if case.new]
    return readers.get(metric, _mean_share)(measured) if measured else None


def error_seen(reached: list[Values], total: float) -> float:
    """The standard error of a change in the mean over cases that weigh `total`."""
    return math.sqrt(sum(case.weight**2 * _pooled_variance(case) for case in reached)) / total


def _mean_share(cases: list[Values]) -> Reading:
    total, after = sum(case.weight for case in cases), _weighted_mean(cases, "new")
    compared = [case for case in cases if case.old]
    if not compared:
        return Reading(None, after, None)
    change = sum(case.weight * (case.new.mean - case.old.mean) for case in compared) / total
    reached = [case for case in compared if not case.shared]
    # Samples that all agree still leave room for a few that would not have.
    samples = sum(len(case.new) for case in reached)
    least = Z_95 * sum(case.weight for case in reached) / total / max(samples, 1)
    return Reading(after - change, after, around(change, max(error_seen(reached, total), least), 1))


def _mean_amount(cases: list[Values]) -> Reading:
    """A case with no baseline sample is taken to have changed in the same ratio as the others."""
    total, after = sum(case.weight for case in cases), _weighted_mean(cases, "new")
    compared = [case for case in cases if case.old and not case.shared]
    if not compared:
        return Reading(after if any(case.old for case in cases) else None, after, None)
    old, new = _weighted_mean(compared, "old"), _weighted_mean(compared, "new")
    before = sum(
        case.weight * (case.old.mean if case.old else case.new.mean * old / new if new else old)
        for case in cases
    )
    reached = sum(case.weight for case in cases if not case.shared)
    variance = sum(case.weight**2 * _pooled_variance(case) for case in compared)
    error = math.sqrt(variance) / sum(case.weight for case in compared) * reached / total
    return Reading(before / total, after, around(after - before / total, error))


def _p95(cases: list[Values]) -> Reading:
    """Only cases that have both arms are compared, since some inputs take longer than others."""
    compared = [case for case in cases if case.old]
    after_low, after, after_high = _percentile([(c.weight, c.new) for c in compared or cases])
    if not compared:
        return Reading(None, after, None)
    before_low, before, before_high = _percentile([(case.weight, case.old) for case in compared])
    if sum(len(case.old) for case in compared if not case.shared) < FEWEST_FOR_TAIL:
        return Reading(before, after, None)
    interval = Interval(
        low=after - before - math.hypot(after - after_low, before_high - before),
        high=after - before + math.hypot(after_high - after, before - before_low),
    )
    return Reading(before, after, interval)


def _percentile(cases: list[tuple[float, Sequence[float]]]) -> tuple[float, float, float]:
    """By nearest rank, but never the single slowest call; between its 95% order statistics."""
    ranked = sorted((value, weight / len(values)) for weight, values in cases for value in values)
    total = sum(weight for _, weight in ranked)
    margin = Z_95 * math.sqrt(TAIL * (1 - TAIL) * sum(w**2 for _, w in ranked)) / total
    shares, last = [each / total for each in accumulate(w for _, w in ranked)], len(ranked) - 1
    low, middle, high = (
        sum(share < TAIL + shift - 1e-9 for share in shares) for shift in (-margin, 0, margin)
    )
    middle = min(middle, max(last - 1, 0))
    return ranked[min(low, middle)][0], ranked[middle][0], ranked[min(high, last)][0]


def _weighted_mean(cases: list[Values], arm: str) -> float:
    weighted = math.fsum(case.weight * getattr(case, arm).mean for case in cases)
    return weighted / math.fsum(case.weight for case in cases)


def _pooled_variance(case: Values) -> float:
    """Of the difference between the arms' means, if their samples were dealt to them at random."""
    old, new = case.old, case.new
    inverse = 1 / len(old) + 1 / len(new)
    squares = old.squares + new.squares + (old.mean - new.mean) ** 2 / inverse
    return squares / (len(new) if case.mirrored else len(old) + len(new) - 1) * inverse

"""Both arms' samples as aligned arrays, and the permutation test that every metric uses."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from promptdiff.gating.evidence import Observation

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Integers = NDArray[np.intp]

Z_95 = 1.959964


@dataclass(frozen=True)
class Series:
    """One number of every sample. Entry i of both arms is the same run of the same scenario."""

    scenario: Integers
    before: Floats  # NaN where the sample has no such number
    after: Floats
    weight: Floats  # the same throughout a scenario
    reached: Flags  # False where both arms hold the very same sample
    skewed: Flags  # something other than the edit may have moved this number

    def __len__(self) -> int:
        return len(self.scenario)

    def where(self, keep: Flags) -> Self:
        if keep.all():
            return self
        return type(self)(**{name: column[keep] for name, column in vars(self).items()})

    def weighted(self, scenario_weights: Floats) -> Self:
        """Shares each scenario's weight among its samples."""
        samples = np.bincount(self.scenario)[self.scenario]
        return replace(self, weight=scenario_weights[self.scenario] / samples)

    def scored(self, scores: Floats) -> Self:
        """Unweighted, with `scores` (the baseline's first) in place of the numbers."""
        size = len(self)
        return replace(self, before=scores[:size], after=scores[size:], weight=np.ones(size))


class Samples:
    """The first `totals[i]` observations of scenario i, in each arm."""

    def __init__(
        self,
        arms: Sequence[tuple[Sequence[Observation], Sequence[Observation]]],
        totals: Integers,
        reached: Flags,
    ) -> None:
        self.scenario = np.repeat(np.arange(len(totals)), totals)
        self.run = np.arange(len(self.scenario)) - (np.cumsum(totals) - totals)[self.scenario]
        self._reached = reached[self.scenario]
        counts = totals.tolist()
        self._before = [each for arm, n in zip(arms, counts, strict=True) for each in arm[0][:n]]
        self._after = [each for arm, n in zip(arms, counts, strict=True) for each in arm[1][:n]]

    def series(self, field: str) -> Series:
        column = Observation._fields.index(field)
        return Series(
            scenario=self.scenario,
            before=np.array([each[column] for each in self._before], dtype=float),
            after=np.array([each[column] for each in self._after], dtype=float),
            weight=np.broadcast_to(1.0, len(self.scenario)),
            reached=self._reached,
            skewed=self._skewed(field) & self._reached,
        )

    def _skewed(self, field: str) -> Flags:
        pairs = zip(self._before, self._after, strict=True)
        if field == "latency_ms":
            return np.array([old.batch != new.batch for old, new in pairs], dtype=bool)
        if field == "cost_usd":
            return np.array(
                [old.provider_cached or new.provider_cached for old, new in pairs], bool
            )
        return np.zeros(len(self.scenario), dtype=bool)


class Shuffle(NamedTuple):
    z: float  # positive when the proposed arm is higher
    error: float  # the standard error of the difference between the arms' weighted means
    freedom: float  # roughly, how many independent samples that error rests on


def shuffle_test(series: Series) -> Shuffle:
    """How far the arms differ, against dealing each scenario's samples to the arms at random.

    The mean and variance of that deal are exact, so nothing is resampled. On passes and failures
    this is the Cochran-Mantel-Haenszel test.
    """
    scenario = np.concatenate([series.scenario, series.scenario])
    values = np.concatenate([series.before * series.weight, series.after * series.weight])
    proposed = np.arange(len(values)) >= len(series)
    usable = np.concatenate([series.reached, series.reached]) & ~np.isnan(values)
    scenario, values, proposed = scenario[usable], values[usable], proposed[usable]
    if not len(values):
        return Shuffle(0.0, 0.0, 0.0)
    size, dealt = np.bincount(scenario), np.bincount(scenario, proposed)
    spread = values - (np.bincount(scenario, values) / np.maximum(size, 1))[scenario]
    spread[np.abs(spread) <= 1e-12 * np.abs(values)] = 0  # rounding is not variation
    freedom = np.maximum(size - 1, 1)
    variances = (
        np.bincount(scenario, spread**2) * dealt * (size - dealt) / (freedom * (freedom + 1))
    )
    variance = float(variances.sum())
    if not variance:
        return Shuffle(0.0, 0.0, 0.0)
    counted = np.dot(series.weight, ~np.isnan(series.before)) + np.dot(
        series.weight, ~np.isnan(series.after)
    )
    return Shuffle(
        z=float(spread[proposed].sum()) / math.sqrt(variance),
        error=4 * math.sqrt(variance) / float(counted),
        freedom=1 / float(((variances / variance) ** 2 / freedom).sum()),
    )

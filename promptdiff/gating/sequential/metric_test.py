"""The bet on a metric of the whole suite, over pairs spread across its cases."""

import math
from abc import ABC, abstractmethod
from bisect import bisect
from collections.abc import Set
from itertools import accumulate

from promptdiff.gating.evidence import Design, Draw
from promptdiff.gating.policy import Tolerance, exceeds
from promptdiff.gating.sequential.effort import SMALLEST_ROUND, Standing, grown
from promptdiff.gating.sequential.readings import Reading
from promptdiff.gating.sequential.samples import Pair, Samples, pairs_up_to
from promptdiff.gating.statistics.betting import proves, wins_to_prove

# Multiples of this, less their whole part, cover 0 to 1 evenly however many there are.
_GOLDEN = (math.sqrt(5) - 1) / 2


class MetricTest(ABC):
    """`left_out` is always the cases that are bypassed, or that have failed on their own."""

    margin = 0.0

    def __init__(
        self, design: Design, samples: Samples, rule: Tolerance, alpha: float, most_pairs: int
    ) -> None:
        self.design, self.samples, self.rule = design, samples, rule
        self.most_pairs = max(most_pairs, 2 * wins_to_prove(alpha))
        self._alpha = alpha
        self._standings: dict[tuple[int, frozenset[int]], Standing] = {}
        self._cases: list[int] = []
        self._bounds: list[float] = []
        self._next_position: dict[int, int] = {}
        self._picks: list[tuple[int, int]] = []  # a case, and the position of one of its pairs

    @abstractmethod
    def is_suspect(self, left_out: Set[int]) -> bool:
        """Whether the samples so far are reason to draw pairs."""

    @abstractmethod
    def start(self, left_out: Set[int]) -> dict[int, float]:
        """Fixes the terms of the bet, before its first pair. Returns each case's share of pairs."""

    @abstractmethod
    def outcome(self, pair: Pair) -> float:
        """From -1 to 1: how much worse the new sample is."""

    @abstractmethod
    def reading(self, left_out: Set[int]) -> Reading | None: ...

    def most_samples(self) -> int:
        return 2 * self.most_pairs

    def standing(self, left_out: Set[int]) -> Standing:
        key = (self.samples.version, frozenset(left_out))
        if key not in self._standings:
            self._standings[key] = self._standing(left_out)
        return self._standings[key]

    def _standing(self, left_out: Set[int]) -> Standing:
        outcomes = self.outcomes(left_out)
        proven = bool(outcomes) and proves(outcomes, self._alpha, self.margin)
        if proven and self.is_past(left_out, self.rule.noise):
            return Standing.FAILED
        literally = self.design.strict and self.is_past(left_out)
        if not (literally or self.is_suspect(left_out)):
            return Standing.CLOSED
        if len(self._picks) < self.most_pairs:
            return Standing.OPEN
        return Standing.FAILED if literally else Standing.CLOSED

    def next_round(self, left_out: Set[int]) -> list[Draw]:
        """Picks more pairs. Those from before the first call shaped its terms, so are skipped."""
        if not self._picks:
            weights = self.start(left_out)
            self._cases, self._bounds = list(weights), list(accumulate(weights.values()))
            self._next_position = {case: self.samples.pairs_drawn(case) for case in weights}
        totals: dict[int, int] = {}
        while not totals and self._cases and len(self._picks) < self.most_pairs:
            wanted = min(grown(len(self._picks), SMALLEST_ROUND), self.most_pairs)
            for number in range(len(self._picks), wanted):
                case = self._cases[bisect(self._bounds, number * _GOLDEN % 1 * self._bounds[-1])]
                position = self._next_position[case]
                self._next_position[case] += 1
                self._picks.append((case, position))
                if case not in left_out and not (position and self.samples.is_replayed(case)):
                    totals[case] = position + 1
        if not totals:
            self._standings.clear()
            self.most_pairs = 0
        return [draw for case, total in totals.items() for draw in pairs_up_to(case, total)]

    def outcomes(self, left_out: Set[int]) -> list[float]:
        pairs = {case: self.samples.pairs(case) for case in dict(self._picks)}
        return [
            self.outcome(pairs[case][position])
            for case, position in self._picks
            if case not in left_out and position < len(pairs[case])
        ]

    def is_past(self, left_out: Set[int], extra: float = 0.0) -> bool:
        """Whether the metric's value, taken at its word, moved by more than is allowed."""
        reading = self.reading(left_out)
        if reading is None or reading.before is None:
            return False
        move = self.rule.regression(reading.before, reading.after)
        return exceeds(move, self.rule.allowance(reading.before) + extra)

    @property
    def has_started(self) -> bool:
        return bool(self._picks)

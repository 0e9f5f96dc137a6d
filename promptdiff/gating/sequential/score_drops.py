"""A large drop in one named scenario's score, which the mean over all of them would hide."""

from collections.abc import Sequence, Set

from promptdiff.gating.evidence import Design
from promptdiff.gating.policy import Tolerance
from promptdiff.gating.sequential.effort import most_pairs
from promptdiff.gating.sequential.metric_test import MetricTest
from promptdiff.gating.sequential.readings import Reading, Values, read
from promptdiff.gating.sequential.samples import Pair, Samples

LARGE_DROP = 0.25  # any rewording moves each scenario's score a little
MARGIN = 0.1
MOST_PAIRS = 200


class ScoreDropTest(MetricTest):
    def __init__(
        self, design: Design, samples: Samples, rule: Tolerance, alpha: float, cases: Sequence[int]
    ) -> None:
        super().__init__(design, samples, rule, alpha, most_pairs(MOST_PAIRS, design))
        self._watched = cases
        self.margin = max(rule.allowance(1.0) + rule.noise, MARGIN)

    def is_suspect(self, left_out: Set[int]) -> bool:
        return bool(self._drops(left_out))

    def start(self, left_out: Set[int]) -> dict[int, float]:
        drops = self._drops(left_out)
        self._watched = list(drops)
        return {case: drop**2 for case, drop in drops.items()}

    def outcome(self, pair: Pair) -> float:
        return pair.loss(self.rule.metric)

    def reading(self, left_out: Set[int]) -> Reading | None:
        """Of the scenario that fell furthest, if any fell far."""
        if not (drops := self._drops(left_out)):
            return None
        worst = self.samples.numbers(max(drops, key=drops.__getitem__), self.rule.metric)
        return read(self.rule.metric, [Values(1.0, *worst)])

    def _drops(self, left_out: Set[int]) -> dict[int, float]:
        drops = {}
        for case in self._watched:
            old, new = self.samples.numbers(case, self.rule.metric)
            if case not in left_out and old and new:
                drops[case] = old.mean - new.mean
        return {case: drop for case, drop in drops.items() if drop > max(LARGE_DROP, self.margin)}

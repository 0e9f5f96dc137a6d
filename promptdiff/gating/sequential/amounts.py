"""Cost and latency. The bets are on ratios, which one huge reply or one slow call cannot swing."""

import math
from collections.abc import Callable, Mapping, Set
from dataclasses import replace
from statistics import median

from promptdiff.gating.evidence import COST, LATENCY, TOKENS, Design, Draw, Series
from promptdiff.gating.policy import Tolerance
from promptdiff.gating.sequential.effort import SMALLEST_ROUND, TOKEN_ALLOWANCE, most_pairs
from promptdiff.gating.sequential.metric_test import MetricTest
from promptdiff.gating.sequential.readings import Reading, Values, read
from promptdiff.gating.sequential.samples import Pair, Samples
from promptdiff.gating.statistics.numbers import NOTHING, Numbers

MOST_PAIRS = 450
# The screen must not miss a rise this many times past the allowed one. Latency is the noisier.
WORTH_SEEING = {COST: 1.25, LATENCY: 1.6}
MISS_Z, PAST_Z, CLEAR_Z = 1.5, 0.5, 2.5
DEAR = 3.0  # times the median: a scenario that costs this much gets a baseline sample of its own
SLOW = 3.0  # times the median
SLOW_SHARE, FEWEST_SLOW = 0.05, 2  # how many calls must be that slow

Weights = Callable[[], Mapping[int, float]]  # the gated cases, and how many each stands for


def amount_values(
    metric: str,
    samples: Samples,
    weights: Mapping[int, float],
    left_out: Set[int],
    *,
    confirmed: bool = False,
) -> dict[int, Values]:
    """Once `confirmed` on pairs, those are read: a provider's cache may have skewed the rest."""
    return {
        case: Values(weight, *samples.numbers(case, metric, prefer_pairs=confirmed))
        for case, weight in weights.items()
        if case not in left_out
    }


class AmountTest(MetricTest):
    """Bets that a pair's ratio is above the allowed one.

    Cases are picked in proportion to their amounts, so dear ones count as they do in the mean.
    """

    def __init__(
        self, design: Design, samples: Samples, rule: Tolerance, alpha: float, weights: Weights
    ) -> None:
        super().__init__(design, samples, rule, alpha, most_pairs(MOST_PAIRS, design))
        self.measure = rule.metric  # or TOKENS
        self._weights = weights
        self._allowed = self._scale = 1.0

    def judge_tokens_if_free(self) -> None:
        cases = self._values(set()).values()
        if self.rule.relative and not any(any(case.old) or any(case.new) for case in cases):
            self.measure = TOKENS
            self.rule = replace(self.rule, tolerance=TOKEN_ALLOWANCE, noise=0.0)

    def missing_baselines(self) -> list[Draw]:
        """One scenario that has become very dear can move the mean, and would go unseen."""
        cases = {case: each for case, each in self._values(set()).items() if each.new}
        usual = median(each.new.mean for each in cases.values()) if cases else 0
        return [
            Draw(case, Series.BASELINE, 1)
            for case, each in cases.items()
            if not each.old and each.new.mean > DEAR * usual
        ]

    def is_suspect(self, left_out: Set[int]) -> bool:
        reached = [each for each in self._values(left_out).values() if not each.shared]
        compared = [each for each in reached if each.old and each.new]
        if not compared:
            return not self.has_started and any(each.new for each in reached)
        if self._is_cleared(left_out):
            return False
        allowed = self._allowed_ratio(left_out)
        if self._may_be_past(compared, allowed):
            return True
        if self.rule.metric != COST or not self.samples.has_cached_baseline:
            return False
        # Replies may have been longer when the baseline was cached.
        now = amount_values(self.measure, self.samples, self._weights(), left_out, confirmed=True)
        compared = [each for each in now.values() if each.old and each.new and not each.shared]
        return bool(compared) and self._may_be_past(compared, allowed)

    def _may_be_past(self, compared: list[Values], allowed_ratio: float) -> bool:
        excess, error = _log_ratio(compared)
        excess -= math.log(allowed_ratio)
        worth_seeing = math.log(WORTH_SEEING[self.rule.metric])
        return excess - PAST_Z * error > 1e-9 or excess + MISS_Z * error > worth_seeing

    def start(self, left_out: Set[int]) -> dict[int, float]:
        self._allowed = self._allowed_ratio(left_out)
        cases = {c: e for c, e in self._values(left_out).items() if e.new and not e.shared}
        sizes = {
            case: each.weight * (each.new.mean + self._allowed * (each.old or each.new).mean)
            for case, each in cases.items()
        }
        seen = [
            (abs(self._excess(each.old[number % len(each.old)], new)), sizes[case] / len(each.new))
            for case, each in cases.items()
            for number, new in enumerate(each.new if each.old else ())
        ]
        self._scale = max(_quantile(seen, 0.85), 1e-6) if seen else 0.3
        return {case: size for case, size in sizes.items() if size} or dict.fromkeys(cases, 1.0)

    def outcome(self, pair: Pair) -> float:
        old, new = pair.old.value(self.measure), pair.new.value(self.measure)
        if old is None or new is None:
            return 0.0
        return min(max(self._excess(old, new) / self._scale, -1.0), 1.0)

    def reading(self, left_out: Set[int]) -> Reading | None:
        return self.reading_of(self.measure, left_out)

    def reading_of(self, measure: str, left_out: Set[int]) -> Reading | None:
        cases = amount_values(
            measure, self.samples, self._weights(), left_out, confirmed=self.has_started
        )
        if self._is_cleared(left_out):
            for case, each in cases.items():
                if not (each.shared or self.samples.pairs_drawn(case)):
                    cases[case] = each._replace(old=Numbers([]))
        return read(self.rule.metric, list(cases.values()))

    def _is_cleared(self, left_out: Set[int]) -> bool:
        """Whether pairs show that the screen misled: it saw a provider's cache warm up, say."""
        outcomes = self.outcomes(left_out)
        return len(outcomes) >= SMALLEST_ROUND and _upper_bound(Numbers(outcomes)) < 0

    def _values(self, left_out: Set[int]) -> dict[int, Values]:
        return amount_values(self.measure, self.samples, self._weights(), left_out)

    def _excess(self, old: float, new: float) -> float:
        """tanh of half the log ratio, which also holds when either is 0."""
        allowed = self._allowed * old
        return (new - allowed) / (new + allowed) if new + allowed else 0.0

    def _allowed_ratio(self, left_out: Set[int]) -> float:
        """For the cases that the edit reaches. In a mean, the others dilute their rise."""
        cases = list(self._values(left_out).values())
        reading = read(self.rule.metric, cases)
        if reading is None or reading.before is None:
            return 1 + self.rule.relative
        base = reading.before
        if self.rule.metric == COST:
            total = sum(each.weight for each in cases if each.new)
            base -= sum(e.weight * e.new.mean for e in cases if e.shared and e.new) / total
        return 1 + (self.rule.allowance(reading.before) + self.rule.noise) / max(base, NOTHING)


class SlowCallsTest(AmountTest):
    """A few calls that became very slow move the p95, and hardly the usual ratio."""

    _threshold = 0.0

    def is_suspect(self, left_out: Set[int]) -> bool:
        cases = [each for each in self._values(left_out).values() if not each.shared]
        old, new = [v for e in cases for v in e.old], [v for e in cases if e.old for v in e.new]
        if not (old and new):
            return False
        threshold = self._threshold or self._slow_from(old, new)
        slow = sum(value > self._allowing(threshold) for value in new)
        excess = slow / len(new) - sum(value > threshold for value in old) / len(old)
        return slow >= FEWEST_SLOW and excess > SLOW_SHARE

    def start(self, left_out: Set[int]) -> dict[int, float]:
        cases = {c: e for c, e in self._values(left_out).items() if e.new and not e.shared}
        old = [value for each in cases.values() for value in each.old]
        new = [value for each in cases.values() for value in each.new]
        self._threshold = self._slow_from(old or new, new)
        return {case: each.weight for case, each in cases.items()}

    def outcome(self, pair: Pair) -> float:
        old, new = pair.old.latency_ms or 0.0, pair.new.latency_ms or 0.0
        return (new > self._allowing(self._threshold)) - (old > self._threshold)

    def _slow_from(self, old: list[float], new: list[float]) -> float:
        return max(SLOW * median(new), sorted(old)[-min(2, len(old))])

    def _allowing(self, milliseconds: float) -> float:
        return milliseconds + self.rule.allowance(milliseconds) + self.rule.noise


def _log_ratio(cases: list[Values]) -> tuple[float, float]:
    """Of new to old, with the dear cases counting more, and its standard error."""
    logs = [(each.old.logs, each.new.logs) for each in cases]
    ratios = Numbers(new.mean - old.mean for old, new in logs)
    squares = sum(old.squares + new.squares for old, new in logs)
    freedom = sum(len(old) + len(new) - 2 for old, new in logs)
    if freedom < len(cases) / 2:  # mostly one sample an arm, so only the cases' ratios show noise
        squares, freedom = ratios.squares / 2, len(cases) - 1
    inverses = [1 / len(old) + 1 / len(new) for old, new in logs]
    sizes = [
        each.weight * math.exp((sum(old) + sum(new)) / (len(old) + len(new)))
        for each, (old, new) in zip(cases, logs, strict=True)
    ]
    total = sum(sizes)
    ratio = sum(size * each for size, each in zip(sizes, ratios, strict=True)) / total
    noise = sum(size**2 * each for size, each in zip(sizes, inverses, strict=True)) / total**2
    return ratio, math.sqrt(squares / max(freedom, 1) * noise)


def _upper_bound(values: Numbers) -> float:
    return values.mean + CLEAR_Z * math.sqrt(values.squares / (len(values) - 1) / len(values))


def _quantile(weighted: list[tuple[float, float]], share: float) -> float:
    remaining = share * sum(weight for _, weight in weighted)
    for value, weight in sorted(weighted):
        if (remaining := remaining - weight) <= 0:
            return value
    return max(weighted)[0]

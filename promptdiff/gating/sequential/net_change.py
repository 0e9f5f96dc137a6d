"""Whether a set of rows lost more than flips in both directions explain.

The row is the unit of evidence (Miller, arXiv 2411.00640): rewording a prompt flips some rows each
way for good, so running a row again says nothing new about the traffic that the rows stand for.
"""

import math
from collections.abc import Generator, Iterable, Iterator, Sequence
from statistics import NormalDist
from typing import NamedTuple

from promptdiff.gating.evidence import Design, Draw, Series
from promptdiff.gating.findings import Ground
from promptdiff.gating.policy import Tolerance, exceeds
from promptdiff.gating.sequential.effort import SMALLEST_ROUND, grown, most_pairs
from promptdiff.gating.sequential.samples import Pair, Samples, pairs_up_to
from promptdiff.gating.statistics.betting import log_wealth, proves, wins_to_prove
from promptdiff.gating.statistics.numbers import mean

Steps = Generator[list[Draw], None, bool]  # yields each round, and returns whether the rows failed

FIRST_ROWS, FEWEST_MORE_ROWS = 64, 16
EARLY_SHARE, FINAL_SHARE = 0.375, 0.58  # of alpha: for the bet, and for the z test at the last row
MISS = 0.05  # the chance of stopping early on a loss that is worth seeing
PASS_Z = 0.7
NEARLY_LARGE = 0.75  # of a large loss: an estimate this high is refined before it is dismissed
MOST_REDRAWN_PAIRS = 100
MOST_REDRAWS_A_ROW = 8


class Terms(NamedTuple):
    rule: Tolerance
    alpha: float
    worth_seeing: float  # sampling may stop once a loss this far past the tolerance is ruled out
    large_loss: float  # it fails, even where there are too few rows to tell it from flips


def batch_sizes(rows: int, *, full: bool) -> Iterator[int]:
    size = rows if full else FIRST_ROWS
    while size < rows:
        yield size
        size += max(FEWEST_MORE_ROWS, size // 8)
    yield rows


def doublings(design: Design) -> int:
    """How often the samples of every row may be doubled: twice, by default."""
    return min((2 * design.policy.repeats + 1) // 3, 4)


class NetChange:
    def __init__(self, design: Design, samples: Samples, rows: Sequence[int], terms: Terms) -> None:
        self.means: dict[int, tuple[float, float]] = {}  # each row's, in both arms
        self.depth = design.cases[rows[0]].runs
        self.cached_means: dict[int, float] = {}  # of the baseline's samples that were dropped
        self._design, self._samples, self._rows, self._terms = design, samples, rows, terms
        self._fresh = False  # whether it reads the pairs, not the arms' cached samples
        self._redrawn: dict[int, int] = {}  # how many of a row's pairs have been read as redraws

    @property
    def losses(self) -> list[float]:
        return [old - new for old, new in self.means.values()]

    @property
    def z(self) -> float:
        losses = self.losses
        return sum(losses) / math.sqrt(sum(loss**2 for loss in losses) or 1)

    def smallest_loss(self) -> float | None:
        """The least that would have failed, among as many flips as were seen, if any would."""
        size, z = len(self._rows), self._failing_z
        losses = self.losses
        churn = (sum(loss**2 for loss in losses) - abs(sum(losses))) * size / len(losses)
        smallest = (z**2 / 2 + math.sqrt(z**4 / 4 + z**2 * max(churn, 0))) / size
        smallest = min(smallest, math.ceil(self._terms.large_loss * size - 1e-9) / size)
        stopped_early = self._terms.worth_seeing * (len(losses) < size)
        return min(max(smallest, self._allowance + stopped_early), 1.0) if smallest <= 1 else None

    def ground(self) -> Ground:
        """Of rows that have failed."""
        if self._is_proven():
            return "net_loss"
        return "strict" if self._is_strictly_past() else "large_loss"

    def measure(self, *, fresh: bool, doubled: bool = False) -> Generator[list[Draw], None, None]:
        """Draws every row, and judges nothing."""
        self._fresh, self.depth = fresh, self.depth * (1 + doubled)
        yield from self._draw(self._rows)

    def steps(self) -> Steps:
        for size in batch_sizes(len(self._rows), full=self._design.full):
            yield from self._draw(self._rows[:size])
            if self._is_proven():
                return (yield from self._fail_if_fresh())
            if self._is_cleared():
                return False
        if not self._is_large() and not self._is_strictly_past():
            # Too few flips for a test either way. If they repeat, more runs would add nothing.
            if (yield from self._flips_repeat(1)):
                return False
        elif (yield from self._flips_are_for_good()):
            return True
        if not self._is_side_by_side():
            return (yield from self._start_afresh())
        for _ in range(doublings(self._design) * (not self._is_replayed())):
            self.depth *= 2
            yield from self._draw(self._rows)
            if self._is_proven() or self._is_cleared():
                return self._is_proven()
        return self._is_strictly_past() or (yield from self._large_loss_holds())

    def most_samples(self) -> int:
        """The cached samples, then as many pairs as can be asked for."""
        size, runs = len(self._rows), self._design.cases[self._rows[0]].runs
        redraws = max(self._most_redraws(size), 2 * wins_to_prove(self._terms.alpha)) + 2 * size
        return size + 2 * (size * runs * (1 + (1 << doublings(self._design))) + redraws)

    @property
    def _allowance(self) -> float:
        before = mean([old for old, _ in self.means.values()])
        return self._terms.rule.allowance(before) + self._terms.rule.noise

    @property
    def _failing_z(self) -> float:
        return NormalDist().inv_cdf(1 - FINAL_SHARE * self._terms.alpha)

    def _draw(self, rows: Sequence[int]) -> Generator[list[Draw], None, None]:
        series = None
        while series != self._series:  # the first round may show that the cache is stale
            series = self._series
            yield [Draw(row, each, self.depth) for row in rows for each in series]
        self.means = {row: self._means(self._pairs(row)) for row in rows}

    @property
    def _series(self) -> tuple[Series, Series]:
        if self._fresh:
            return Series.PAIRED_BASELINE, Series.PAIRED_PROPOSED
        is_stale = self._design.cases[self._rows[0]].dataset in self._samples.stale_datasets
        return Series.FRESH_BASELINE if is_stale else Series.BASELINE, Series.PROPOSED

    def _pairs(self, row: int) -> list[Pair]:
        old, new = (self._samples.of(row, series)[: self.depth] for series in self._series)
        return list(map(Pair, old, new))

    def _means(self, pairs: list[Pair]) -> tuple[float, float]:
        old, new = zip(*(pair.values(self._terms.rule.metric) for pair in pairs), strict=True)
        return sum(old) / len(pairs), sum(new) / len(pairs)

    def _is_proven(self) -> bool:
        losses = self.losses
        # While rows remain, the loss must be past the tolerance by a standard error.
        undrawn = 1 - len(losses) / len(self._rows)
        error = math.sqrt(undrawn * sum(loss**2 for loss in losses)) / len(losses)
        if not exceeds(mean(losses) - error, self._allowance):
            return False
        at_the_end = not undrawn and self.z > self._failing_z
        return at_the_end or proves(losses, EARLY_SHARE * self._terms.alpha)

    def _is_cleared(self) -> bool:
        losses, worth_seeing = self.losses, min(self._allowance + self._terms.worth_seeing, 0.9)
        if self._is_strictly_past():
            return False
        if len(losses) == len(self._rows):
            within = not exceeds(mean(losses), self._allowance)
            if within or (self.z < PASS_Z and exceeds(worth_seeing, mean(losses))):
                return True
        return proves((-loss for loss in losses), MISS, -worth_seeing)

    def _is_strictly_past(self) -> bool:
        return self._design.strict and exceeds(
            mean(self.losses), self._allowance - self._terms.rule.noise
        )

    def _is_large(self, share: float = 1.0) -> bool:
        loss, large = mean(self.losses), self._terms.large_loss
        return not exceeds(share * large, loss) and exceeds(loss, self._allowance)

    def _is_side_by_side(self) -> bool:
        pairs = (pair for row in self.means for pair in self._pairs(row))
        return self._fresh or all(pair.old.batch == pair.new.batch for pair in pairs)

    def _is_replayed(self) -> bool:
        return any(map(self._samples.is_replayed, self.means))

    def _fail_if_fresh(self) -> Steps:
        """A cached baseline may be from a model that has changed since."""
        if self._is_side_by_side() or (yield from self._flips_are_for_good()):
            return True
        return (yield from self._start_afresh())

    def _start_afresh(self) -> Steps:
        self.cached_means = {row: old for row, (old, _) in self.means.items()}
        self._fresh, self._redrawn = True, {}
        for row in self.means:
            self._samples.drop_cached_baseline(row)
        return (yield from self.steps())

    def _flipped(self) -> list[int]:
        return [row for row, (old, new) in self.means.items() if old != new]

    def _redraw(
        self, rows: Iterable[int], count: int
    ) -> Generator[list[Draw], None, dict[int, list[Pair]]]:
        """Pairs that this test has not read yet."""
        used = self.depth * self._fresh
        starts = {row: max(self._redrawn.get(row, 0), used) for row in rows}
        yield [draw for row, start in starts.items() for draw in pairs_up_to(row, start + count)]
        self._redrawn |= {row: start + count for row, start in starts.items()}
        return {
            row: []
            if self._samples.is_replayed(row)
            else self._samples.pairs(row)[start : start + count]
            for row, start in starts.items()
        }

    def _flips_repeat(self, count: int) -> Steps:
        metric = self._terms.rule.metric
        redrawn = yield from self._redraw(self._flipped(), count)
        return all(
            pairs
            and all(pair.loss(metric) == self.means[row][0] - self.means[row][1] for pair in pairs)
            for row, pairs in redrawn.items()
        )

    def _flips_are_for_good(self) -> Steps:
        """Whether the flips repeat so often that it is no chance."""
        times = math.ceil(wins_to_prove(self._terms.alpha) / len(self._flipped()))
        if not (yield from self._flips_repeat(1)):
            return False
        return times == 1 or (yield from self._flips_repeat(times - 1))

    def _most_redraws(self, rows: int) -> int:
        scaled = most_pairs(max(MOST_REDRAWN_PAIRS, MOST_REDRAWS_A_ROW * rows), self._design)
        return max(scaled, rows)

    def _large_loss_holds(self) -> Steps:
        """Redraws the rows that differ, until their loss is proven or has shrunk."""
        flipped, outcomes, each = self._flipped(), list[float](), 0
        seen = {row: self._pairs(row) for row in flipped}
        while self._is_large(NEARLY_LARGE) and not self._is_replayed():
            count = grown(each, math.ceil(SMALLEST_ROUND / len(flipped))) - each
            count = min(count, self._most_redraws(len(flipped)) // len(flipped) - each)
            if count <= 0 or log_wealth(outcomes) < math.log(MISS):
                break
            each += count
            for row, pairs in (yield from self._redraw(flipped, count)).items():
                outcomes += [pair.loss(self._terms.rule.metric) for pair in pairs]
                seen[row] += pairs
                self.means[row] = self._means(seen[row])
            if self._is_large() and proves(outcomes, EARLY_SHARE * self._terms.alpha):
                return True
        return False

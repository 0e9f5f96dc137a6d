"""The samples that the rule has asked for. It reads no others, whatever the cache holds."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from promptdiff.gating.evidence import (
    LATENCY,
    TASK_SUCCESS,
    Design,
    Draw,
    Observation,
    Observe,
    Series,
)
from promptdiff.gating.findings import Tally
from promptdiff.gating.statistics.numbers import Numbers

_OLD = (Series.BASELINE, Series.FRESH_BASELINE, Series.PAIRED_BASELINE)
_NEW = (Series.PROPOSED, Series.PAIRED_PROPOSED)


class Pair(NamedTuple):
    old: Observation
    new: Observation

    def values(self, metric: str) -> tuple[float, float]:
        """Old and new, for a metric from 0 to 1. A sample with no score has failed it."""
        old = self.new.rival_scores.get(metric, self.old.value(metric))
        return old or 0.0, self.new.value(metric) or 0.0

    def loss(self, metric: str) -> float:
        old, new = self.values(metric)
        return old - new


def tally(samples: Sequence[Observation]) -> Tally:
    return Tally(sum(sample.passed for sample in samples), len(samples))


def pairs_up_to(case: int, total: int) -> list[Draw]:
    return [Draw(case, Series.PAIRED_BASELINE, total), Draw(case, Series.PAIRED_PROPOSED, total)]


class Samples:
    def __init__(self, design: Design) -> None:
        self.version = 0  # rises with each change
        self.stale_datasets: set[str] = set()  # whose cached baseline is out of date
        self._design = design
        self._series: dict[tuple[int, Series], list[Observation]] = {}
        self._arms: dict[int, tuple[list[Observation], list[Observation]]] = {}
        self._numbers: dict[int, dict[tuple[str, bool], tuple[Numbers, Numbers]]] = {}
        self._replays: dict[int, int] = {}
        self._outdated: set[int] = set()
        # Some servers give every reply the same id. Seeing one id in both arms shows that.
        self._ids_tell = design.has_baseline

    def take(self, draws: Iterable[Draw], observe: Observe) -> None:
        cases = set()
        for case, series, total in draws:
            held = self._series.setdefault((case, series), [])
            held += [observe(case, series, position) for position in range(len(held), total)]
            cases.add(case)
        if self._ids_tell and any(map(self._shares_an_id, cases)):
            self._ids_tell, cases = False, cases | set(self._arms)
        for case in cases:
            self._gather(case)

    def of(self, case: int, series: Series) -> list[Observation]:
        return self._series.get((case, series), [])

    def old(self, case: int) -> list[Observation]:
        """Every sample of the baseline. A reply that was replayed is there once."""
        return self._arms[case][0] if case in self._arms else []

    def new(self, case: int) -> list[Observation]:
        return self._arms[case][1] if case in self._arms else []

    def numbers(
        self, case: int, metric: str, *, prefer_pairs: bool = False
    ) -> tuple[Numbers, Numbers]:
        """Both arms' values of a metric. They are one list where the arms share their samples.

        With `prefer_pairs`, a baseline sample that was cached by an earlier evaluation is left out.
        """
        known = self._numbers.setdefault(case, {})
        if (metric, prefer_pairs) not in known:
            old, new = self.old(case), self.new(case)
            if prefer_pairs and (pairs := self.pairs(case)):
                old, new = [pair.old for pair in pairs], [pair.new for pair in pairs]
            elif metric == LATENCY and old is not new:
                old, new = _drawn_together(old, new)
            elif prefer_pairs and old is not new:
                batches = {each.batch for each in (*new, *self.of(case, Series.FRESH_BASELINE))}
                old = [each for each in old if each.batch in batches]
            after = Numbers(sample.value(metric) for sample in new)
            before = after if old is new else Numbers(sample.value(metric) for sample in old)
            if old is not new and self.is_preference(case, metric):
                before = Numbers(sample.rival_scores.get(metric) for sample in new)
            known[metric, prefer_pairs] = before, after
        return known[metric, prefer_pairs]

    def is_preference(self, case: int, metric: str) -> bool:
        return any(metric in sample.rival_scores for sample in self.new(case)[:1])

    def tallies(self, case: int) -> tuple[Tally, Tally]:
        old, new = self.numbers(case, TASK_SUCCESS)
        return Tally(round(old.mean * len(old)), len(old)), Tally(
            round(new.mean * len(new)), len(new)
        )

    def pairs(self, case: int) -> list[Pair]:
        """Drawn side by side for this comparison. Only these can prove that an edit is worse."""
        old, new = self.of(case, Series.PAIRED_BASELINE), self.of(case, Series.PAIRED_PROPOSED)
        pairs = list(map(Pair, old, new))
        return pairs[:1] if self.is_replayed(case) else pairs

    def pairs_drawn(self, case: int) -> int:
        return len(self.of(case, Series.PAIRED_PROPOSED))

    def is_replayed(self, case: int) -> bool:
        """Whether a gateway answers its request from a cache, so that more samples add nothing."""
        return bool(self._replays.get(case))

    @property
    def replays(self) -> int:
        return sum(self._replays.values())

    @property
    def has_cached_baseline(self) -> bool:
        firsts = ((self.of(case, Series.BASELINE), new) for case, (_, new) in self._arms.items())
        return any(old and new and old[0].batch != new[0].batch for old, new in firsts)

    def drop_cached_baseline(self, case: int) -> None:
        self._outdated.add(case)
        self._gather(case)

    def _gather(self, case: int) -> None:
        self.version, self._numbers[case] = self.version + 1, {}
        old_series = _OLD[case in self._outdated :]
        old, new = self._joined(case, old_series), self._joined(case, _NEW)
        drawn = len(old) + len(new)
        if self._ids_tell:
            old, new = _distinct(old), _distinct(new)
        self._replays[case] = drawn - len(old) - len(new)
        self._arms[case] = (new if self._design.cases[case].same_request else old), new

    def _joined(self, case: int, series: Iterable[Series]) -> list[Observation]:
        return [sample for each in series for sample in self.of(case, each)]

    def _shares_an_id(self, case: int) -> bool:
        old, new = ({each.reply_id for each in self._joined(case, arm)} for arm in (_OLD, _NEW))
        return bool((old & new) - {""})


def _distinct(samples: list[Observation]) -> list[Observation]:
    return list({each.reply_id or position: each for position, each in enumerate(samples)}.values())


def _drawn_together(
    old: list[Observation], new: list[Observation]
) -> tuple[list[Observation], list[Observation]]:
    """Load changes by the hour, so times from different evaluations are never compared."""
    batches = {each.batch for each in old} & {each.batch for each in new}
    if not batches:
        return [], new
    return [e for e in old if e.batch in batches], [e for e in new if e.batch in batches]

"""A dataset's baseline may have been cached on a bad day. An edit's loss would hide behind that."""

from collections.abc import Sequence

from promptdiff.gating.evidence import TASK_SUCCESS, Draw, Series
from promptdiff.gating.sequential.samples import Pair, Samples
from promptdiff.gating.statistics.numbers import mean

ROWS_CHECKED = 10
MOST_HIDDEN = 0.05


def checks_for(samples: Samples, rows: Sequence[int]) -> list[Draw]:
    """Fresh samples of the cached rows that did worst. They also serve cost and latency."""
    first = _first_pairs(samples, rows)
    cached = {row: old for row, (old, new) in first.items() if old.batch != new.batch}
    worst = sorted(cached, key=lambda row: (cached[row].passed, sum(cached[row].scores.values())))
    return [Draw(row, Series.FRESH_BASELINE, 1) for row in worst[:ROWS_CHECKED]]


def is_stale(samples: Samples, rows: Sequence[int]) -> bool:
    """Whether the baseline now does so much better on those that a real loss could be hidden."""
    first = _first_pairs(samples, rows)
    checked = [
        Pair(first[row].old, now) for row in first for now in samples.of(row, Series.FRESH_BASELINE)
    ]
    if not checked:
        return False
    stand_for = max(sum(not pair.old.passed for pair in first.values()), len(checked)) / len(first)
    gains = (
        -mean([pair.loss(metric) for pair in checked])
        for metric in (TASK_SUCCESS, *checked[0].old.scores)
    )
    return max(gains) * stand_for > MOST_HIDDEN


def _first_pairs(samples: Samples, rows: Sequence[int]) -> dict[int, Pair]:
    return {
        row: Pair(old[0], samples.of(row, Series.PROPOSED)[0])
        for row in rows
        if (old := samples.of(row, Series.BASELINE))
    }

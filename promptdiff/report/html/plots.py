"""Where things go in a plot. A position is a percentage of the plot's width or height."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from promptdiff.contracts.result import MetricResult, ScenarioResult
from promptdiff.gating.findings import Interval
from promptdiff.report.content import highlights

_HEADROOM = 1.2
_DATE_LABELS = 4


class Change(NamedTuple):
    """A change on an axis that has zero in the middle."""

    point: float
    interval: tuple[float, float] | None
    forbidden: tuple[float, float] | None = None  # what lies past the tolerance


class Point(NamedTuple):
    position: int  # in the series
    x: float
    y: float


class Trend(NamedTuple):
    points: list[Point]
    segments: list[tuple[Point, Point]]
    levels: list[tuple[float, float]]  # each gridline's value and height


def scenario_change(scenario: ScenarioResult) -> Change | None:
    """Every scenario is on one scale: from 100 points down to 100 up."""
    if not (scenario.baseline and scenario.baseline.total_runs and scenario.proposed.total_runs):
        return None
    return _change(highlights.change(scenario), scenario.interval, 1)


def metric_change(name: str, metric: MetricResult) -> Change | None:
    """Metrics differ in unit, so each has the scale that fits its interval and tolerance."""
    if metric.before is None or metric.after is None:
        return None
    moved = metric.after - metric.before
    if not math.isfinite(moved):
        return None
    bounds = (metric.interval.low, metric.interval.high) if metric.interval else ()
    sizes = [abs(size) for size in (moved, metric.tolerance or 0, *bounds) if math.isfinite(size)]
    reach = max(sizes) * _HEADROOM or 1
    change = _change(moved, metric.interval, reach)
    if metric.tolerance is None:
        return change
    if highlights.lower_is_better(name):
        return change._replace(forbidden=(_place(metric.tolerance, reach), 100))
    return change._replace(forbidden=(0, _place(-metric.tolerance, reach)))


def trend(values: Sequence[float | None], top: float | None = None) -> Trend:
    """Values at even steps, on an axis from zero to `top` or to a round number above them."""
    known = {
        position: value
        for position, value in enumerate(values)
        if value is not None and math.isfinite(value)
    }
    top = top or _round_up(max(known.values(), default=0))
    points = [
        Point(position, step(position, len(values)), height(value, top))
        for position, value in known.items()
    ]
    return Trend(points, list(pairwise(points)), [(top, 0), (top / 2, 50), (0, 100)])


def height(value: float, top: float) -> float:
    return round(100 - 100 * value / top, 2)


def step(position: int, length: int) -> float:
    return round(100 * (position + 0.5) / length, 3)


def labelled_steps(length: int) -> list[int]:
    """A few positions at even distances, the last among them."""
    return list(range(length - 1, -1, -math.ceil(length / _DATE_LABELS)))[::-1]


def _change(moved: float, interval: Interval | None, reach: float) -> Change:
    ends = (_place(interval.low, reach), _place(interval.high, reach)) if interval else None
    return Change(_place(moved, reach), ends)


def _place(value: float, reach: float) -> float:
    return round(50 + 50 * min(max(value / reach, -1), 1), 2)


def _round_up(value: float) -> float:
    if value <= 0:
        return 1
    unit = 10.0 ** math.floor(math.log10(value))
    return next((unit * digit for digit in (1, 2, 4, 6, 8) if unit * digit >= value), unit * 10)

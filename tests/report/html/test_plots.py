import math

import pytest

from promptdiff.gating.findings import Interval
from promptdiff.report.html import plots
from tests.support.reports import arm, metric, regressed, scenario


@pytest.mark.parametrize(
    ("moved", "change"),
    [
        (regressed(interval=Interval(low=-0.8, high=-0.3)), (20, (10, 35), None)),
        (scenario("a", 0, 5, interval=None), (100, None, None)),
        (scenario("a", None, 5), None),
        (scenario("a", 5, 0, proposed=arm(0, 0, unscored=5)), None),
    ],
)
def test_scenarios_share_one_scale(moved, change):
    assert plots.scenario_change(moved) == change


@pytest.mark.parametrize(
    ("name", "measured", "change"),
    [
        ("task_success", metric(0.9, 0.6, -0.5, 0, 0.12), (25, (8.33, 50), (0, 40))),
        ("p95_latency_ms", metric(100, 160, 0, 120, 250), (60, (50, 70), (91.67, 100))),
        ("cost_per_run", metric(0, 0, 0, 0, None), (50, (50, 50), None)),
        ("cost_per_run", metric(1, 2, 0, math.inf, None), (91.67, (50, 100), None)),
        ("task_success", metric(None, 0.6, 0, 0, 0.01), None),
        ("task_success", metric(0.6, math.nan, 0, 0, 0.01), None),
    ],
)
def test_a_metric_is_shaded_on_its_worse_side(name, measured, change):
    assert plots.metric_change(name, measured) == change


@pytest.mark.parametrize(
    ("values", "top", "points"),
    [
        ([0.001, None, 0.003, math.nan], 0.004, [(0, 12.5, 75), (2, 62.5, 25)]),
        ([9], 10, [(0, 50, 10)]),
        ([0, 0], 1, [(0, 25, 100), (1, 75, 100)]),
        ([None], 1, []),
    ],
)
def test_a_trend_starts_at_zero_and_leaves_out_what_was_not_measured(values, top, points):
    trend = plots.trend(values)
    assert (trend.levels[0][0], trend.points) == (top, points)


@pytest.mark.parametrize(
    ("length", "steps"), [(1, [0]), (6, [1, 3, 5]), (400, [99, 199, 299, 399])]
)
def test_a_few_dates_are_labelled(length, steps):
    assert plots.labelled_steps(length) == steps

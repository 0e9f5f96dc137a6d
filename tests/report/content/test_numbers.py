import math

import pytest

from promptdiff.report.content import numbers


@pytest.mark.parametrize(
    ("write", "value", "text"),
    [
        (numbers.percent, 0, "0%"),
        (numbers.percent, 0.00001, "0.1%"),
        (numbers.percent, 0.35, "35%"),
        (numbers.percent, 0.99999, "99.9%"),
        (numbers.percent, 1, "100%"),
        (numbers.signed_points, -0.6, "−60"),
        (numbers.signed_points, 0.05, "+5"),
        (numbers.signed_points, 0, "0"),
        (numbers.dollars, 0, "$0"),
        (numbers.dollars, 0.000012, "$0.000012"),
        (numbers.dollars, 0.08, "$0.08"),
        (numbers.dollars, 1234.5, "$1,234.50"),
        (numbers.score, 0.953, "0.95"),
        (numbers.score, 0.004, "0.004"),
        (numbers.duration, 0.4, "0.4 ms"),
        (numbers.duration, 999.4, "999 ms"),
        (numbers.duration, 999.6, "1.0 s"),
        (numbers.duration, 179_900, "3 min 0 s"),
        (numbers.p_value, 0.00001, "p < 0.0001"),
        (numbers.p_value, 0.048, "p = 0.048"),
        (numbers.p_value, 1, "p = 1.00"),
    ],
)
def test_a_number_is_rounded_without_losing_its_meaning(write, value, text):
    assert write(value) == text


@pytest.mark.parametrize(
    ("metric", "before", "after", "pair"),
    [
        ("task_success", 0.951, 0.949, ("0.951", "0.949")),
        ("task_success", 0.95, 0.95, ("0.95", "0.95")),
        ("p95_latency_ms", 1210, 1240, ("1.21 s", "1.24 s")),
        ("cost_per_run", None, 0.002, ("n/a", "$0.002")),
        ("judge_score", math.nan, math.inf, ("n/a", "n/a")),
    ],
)
def test_a_pair_of_values_looks_different_when_it_is(metric, before, after, pair):
    assert numbers.metric_pair(metric, before, after) == pair

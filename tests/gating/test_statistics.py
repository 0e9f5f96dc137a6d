import random
from itertools import combinations, product
from statistics import pstdev

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import fisher_exact, hypergeom

from promptdiff.gating.fisher import drop_p, fisher_p
from promptdiff.gating.series import Series, shuffle_test
from tests.support.experiments import arm, policy, run, scenario

counts = st.integers(1, 300).flatmap(lambda total: st.tuples(st.integers(0, total), st.just(total)))


@given(counts, counts)
def test_fishers_test_agrees_with_scipy(a, b):
    table = [[a[0], a[1] - a[0]], [b[0], b[1] - b[0]]]
    assert fisher_p(*a, *b) == pytest.approx(fisher_exact(table).pvalue, rel=1e-6)
    seen = hypergeom.pmf(a[0], a[1] + b[1], a[0] + b[0], a[1])
    one_tailed = fisher_exact(table, alternative="greater").pvalue
    assert drop_p(*a, *b) == pytest.approx(one_tailed - seen / 2, rel=1e-6)


def test_an_empty_arm_is_no_evidence():
    assert fisher_p(0, 0, 3, 5) == fisher_p(0, 0, 0, 0) == 1


def test_the_shuffle_test_matches_every_deal_written_out():
    before, after = [1.0, 4, 2, 30, 10], [3.0, 9, 4, 20, 50]
    weights = np.array([1 / 3] * 3 + [1 / 2] * 2)
    everywhere = np.ones(5, bool)
    series = Series(
        np.array([0, 0, 0, 1, 1]),
        np.array(before),
        np.array(after),
        weights,
        everywhere,
        ~everywhere,
    )

    def differences(pool):
        size = len(pool) // 2
        return [(2 * sum(dealt) - sum(pool)) / size for dealt in combinations(pool, size)]

    deals = product(differences(before[:3] + after[:3]), differences(before[3:] + after[3:]))
    error = pstdev((first + second) / 2 for first, second in deals)
    seen = np.average(np.subtract(after, before), weights=weights)
    assert shuffle_test(series)[:2] == pytest.approx((seen / error, error))


def test_each_interval_holds_the_true_change_about_95_times_in_100():
    rng = random.Random(4)

    def noisy(rate, scale):
        return arm(
            lambda _: rng.random() < rate,
            lambda _: 1000 * scale * rng.random(),
            lambda _: 0.02 * scale * rng.random(),
        )

    suite = [scenario(str(index), noisy(0.8, 1), noisy(0.7, 1.2)) for index in range(10)]
    truth = {"task_success": -0.1, "p95_latency_ms": 190, "cost_per_run": 0.002}
    held = dict.fromkeys(truth, 0)
    for _ in range(300):
        for each in run(suite, policy(repeats=0)).conclude().metrics:
            held[each.metric] += each.interval.low <= truth[each.metric] <= each.interval.high
    assert all(0.9 <= count / 300 < 0.995 for count in held.values()), held

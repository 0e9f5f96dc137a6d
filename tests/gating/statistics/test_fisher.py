import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import betabinom, fisher_exact

from promptdiff.gating.statistics.fisher import fisher_p, surprise

counts = st.integers(1, 300).flatmap(lambda total: st.tuples(st.integers(0, total), st.just(total)))


@given(counts, counts)
def test_fishers_test_agrees_with_scipy(a, b):
    table = [[a[0], a[1] - a[0]], [b[0], b[1] - b[0]]]
    assert fisher_p(*a, *b) == pytest.approx(fisher_exact(table).pvalue, rel=1e-6)


def test_an_empty_arm_is_no_evidence():
    assert fisher_p(0, 0, 3, 5) == fisher_p(0, 0, 0, 0) == 1


@given(counts, counts)
def test_surprise_is_the_nearer_tail_of_a_beta_binomial(now, past):
    expected = betabinom(now[1], past[0] + 0.5, past[1] - past[0] + 0.5)
    tails = expected.cdf(now[0]), expected.sf(now[0] - 1)
    assert surprise(*now, *past) == pytest.approx(min(tails), rel=1e-6, abs=1e-9)

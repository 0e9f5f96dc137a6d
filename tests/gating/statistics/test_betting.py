import math
from itertools import product

import pytest

from promptdiff.gating.statistics.betting import log_wealth, proves, wins_to_prove


@pytest.mark.parametrize("margin", [-0.5, -0.05, 0, 0.02, 0.3])
def test_a_bet_on_outcomes_whose_mean_is_the_margin_is_fair(margin):
    chance = {1: (1 + margin) / 2, -1: (1 - margin) / 2}
    expected = sum(
        math.prod(map(chance.get, outcomes)) * math.exp(log_wealth(outcomes, margin))
        for outcomes in product(chance, repeat=8)
    )
    assert expected == pytest.approx(1)


@pytest.mark.parametrize("alpha", [0.05, 0.001, 1e-9])
@pytest.mark.parametrize("margin", [0, 0.02, 0.5])
def test_the_wins_that_are_said_to_be_enough_are_and_half_of_them_are_not(alpha, margin):
    wins = wins_to_prove(alpha, margin)
    assert proves([1] * wins, alpha, margin)
    assert not proves([1] * (wins // 2), alpha, margin)

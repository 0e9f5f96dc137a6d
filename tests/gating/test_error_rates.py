import math

import pytest

from benchmarks import workloads
from benchmarks.error_rates import measure

BY_NAME = {workload.name: workload for workload in workloads.WORKLOADS}
SEED, TRIALS = 2, 60


@pytest.fixture(autouse=True)
def few_histories(monkeypatch):
    monkeypatch.setattr(workloads, "HISTORIES", 10)


@pytest.mark.slow
def test_real_rewordings_pass_and_real_losses_are_caught():
    level = BY_NAME["Real rates, temperature 0: within 2 points, or better"]
    assert measure(level, 30, SEED).blocked == 0
    assert measure(BY_NAME["Real rates, temperature 0: down 12 or more"], 30, SEED).blocked == 1


def test_a_model_that_changed_is_reported():
    outcome = measure(BY_NAME["The model got worse, harmless"], 10, SEED)
    assert outcome.blocked == 0 < outcome.declines


@pytest.mark.slow
@pytest.mark.parametrize(
    "workload",
    [each for each in workloads.WORKLOADS if (each.at_most, each.at_least) != (None, None)],
    ids=lambda workload: workload.name,
)
def test_each_goal_is_met_within_the_noise_of_a_few_trials(workload):
    outcome = measure(workload, TRIALS, SEED)
    goal = workload.at_least if workload.at_most is None else workload.at_most
    shortfall = goal - outcome.blocked if workload.at_most is None else outcome.blocked - goal
    assert shortfall <= 2 * math.sqrt(goal * (1 - goal) / TRIALS)
    assert outcome.calls <= 1.25 * (workload.most_calls or math.inf)

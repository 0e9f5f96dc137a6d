import pytest

from benchmarks.error_rates import WORKLOADS, any_scenario_lower, measure
from benchmarks.simulation import sequential

BY_NAME = {workload.name: workload for workload in WORKLOADS}
REFERENCE = BY_NAME["Harmless: reference suite"]
SEED = 2


def test_a_harmless_edit_is_rarely_blocked_where_a_literal_rule_mostly_is():
    blocked, calls = measure(REFERENCE, sequential, 200, SEED)
    assert blocked <= 0.02
    assert calls <= 260
    assert measure(REFERENCE, any_scenario_lower, 200, SEED).blocked > 0.75


@pytest.mark.parametrize("name", ["One scenario .95 to .40", "Cost up 50%", "Latency doubled"])
def test_a_harmful_edit_is_caught(name):
    assert measure(BY_NAME[name], sequential, 50, SEED).blocked >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize(
    "workload",
    [each for each in WORKLOADS if (each.at_most, each.at_least) != (None, None)],
    ids=lambda workload: workload.name,
)
def test_each_goal_is_met(workload):
    blocked = measure(workload, sequential, 1000, SEED).blocked
    if workload.at_most is not None:
        assert blocked <= workload.at_most
    else:
        assert blocked >= workload.at_least

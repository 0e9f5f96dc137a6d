from promptdiff.gating.evidence import COST, TASK_SUCCESS, Count
from promptdiff.gating.policy import SUITE_POLICY
from promptdiff.gating.sequential.levels import Level, suspicions


def named(passes, **metrics):
    return Level({f"s{n}": Count(passes, 10) for n in range(10)}, metrics)


def suspected(now, *earlier):
    found = suspicions(now, earlier, SUITE_POLICY, {})
    return [(each.arm, each.metric, len(each.histories)) for each in found]


def test_the_best_earlier_arm_is_picked_unless_it_is_the_baseline():
    assert suspected(named(7), named(8), named(9), named(8)) == [(1, TASK_SUCCESS, 10)]
    assert suspected(named(7), named(9), named(9), named(8)) == []
    assert suspected(named(9), named(8), named(9)) == []


def test_quality_and_cost_each_have_their_own_best_arm():
    arms = named(8, cost_per_run=1.2), named(9, cost_per_run=1.2), named(7, cost_per_run=1.0)
    assert suspected(named(7, cost_per_run=1.3), *arms) == [(1, TASK_SUCCESS, 10), (2, COST, 10)]
    assert suspected(named(9, cost_per_run=1.2), *arms) == []


def test_one_scenario_is_suspected_on_its_history_behind_the_gains_of_others():
    old = Level(named(8).counts | {"s0": Count(5, 5, history=(50, 50))})
    now = Level(named(9).counts | {"s0": Count(6, 10)})
    assert suspected(now, now, old) == [(1, TASK_SUCCESS, 1)]


def test_a_score_is_screened_and_latency_is_not():
    old, now = (
        named(9, judge_score=0.9, p95_latency_ms=1),
        named(9, judge_score=0.8, p95_latency_ms=9e3),
    )
    assert suspected(now, now, old) == [(1, "judge_score", 10)]


def test_a_second_look_corrects_a_lucky_record():
    assert suspected(named(8), named(8), named(10))
    assert not suspected(named(8), named(8), named(10).corrected_by(named(8)))

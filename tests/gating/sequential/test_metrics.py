import random

import pytest

from promptdiff.gating import GatePolicy, Tolerance
from tests.support.experiments import FAILS, arm, policy, rows, run, scenario, steady

LATENCY, COST = "p95_latency_ms", "cost_per_run"


def jittery(centre, **others):
    return arm(latency_ms=lambda run: centre + run * 7 % 11, **others)


def test_p95_is_the_nearest_rank():
    ramp = arm(latency_ms=lambda run: 100 - run % 100)
    assert run([scenario("s", ramp, ramp, runs=100)]).metric(LATENCY).after == 95


def test_a_metric_outside_the_policy_is_reported_and_not_judged():
    trial = run([scenario("s", after=arm(cost_usd=1.0))], policy(cost_per_run=False))
    cost = trial.metric(COST)
    assert (cost.after, cost.tolerance, trial.verdict, trial.extra) == (1, None, "pass", [])


@pytest.mark.parametrize("repeats", [0, 3])
@pytest.mark.parametrize("runs", [1, 2, 5])
@pytest.mark.parametrize(
    ("metric", "before", "after"),
    [
        (COST, arm(), arm(cost_usd=0.013)),
        (LATENCY, arm(), arm(latency_ms=1400)),
        (LATENCY, jittery(1000), jittery(1400)),
    ],
)
def test_a_constant_rise_is_caught_with_one_scenario(metric, before, after, runs, repeats):
    trial = run([scenario("s", before, after, runs)], policy(repeats))
    assert trial.to_excuse == [metric]


def test_a_relative_tolerance_is_a_share_of_the_baseline():
    rules = policy(cost_per_run={"tolerance": 0, "relative": 0.1})
    within = run(steady(4, after=arm(cost_usd=0.011)), rules)
    assert (within.verdict, within.metric(COST).tolerance) == ("pass", pytest.approx(0.001))
    assert run(steady(4, after=arm(cost_usd=0.0112)), rules).verdict == "fail"


def test_a_gain_does_not_pay_for_a_loss():
    trial = run(steady(4, before=FAILS, after=arm(cost_usd=0.02)))
    assert trial.to_excuse == [COST]


def test_one_scenario_of_many_growing_dear_is_caught():
    trial = run([scenario("dear", after=arm(cost_usd=1.0), runs=1), *steady(199, runs=1)])
    assert trial.to_excuse == [COST]


def test_a_slow_tail_is_caught_though_most_calls_are_as_fast():
    tail = arm(latency_ms=lambda run: 9000 + run if run % 8 == 0 else 1000 + run * 7 % 11)
    assert run([scenario("s", jittery(1000), tail, runs=50)]).to_excuse == [LATENCY]


@pytest.mark.parametrize("runs", [3, 5, 10, 30])
def test_one_slow_call_does_not_fail_a_slight_rise(runs):
    outlier = arm(latency_ms=lambda run: 60_000 if run == 1 else 1100)
    trial = run([scenario("s", after=outlier, runs=runs)])
    assert (trial.verdict, trial.metric(LATENCY).after) == ("pass", 1100)


def test_one_slow_call_in_the_baseline_does_not_hide_a_rise():
    cold_start = arm(latency_ms=lambda run: 60_000 if run == 0 else 1000)
    assert run([scenario("s", cold_start, arm(latency_ms=2000))]).verdict == "fail"


def test_samples_that_all_pass_still_leave_an_interval():
    few, many = (run(steady(count)).metric("task_success").interval for count in (2, 20))
    assert few.low < many.low < 0 < many.high < few.high


def test_each_scenario_counts_the_same_in_a_metric():
    few = arm(True, 100, 0.01, scores={"judge_score": 1})
    many = arm([True, False], 200, 0.03, scores=[{"judge_score": 1}, {"judge_score": 0}])
    suite = [scenario("few", few, few, 2), scenario("many", many, many, 6), *steady(1, runs=1)]
    found = run(suite, has_baseline=False).conclusion.metrics
    assert {each.metric: each.after for each in found} == pytest.approx(
        {"task_success": 2.5 / 3, "judge_score": 1.5 / 2, LATENCY: 200, COST: 0.05 / 3}
    )


@pytest.mark.parametrize("metric", ["judge_score", "schema_validity", "fluency"])
def test_a_declared_metric_that_cannot_be_computed_fails_and_says_so(metric):
    rules = GatePolicy(tolerances=[Tolerance(metric=metric)])
    trial = run(steady(1), rules)
    assert "declared but not computed" in trial.metric(metric).note
    assert (trial.verdict, trial.to_excuse) == ("fail", [metric])
    assert run(steady(1), rules, bypass=[metric]).verdict == "pass"


def test_a_drop_spread_thin_fails_the_suite_though_no_scenario_does():
    rng = random.Random(1)
    trial = run(steady(40, after=arm(lambda _: rng.random() < 0.8)))
    assert trial.metric("task_success").verdict == "fail"
    assert all(each.verdict == "pass" for each in trial.conclusion.scenarios)


@pytest.mark.parametrize("runs", [1, 5])
@pytest.mark.parametrize("metric", ["schema_validity", "judge_score"])
def test_a_score_can_fail_while_the_pass_rate_holds(metric, runs):
    suite = [scenario("s", arm(False, scores={metric: 1}), arm(False, scores={metric: 0}), runs)]
    assert run(suite, policy(**{metric: {}})).to_excuse == [metric]


def test_declared_noise_widens_what_is_let_through():
    suite = steady(4, before=arm(scores={"judge_score": 1}), after=arm(scores={"judge_score": 0.8}))
    assert run(suite, policy(judge_score={"noise": 0})).verdict == "fail"
    score = run(suite, policy(judge_score={"noise": 0.2})).metric("judge_score")
    assert (score.verdict, score.unresolved) == ("pass", True)


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ({"cost_usd": 0.3}, {"cost_usd": 0.36}, "pass"),
        ({"cost_usd": 0.3}, {"cost_usd": 0.37}, "fail"),
        ({"cost_usd": 0.00002}, {"cost_usd": 0.00012}, "pass"),
        ({"cost_usd": 0.00002}, {"cost_usd": 0.00032}, "fail"),
        ({"latency_ms": 8000}, {"latency_ms": 10_000}, "pass"),
        ({"latency_ms": 8000}, {"latency_ms": 10_400}, "fail"),
        ({"latency_ms": 100}, {"latency_ms": 350}, "pass"),
        ({"latency_ms": 100}, {"latency_ms": 400}, "fail"),
        ({"cost_usd": 0, "tokens": 1000}, {"cost_usd": 0, "tokens": 1200}, "pass"),
        ({"cost_usd": 0, "tokens": 1000}, {"cost_usd": 0, "tokens": 1300}, "fail"),
        ({"cost_usd": 0, "tokens": 20}, {"cost_usd": 0, "tokens": 100}, "pass"),
    ],
)
def test_by_default_the_larger_of_a_share_and_an_amount_is_allowed(before, after, verdict):
    assert run(steady(4, before=arm(**before), after=arm(**after))).verdict == verdict


@pytest.mark.parametrize("count", [1, 10, 500])
@pytest.mark.parametrize(
    ("metric", "after"), [(LATENCY, jittery(2000)), (COST, arm(cost_usd=0.02))]
)
def test_a_rise_that_is_gone_side_by_side_passes(metric, after, count):
    trial = run(steady(count, after=after, now=(after, after)))
    finding = trial.metric(metric)
    assert (trial.verdict, finding.before) == ("pass", pytest.approx(finding.after, rel=0.01))


@pytest.mark.parametrize("make", [steady, rows])
def test_a_slow_cached_baseline_hides_no_rise(make):
    cached, slow = arm(latency_ms=3000, batch="yesterday"), arm(latency_ms=2000)
    assert run(make(10, before=cached, after=slow, now=(arm(), slow))).to_excuse == [LATENCY]


def test_a_rise_inside_the_noise_fails_only_when_strict():
    before, after = arm(cost_usd=[0.001, 0.02]), arm(cost_usd=[0.025, 0.001])
    suite = [scenario("s", before, after, runs=20)]
    cost = run(suite).metric(COST)
    assert (cost.verdict, cost.unresolved) == ("pass", True)
    assert "strict" in run(suite, strict=True).metric(COST).note


def test_scenarios_that_the_edit_does_not_reach_get_no_more_draws():
    wild = arm([True, False], cost_usd=[0.0, 0.02], latency_ms=[1, 900])
    shared = steady(20, before=wild, after=wild, same_request=True, runs=4)
    trial = run([scenario("edited", after=arm(cost_usd=0.1)), *shared])
    assert trial.to_excuse == [COST]
    assert {draw.case for draw in trial.extra} == {0}


@pytest.mark.slow
def test_each_interval_holds_the_true_change_about_95_times_in_100():
    rng = random.Random(4)

    def noisy(rate, scale):
        return arm(
            lambda _: rng.random() < rate,
            lambda _: 1000 * scale * rng.random(),
            lambda _: 0.02 * scale * rng.random(),
        )

    suite = [scenario(str(index), noisy(0.8, 1), noisy(0.7, 1.2), 1) for index in range(80)]
    truth = {"task_success": -0.1, LATENCY: 190, COST: 0.002}
    held = dict.fromkeys(truth, 0)
    for _ in range(150):
        for each in run(suite, GatePolicy()).conclusion.metrics:
            held[each.metric] += each.interval.low <= truth[each.metric] <= each.interval.high
    assert all(0.88 <= count / 150 < 1 for count in held.values()), held

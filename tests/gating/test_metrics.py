import math

import pytest

from promptdiff.gating import GatePolicy, Tolerance
from tests.support.experiments import FAILS, arm, policy, run, scenario, steady

LATENCY, COST = "p95_latency_ms", "cost_per_run"


def jittery(centre, **others):
    return arm(latency_ms=lambda run: centre + run * 7 % 11, **others)


def test_each_metric_weighs_samples_as_documented():
    few = arm(True, 100, 0.01, schema_valid=True, judge_passed=[True, None])
    many = arm([True, False], 200, 0.03, schema_valid=False, judge_passed=[True, False, False])
    suite = [
        scenario("few", few, few, runs=2),
        scenario("many", many, many, runs=6),
        *steady(1, runs=1),
    ]
    assert {each.metric: each.after for each in run(suite).conclude().metrics} == pytest.approx(
        {
            "task_success": (1 + 0.5 + 1) / 3,
            "schema_validity": 2 / 8,
            "judge_score": 3 / 7,
            LATENCY: 200,
            COST: (0.01 + 0.03 + 0.01) / 3,
        }
    )


def test_p95_is_the_nearest_rank():
    ramp = arm(latency_ms=lambda run: 100 - run)
    assert run([scenario("s", ramp, ramp, runs=100)]).metric(LATENCY).after == 95


def test_follow_up_runs_do_not_flatter_the_metric():
    unlucky, lucky = arm(lambda run: run != 0), arm(True)
    trial = run([scenario("down", lucky, unlucky, runs=1), scenario("up", unlucky, lucky, runs=1)])
    assert len(trial.evidence[0].proposed) > len(trial.evidence[1].proposed)
    assert trial.metric("task_success").before == trial.metric("task_success").after


def test_a_metric_outside_the_policy_is_reported_and_not_judged():
    trial = run([scenario("s", after=arm(cost_usd=1.0))], policy(cost_per_run=False))
    cost = trial.metric(COST)
    assert (cost.after, cost.tolerance, trial.verdict, trial.extra) == (1, None, "pass", [])


@pytest.mark.parametrize(
    ("metric", "after", "why"),
    [
        ("judge_score", arm(), "no output was judged"),
        ("schema_validity", arm(), "JSON"),
        (COST, arm(cost_usd=math.nan), "a cost is missing"),
        ("fluency", arm(), "the metrics are task_success"),
    ],
)
def test_a_declared_metric_that_cannot_be_computed_fails_and_says_so(metric, after, why):
    trial = run([scenario("s", after=after)], GatePolicy(tolerances=[Tolerance(metric=metric)]))
    assert why in trial.metric(metric).note
    assert (trial.verdict, trial.conclude().to_excuse) == ("fail", (metric,))
    assert trial.conclude(metric).verdict == "pass"


def test_a_drop_spread_thin_fails_the_suite_though_no_scenario_does():
    trial = run(steady(40, after=arm([False, True, True, True, True] + [True] * 200)))
    assert trial.conclude().to_excuse == ("task_success",)


@pytest.mark.parametrize("runs", [1, 5])
@pytest.mark.parametrize(
    ("metric", "field"), [("schema_validity", "schema_valid"), ("judge_score", "judge_passed")]
)
def test_a_share_can_fail_while_the_pass_rate_holds(metric, field, runs):
    suite = [scenario("s", arm(False, **{field: True}), arm(False, **{field: False}), runs)]
    assert run(suite, policy(**{metric: {}})).conclude().to_excuse == (metric,)


def test_declared_noise_widens_what_is_let_through():
    suite = [
        scenario("s", arm(judge_passed=True), arm(judge_passed=[False] * 3 + [True] * 47), 500)
    ]
    assert run(suite, policy(judge_score={"noise": 0})).verdict == "fail"
    score = run(suite, policy(judge_score={"noise": 0.02})).metric("judge_score")
    assert (score.verdict, score.unresolved) == ("pass", True)


@pytest.mark.parametrize("repeats", [1, 3])
@pytest.mark.parametrize("runs", [1, 2, 5])
@pytest.mark.parametrize(
    ("metric", "before", "after"),
    [
        (COST, arm(), arm(cost_usd=0.012)),
        (LATENCY, arm(), arm(latency_ms=1400)),
        (LATENCY, jittery(1000), jittery(1400)),
    ],
)
def test_a_constant_rise_is_caught_with_one_scenario(metric, before, after, runs, repeats):
    trial = run([scenario("s", before, after, runs)], policy(repeats))
    assert trial.conclude().to_excuse == (metric,)
    assert not any(draw.paired for draw in trial.extra)


@pytest.mark.parametrize("after", [arm(cost_usd=0.0105), arm(latency_ms=1250)])
def test_a_rise_of_exactly_the_tolerance_passes(after):
    assert run(steady(10, after=after)).verdict == "pass"


def test_a_relative_tolerance_is_a_share_of_the_baseline():
    rules = policy(cost_per_run={"tolerance": 0, "relative": 0.1})
    within = run(steady(4, after=arm(cost_usd=0.011)), rules)
    assert (within.verdict, within.metric(COST).tolerance) == ("pass", pytest.approx(0.001))
    assert run(steady(4, after=arm(cost_usd=0.0112)), rules).verdict == "fail"


def test_a_gain_does_not_pay_for_a_loss():
    trial = run(steady(4, before=FAILS, after=arm(cost_usd=0.02)))
    assert trial.conclude().to_excuse == (COST,)


def test_one_scenario_of_many_growing_dear_is_caught():
    trial = run([scenario("dear", after=arm(cost_usd=1.0), runs=1), *steady(199, runs=1)])
    assert trial.conclude().to_excuse == (COST,)


def test_a_slow_tail_is_caught_though_most_calls_are_as_fast():
    tail = arm(latency_ms=lambda run: 9000 + run if run % 8 == 0 else 1000 + run * 7 % 11)
    assert run([scenario("s", jittery(1000), tail, runs=50)]).conclude().to_excuse == (LATENCY,)


@pytest.mark.parametrize("runs", [3, 5, 10, 30])
def test_one_slow_call_does_not_fail_a_slight_rise(runs):
    outlier = arm(latency_ms=lambda run: 60_000 if run == 1 else 1100)
    trial = run([scenario("s", after=outlier, runs=runs)])
    assert (trial.verdict, trial.metric(LATENCY).after) == ("pass", 1100)


def test_one_slow_call_in_the_baseline_does_not_hide_a_rise():
    cold_start = arm(latency_ms=lambda run: 60_000 if run == 0 else 1000)
    assert run([scenario("s", cold_start, arm(latency_ms=2000))]).verdict == "fail"


SKEWS = [
    (LATENCY, arm(batch="yesterday"), jittery(2000), "load"),
    (COST, arm(provider_cached=True), arm(cost_usd=0.02), "provider caching"),
]


@pytest.mark.parametrize("count", [1, 10, 500])
@pytest.mark.parametrize(("metric", "before", "after", "skew"), SKEWS)
def test_a_rise_that_is_gone_side_by_side_passes_on_a_few_pairs(metric, before, after, skew, count):
    trial = run(steady(count, before=before, after=after, paired=(after, after)))
    finding = trial.metric(metric)
    assert (trial.verdict, finding.before) == ("pass", finding.after)
    assert skew in finding.note
    assert all(draw.paired for draw in trial.extra)
    assert 8 <= sum(draw.total for draw in trial.extra) <= 30


@pytest.mark.parametrize("count", [1, 10, 500])
@pytest.mark.parametrize(("metric", "before", "after", "skew"), SKEWS)
def test_a_rise_that_holds_side_by_side_fails(metric, before, after, skew, count):
    trial = run(steady(count, before=before, after=after))
    assert trial.conclude().to_excuse == (metric,)
    assert skew in trial.metric(metric).note


def test_the_paired_series_finds_a_rise_in_one_scenario_of_many_and_does_not_inflate_it():
    cached = arm(provider_cached=True)
    dear = scenario("dear", cached, arm(cost_usd=1.01))
    cost = run([*steady(150, before=cached), dear, *steady(49, before=cached)]).metric(COST)
    assert (cost.verdict, cost.after) == ("fail", pytest.approx(0.015))


@pytest.mark.parametrize(("metric", "before", "after", "skew"), SKEWS)
def test_a_rise_that_could_not_be_confirmed_fails_only_when_strict(metric, before, after, skew):
    suite = steady(10, before=before, after=after)
    finding = run(suite, policy(repeats=0)).metric(metric)
    assert (finding.verdict, finding.unresolved) == ("pass", True)
    assert f"{skew} could explain" in finding.note
    assert run(suite, policy(repeats=0), strict=True).conclude().to_excuse == (metric,)


def test_a_move_inside_the_noise_passes_with_what_was_not_ruled_out():
    suite = [scenario("s", arm(cost_usd=[0.0, 0.02]), arm(cost_usd=[0.0, 0.022]), runs=20)]
    cost = run(suite).metric(COST)
    assert (cost.verdict, cost.unresolved) == ("pass", True)
    assert cost.interval.low < 0 < cost.tolerance < cost.interval.high
    strict = run(suite, strict=True)
    assert (strict.verdict, len(strict.rounds)) == ("fail", 4)
    assert "strict" in strict.metric(COST).note


def test_samples_that_all_pass_still_leave_an_interval():
    few, many = (run(steady(count)).metric("task_success").interval for count in (2, 20))
    assert few.low < many.low < 0 < many.high < few.high


def test_scenarios_that_the_edit_does_not_reach_add_no_noise_and_no_draws():
    wild = arm([True, False], cost_usd=[0.0, 0.02], latency_ms=[1, 900])
    shared = steady(20, before=wild, after=wild, same_request=True, runs=4)
    edited = scenario("edited", after=arm(cost_usd=0.031))
    trial, alone = run([edited, *shared]), run([edited])
    assert trial.extra == alone.extra != []
    cost, alone_cost = trial.metric(COST), alone.metric(COST)
    assert cost.verdict == "fail"
    assert cost.interval.high == pytest.approx(alone_cost.interval.high / 21)

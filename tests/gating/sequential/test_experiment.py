import math
import random
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from promptdiff.gating import ConfigurationError
from promptdiff.gating.evidence import History
from promptdiff.gating.sequential.experiment import Experiment
from promptdiff.gating.sequential.levels import possible_comparisons
from promptdiff.gating.sequential.lookahead import certain_draws
from tests.support.experiments import (
    ALWAYS_PASSED,
    FAILS,
    PASSES,
    arm,
    design_of,
    flipping,
    observer,
    policy,
    run,
    scenario,
    steady,
)


def test_a_bypassed_scenario_leaves_the_metrics_and_keeps_its_verdict():
    suite = [scenario("refund", after=arm(False, cost_usd=1.0)), *steady(3)]
    assert run(suite).metric("task_success").after == pytest.approx(0.75)
    excused = run(suite, bypass=["refund"])
    assert excused.metric("task_success").after == 1
    assert excused.metric("cost_per_run").after == pytest.approx(0.01)
    assert (excused.verdict, excused.to_excuse) == ("pass", [])
    assert (excused.first.verdict, excused.first.bypassed) == ("fail", True)


def test_bypassing_task_success_excuses_regressions_but_no_claim():
    regressed = scenario("refund", after=FAILS)
    assert run([regressed], bypass=["task_success"]).verdict == "pass"
    claims = [scenario("claim", kind="target"), scenario("floor", FAILS, FAILS, min_pass_rate=0.9)]
    trial = run([regressed, *claims], bypass=["task_success"])
    assert sorted(trial.to_excuse) == ["claim", "floor", "task_success"]


def test_a_bypass_excuses_only_what_it_names():
    suite = steady(3, after=arm(cost_usd=0.02, latency_ms=2000))
    trial = run(suite, bypass=["cost_per_run", "task_success"])
    assert trial.verdict == "fail"
    assert trial.metric("cost_per_run").bypassed
    assert not trial.metric("task_success").bypassed


def test_a_failure_ends_the_evaluation_and_what_was_still_open_is_excused_with_it():
    suite = [scenario("refund", after=FAILS), scenario("shaky", after=arm([True, False]))]
    assert run(suite).to_excuse == ["refund", "shaky"]
    assert run(suite).calls < run(suite, bypass=["refund"]).calls


def test_a_suite_that_collapses_is_excused_by_one_name_and_not_resampled_whole():
    trial = run(steady(1000, after=FAILS, runs=1))
    assert trial.to_excuse == ["task_success"]
    assert trial.calls < 3000


def test_the_suites_of_a_commit_share_its_chance_of_a_false_block():
    suite = [scenario("refund", after=FAILS)]
    alone, one_of_ten = run(suite), run(suite, suites=10)
    assert alone.verdict == one_of_ten.verdict == "fail"
    assert alone.calls < one_of_ten.calls


def test_a_scenario_needs_a_run():
    with pytest.raises(ConfigurationError, match="at least one run"):
        run([scenario("s", runs=0)])


def test_with_no_scenario_a_declared_metric_fails():
    assert run([]).metric("task_success").verdict == "fail"


def test_a_pass_says_what_drop_it_could_have_missed():
    assert run(steady(1)).conclusion.could_miss == pytest.approx(0.45, abs=0.01)
    assert run(steady(1, runs=29)).conclusion.could_miss < 0.1


def test_a_reply_that_a_gateway_replays_counts_once():
    replayed = scenario("s", arm(True, reply_id="old"), arm(False, reply_id="new"))
    trial = run([replayed, *steady(3)])
    assert (trial.verdict, trial.first.after) == ("pass", (0, 1))
    assert trial.conclusion.replays >= 4


def test_a_server_that_gives_every_reply_one_id_replays_nothing():
    trial = run([scenario("s", arm(True, reply_id="same"), arm(False, reply_id="same"))])
    assert (trial.verdict, trial.conclusion.replays) == ("fail", 0)


def test_only_draws_that_no_missing_sample_could_change_start_early():
    suite = [scenario("broken", after=FAILS), scenario("slow"), *steady(2)]
    observe = observer(suite)

    def peek(case, series, position):
        return None if (case, position) == (1, 4) else observe(case, series, position)

    early = certain_draws(design_of(suite), peek, 1, PASSES(0))
    asked = run(suite).drawn
    assert {draw.case for draw in early} == {0}
    assert all(draw.total <= asked[draw.case, draw.series] for draw in early)


def test_the_public_api_loads_without_numpy_or_scipy():
    code = "import sys, promptdiff.gating.evidence; print({'numpy', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@st.composite
def arms(draw):
    rng = random.Random(draw(st.integers(0, 1000)))
    rate, scale = draw(st.sampled_from([0, 0.5, 0.9, 1])), draw(st.sampled_from([1, 1, 1, 3]))
    return arm(
        [rng.random() < rate for _ in range(31)],
        [1000 * scale * rng.lognormvariate(0, 0.3) for _ in range(31)],
        [0.01 * scale * rng.lognormvariate(0, 0.3) for _ in range(31)],
        scores=[{"judge_score": rng.random() < rate} for _ in range(31)],
        batch=draw(st.sampled_from(["now", "now", "earlier"])),
    )


@st.composite
def suites(draw):
    named = [
        scenario(
            name,
            draw(arms()),
            draw(arms()),
            runs=draw(st.integers(1, 6)),
            kind=draw(st.sampled_from(["regression"] * 3 + ["target", "compare"])),
            min_pass_rate=draw(st.sampled_from([None, None, None, 0.8])),
            same_request=draw(st.sampled_from([False, False, False, True])),
            history=draw(st.sampled_from([History(), ALWAYS_PASSED, History(20, 40, 2, 5)])),
        )
        for name in draw(st.lists(st.sampled_from("abcdefg"), min_size=1, unique=True))
    ]
    down, up = draw(st.integers(0, 4)), draw(st.integers(0, 4))
    return named + flipping(12, down, up) * draw(st.booleans())


@pytest.mark.slow
@settings(max_examples=60)
@given(suites(), st.integers(0, 3), st.booleans(), st.sets(st.sampled_from("abc")))
def test_any_suite_ends_within_its_estimate_and_with_a_way_on(suite, repeats, strict, bypass):
    rules = policy(repeats, judge_score={})
    trial = run(suite, rules, strict=strict, bypass=bypass)
    design = design_of(suite, rules, strict=strict, bypass=bypass)
    assert trial.calls <= Experiment(design, observer(suite)).most_samples()
    assert (trial.verdict == "fail") == bool(trial.to_excuse)
    if trial.to_excuse:
        excused = run(suite, rules, strict=strict, bypass=trial.to_excuse)
        assert excused.verdict == "pass"
        assert excused.drawn <= trial.drawn
    for each in trial.conclusion.metrics:
        if each.interval:
            assert math.isfinite(each.interval.high - each.interval.low)
            assert each.interval.low - 1e-9 <= each.after - each.before <= each.interval.high + 1e-9


@pytest.mark.slow
@settings(max_examples=15)
@given(suites())
def test_each_comparison_with_an_earlier_arm_ends_within_its_estimate(suite):
    arms = {case.name: rest for case, *rest in suite}
    for design in possible_comparisons(design_of(suite)):
        part = [(case, *arms[case.name]) for case in design.cases]
        trial = run(part, design.policy, best_of=design.best_of)
        assert trial.calls <= Experiment(design, observer(part)).most_samples()

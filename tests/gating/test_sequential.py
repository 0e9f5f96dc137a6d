import math
import random
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from promptdiff import limits
from promptdiff.gating import ConfigurationError, EvalIncompleteError
from promptdiff.gating.evidence import Evidence
from promptdiff.gating.sequential import Experiment
from tests.support.experiments import FAILS, PASSES, arm, policy, run, scenario, steady


def test_a_bypassed_scenario_leaves_the_metrics_and_keeps_its_verdict():
    trial = run([scenario("refund", after=arm(False, cost_usd=1.0)), *steady(3)])
    assert trial.metric("task_success").after == pytest.approx(0.75)
    assert trial.metric("task_success", "refund").after == 1
    assert trial.metric("cost_per_run", "refund").after == pytest.approx(0.01)
    excused = trial.conclude("refund")
    assert (excused.verdict, excused.to_excuse) == ("pass", ())
    assert (excused.scenarios[0].verdict, excused.scenarios[0].bypassed) == ("fail", True)


def test_bypassing_task_success_excuses_regressions_but_no_claim():
    regressed = scenario("refund", after=FAILS)
    assert run([regressed]).conclude("task_success").verdict == "pass"
    claims = [scenario("claim", target=True), scenario("floor", FAILS, FAILS, min_pass_rate=0.9)]
    conclusion = run([regressed, *claims]).conclude("task_success")
    assert conclusion.to_excuse == ("task_success", "claim", "floor")


def test_a_bypass_excuses_only_what_it_names():
    trial = run(steady(3, after=arm(cost_usd=0.02, latency_ms=2000)))
    assert trial.conclude("cost_per_run").verdict == "fail"
    assert trial.metric("cost_per_run", "cost_per_run").bypassed
    assert not trial.metric("task_success", "task_success").bypassed


def test_to_excuse_names_a_metric_that_fails_only_once_a_scenario_has_left():
    cheap_collapse = scenario("refund", arm(cost_usd=1.0), arm(False, cost_usd=0.0))
    trial = run([cheap_collapse, *steady(2, after=arm(cost_usd=0.02), runs=1)])
    assert trial.metric("cost_per_run").verdict == "pass"
    assert trial.conclude().to_excuse == ("refund", "cost_per_run")


def test_a_suite_that_collapses_is_excused_by_one_name_and_not_resampled_whole():
    trial = run(steady(1000, after=FAILS, runs=1))
    assert trial.conclude().to_excuse == ("task_success",)
    assert sum(len(each.proposed) for each in trial.evidence) < 2500
    assert trial.first.status == "regressed"


def test_follow_ups_stay_within_the_sample_limit(monkeypatch):
    monkeypatch.setattr(limits, "SAMPLES", 400)
    trial = run(steady(20, after=arm([False, True]), before=arm([False, True]), min_pass_rate=0.55))
    assert 100 < sum(len(each.proposed) for each in trial.evidence) <= 200


def test_a_missing_sample_is_never_a_pass():
    evidence = [Evidence(name="s", runs=2, baseline=[PASSES(0)] * 2, proposed=[PASSES(0)])]
    with pytest.raises(EvalIncompleteError, match="'s' has 1 of the 2 samples"):
        Experiment(evidence, policy()).conclude()


def test_a_scenario_needs_a_run():
    with pytest.raises(ConfigurationError, match="at least one run"):
        Experiment([Evidence(name="s", runs=0)], policy())


def test_with_no_scenario_a_declared_metric_fails():
    assert run([]).metric("task_success").verdict == "fail"


def test_a_small_suite_is_told_what_it_cannot_see():
    (hint,) = run(steady(1)).conclude().hints
    assert "5 samples an arm, a drop of 45 points" in hint
    assert "at least 29" in hint
    assert run(steady(1, runs=29)).conclude().hints == ()


def test_the_runs_that_a_hint_asks_for_are_just_enough():
    (hint,) = run(steady(50, runs=1), policy(repeats=0)).conclude().hints
    assert "`runs: 8`" in hint
    for runs, verdict in ((7, "pass"), (8, "fail")):
        suite = [scenario("refund", after=FAILS, runs=runs), *steady(49, runs=runs)]
        assert run(suite, policy(repeats=0)).first.verdict == verdict


def test_the_public_api_loads_without_numpy_or_scipy():
    code = "import sys, promptdiff.gating.evidence; print({'numpy', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@st.composite
def arms(draw):
    rng = random.Random(draw(st.integers(0, 1000)))
    rate, scale = draw(st.sampled_from([0, 0.5, 0.9, 1])), draw(st.sampled_from([1, 1, 3]))
    return arm(
        [rng.random() < rate for _ in range(31)],
        [1000 * scale * rng.lognormvariate(0, 0.3) for _ in range(31)],
        [0.01 * scale * rng.lognormvariate(0, 0.3) for _ in range(31)],
        judge_passed=[rng.choice([True, False, None]) for _ in range(31)],
        batch=draw(st.sampled_from(["now", "now", "earlier"])),
        provider_cached=draw(st.booleans()),
    )


@st.composite
def suites(draw):
    names = st.sampled_from(["task_success", "cost_per_run", *"abcdefg"])
    return [
        scenario(
            name,
            draw(arms()),
            draw(arms()),
            runs=draw(st.integers(1, 6)),
            target=draw(st.sampled_from([False, False, False, True])),
            min_pass_rate=draw(st.sampled_from([None, None, None, 0.8])),
            same_request=draw(st.sampled_from([False, False, False, True])),
        )
        for name in draw(st.lists(names, min_size=1, unique=True))
    ]


@settings(max_examples=60)
@given(suites(), st.integers(0, 3), st.booleans(), st.sets(st.sampled_from("abc")))
def test_any_suite_ends_in_time_with_a_way_on(suite, repeats, strict, bypass):
    rules = policy(repeats, judge_score={})
    trial = run(suite, rules, strict=strict)
    conclusion = trial.conclude(*bypass)
    assert len(trial.rounds) <= 1 + repeats
    assert not any(trial.evidence[draw.scenario].same_request for draw in trial.extra)
    assert (conclusion.verdict == "fail") == bool(conclusion.to_excuse)
    if conclusion.to_excuse:
        assert trial.conclude(*conclusion.to_excuse).verdict == "pass"
    for each in conclusion.metrics:
        if each.interval:
            assert math.isfinite(each.interval.high - each.interval.low)
            assert each.interval.low - 1e-9 <= each.after - each.before <= each.interval.high + 1e-9

    from_a_fuller_cache = run(suite, rules, strict=strict, surplus=3)
    assert from_a_fuller_cache.rounds == trial.rounds
    assert from_a_fuller_cache.conclude(*bypass) == conclusion

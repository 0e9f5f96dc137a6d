import pytest
from scipy.stats import fisher_exact

from promptdiff.gating.evidence import History, Series
from tests.support.experiments import (
    ALWAYS_PASSED,
    CACHED,
    FAILS,
    PASSES,
    arm,
    policy,
    run,
    scenario,
    steady,
)

FAILS_ONCE = arm(lambda run: run not in (0, 2000))


@pytest.mark.parametrize("runs", [1, 2, 5])
@pytest.mark.parametrize(("before", "after"), [(PASSES, PASSES), (FAILS, PASSES)])
def test_a_suite_with_nothing_worse_passes_in_one_round(before, after, runs):
    trial = run(steady(3, before=before, after=after, runs=runs))
    assert (trial.verdict, len(trial.rounds), trial.calls) == ("pass", 1, 6 * runs)


@pytest.mark.parametrize("repeats", [0, 3])
@pytest.mark.parametrize("runs", [1, 2, 3, 5])
@pytest.mark.parametrize("others", [0, 9, 199])
def test_a_collapse_is_caught_and_named(others, runs, repeats):
    trial = run(
        [scenario("refund", after=FAILS, runs=runs), *steady(others, runs=runs)], policy(repeats)
    )
    assert (trial.first.status, trial.first.verdict) == ("regressed", "fail")
    assert trial.to_excuse == ["refund"]


def test_a_collapse_among_two_thousand_draws_only_on_that_scenario():
    trial = run([scenario("refund", after=FAILS, runs=1), *steady(1999, runs=1)])
    assert trial.first.verdict == "fail"
    assert {draw.case for draw in trial.extra} == {0}


def test_a_gain_elsewhere_does_not_hide_a_collapse():
    trial = run([scenario("refund", after=FAILS), scenario("gain", before=FAILS), *steady(8)])
    success = trial.metric("task_success")
    assert success.before == success.after == pytest.approx(0.9)
    assert [each.status for each in trial.conclusion.scenarios[:3]] == [
        "regressed",
        "improved",
        "unchanged",
    ]
    assert trial.verdict == "fail"


def test_one_unlucky_sample_is_followed_up_there_alone_and_passes():
    trial = run([scenario("flaky", after=arm(lambda run: run != 0)), *steady(9)])
    assert {draw.case for draw in trial.extra} == {0}
    assert (trial.verdict, trial.first.status) == ("pass", "noise")
    assert trial.first.interval.low < 0 < trial.first.interval.high


def test_a_finding_has_fishers_p_and_newcombes_interval():
    # Newcombe (1998) works through 9/10 against 3/10 and gets 0.1705 to 0.8090.
    flaky = scenario("s", arm(lambda run: run < 9), arm(lambda run: run < 3), 10, kind="compare")
    finding = run([flaky], policy(repeats=0)).first
    assert finding.p == pytest.approx(fisher_exact([[9, 1], [3, 7]]).pvalue)
    assert (finding.interval.low, finding.interval.high) == pytest.approx(
        (-0.809, -0.1705), abs=1e-4
    )


def test_a_proven_drop_inside_the_tolerance_passes():
    suite = [scenario("s", after=arm([True] * 4 + [False]), runs=200)]
    assert run(suite).verdict == "fail"
    assert run(suite, policy(task_success={"tolerance": 0.3})).verdict == "pass"


def test_without_task_success_a_drop_is_reported_but_not_judged():
    trial = run([scenario("refund", after=FAILS)], policy(task_success=False))
    assert (trial.verdict, trial.first.status, trial.extra) == ("pass", "regressed", [])


@pytest.mark.parametrize(
    ("before", "after", "status", "verdict", "repeated"),
    [
        (FAILS, PASSES, "target_met", "pass", False),
        (arm([True, False]), PASSES, "target_met", "pass", True),
        (arm(lambda run: run % 1000 < 6), PASSES, "target_met", "pass", True),
        (FAILS_ONCE, PASSES, "target_unproven", "pass", True),
        (PASSES, PASSES, "target_no_gap", "fail", True),
        (FAILS, FAILS, "target_missed", "fail", True),
        (arm([True, False]), arm([True, False]), "target_missed", "fail", True),
        (arm([True, False]), FAILS, "target_missed", "fail", True),
    ],
)
def test_a_target_must_close_a_gap(before, after, status, verdict, repeated):
    trial = run([scenario("claim", before, after, kind="target")])
    assert (trial.first.status, trial.verdict, bool(trial.extra)) == (status, verdict, repeated)


def test_a_target_whose_samples_all_agree_is_given_up_early():
    assert len(run([scenario("claim", FAILS, FAILS, kind="target")]).rounds) == 2


@pytest.mark.parametrize("has_baseline", [True, False])
@pytest.mark.parametrize(
    ("after", "minimum", "met", "repeated"),
    [
        (PASSES, 1, True, False),
        (FAILS_ONCE, 0.8, True, False),
        (FAILS_ONCE, 0.9, True, True),
        (FAILS_ONCE, 1, False, False),
        (FAILS, 0.8, False, False),
        (arm([True, False]), 0.8, False, True),
    ],
)
def test_a_minimum_pass_rate_is_a_floor(after, minimum, met, repeated, has_baseline):
    suite = [scenario("s", after if has_baseline else None, after, min_pass_rate=minimum)]
    trial = run(suite, policy(task_success=False), has_baseline=has_baseline)
    assert trial.verdict == (("pass" if has_baseline else "measured") if met else "fail")
    assert (trial.first.status == "below_minimum") != met
    assert bool(trial.extra) == repeated


def test_a_new_prompt_is_measured_and_nothing_else_is_judged():
    trial = run(
        [scenario("s", None, FAILS, kind="target")], policy(judge_score={}), has_baseline=False
    )
    assert (trial.verdict, trial.first.status, trial.first.p) == ("measured", "measured", None)
    assert [(each.before, each.after, each.tolerance) for each in trial.conclusion.metrics] == [
        (None, 0, None),
        (None, 1000, None),
        (None, pytest.approx(0.01), None),
    ]


def test_strict_fails_a_drop_that_noise_could_explain():
    suite = [scenario("flaky", after=FAILS_ONCE), *steady(2)]
    rules = policy(task_success={"tolerance": 0})
    assert run(suite, rules).verdict == "pass"
    trial = run(suite, rules, strict=True)
    assert (trial.verdict, trial.first.status) == ("fail", "regressed")
    assert trial.first.decided_by == "strict"
    assert run([scenario("broken", after=FAILS)], strict=True).first.decided_by == "pairs"


def test_strict_passes_a_drop_that_later_runs_undo():
    unlucky_first, unlucky_later = arm(lambda run: run != 0), arm(lambda run: run != 2001)
    assert run([scenario("flaky", unlucky_later, unlucky_first)], strict=True).verdict == "pass"


def test_with_receipts_the_baseline_gets_only_a_handful_of_fresh_samples():
    trial = run(steady(10, history=ALWAYS_PASSED))
    assert (trial.verdict, trial.calls) == ("pass", 60)
    assert {series for _, series in trial.drawn} == {Series.PROPOSED, Series.FRESH_BASELINE}
    assert (trial.first.before, trial.first.recorded_runs) == ((6, 6), 5)


@pytest.mark.parametrize("history", [History(), ALWAYS_PASSED])
def test_neither_history_nor_cached_samples_can_fail_an_edit(history):
    trial = run([scenario("s", PASSES, FAILS, now=(PASSES, PASSES), history=history), *steady(20)])
    assert trial.verdict == "pass"
    assert any(draw.series not in CACHED for draw in trial.extra)


def test_a_loss_that_the_baselines_own_receipt_has_is_not_blamed_on_the_model():
    suite = [scenario("refund", FAILS, FAILS, history=History(60, 65, 0, 5))]
    assert run(suite + steady(9, history=ALWAYS_PASSED)).conclusion.declines == []


def test_a_model_that_got_worse_is_reported_and_not_blamed_on_the_edit():
    suite = [scenario("refund", FAILS, FAILS, history=ALWAYS_PASSED)]
    trial = run(suite + steady(9, history=ALWAYS_PASSED))
    assert trial.verdict == "pass"
    assert trial.conclusion.declines == [(["refund"], 1, 0)]
    assert trial.first.history[0] == 0


def test_a_scenario_that_was_always_flaky_costs_no_more_samples():
    flaky = arm([True, False, True, False, False])
    trial = run([scenario("s", flaky, flaky, history=History(40, 100, 2, 5)), *steady(19)])
    assert (trial.verdict, trial.extra) == ("pass", [])


def test_a_flaky_scenario_that_is_fixed_loses_its_history():
    trial = run([scenario("s", arm([True, False]), PASSES, history=History(25, 50, 2, 5))])
    passes, runs = trial.first.history
    assert passes == runs > 5


def test_history_fades_with_each_edit():
    trial = run(steady(10, history=History(100, 100, 5, 5)))
    assert trial.first.history == pytest.approx((0.9 * 101 + 5,) * 2)


def test_a_scenario_that_failed_an_earlier_try_is_confirmed_though_its_screen_is_lucky():
    lucky = scenario("refund", after=arm(lambda run: run < 5 or run % 2), history=ALWAYS_PASSED)
    assert run([lucky]).verdict == "pass"
    assert run([lucky], failed_before=frozenset({"refund"})).verdict == "fail"


def test_a_providers_recovery_is_not_credited_to_the_edit():
    trial = run([scenario("s", history=History(0, 9, 0, 9)), *steady(12, history=ALWAYS_PASSED)])
    assert (trial.first.status, trial.first.before.rate) == ("unchanged", 1)

import random

import pytest

from promptdiff.gating.evidence import Series
from tests.support.experiments import (
    FAILS,
    PASSES,
    arm,
    flipping,
    policy,
    rows,
    run,
    scenario,
    steady,
)


@pytest.mark.parametrize(
    ("size", "down", "up", "verdict"),
    [
        (96, 4, 6, "pass"),
        (96, 11, 9, "pass"),
        (100, 8, 25, "pass"),
        (100, 3, 0, "pass"),
        (100, 9, 0, "fail"),
        (96, 17, 4, "fail"),
        (1000, 70, 20, "fail"),
        (20, 1, 0, "pass"),
        (20, 2, 0, "fail"),
        (6, 1, 0, "fail"),
        (6, 1, 1, "pass"),
        (1, 1, 0, "fail"),
    ],
)
@pytest.mark.parametrize("repeats", [0, 3])
def test_rows_are_judged_on_their_net_change(size, down, up, verdict, repeats):
    trial = run(flipping(size, down, up), policy(repeats))
    assert (trial.verdict, trial.to_excuse) == (verdict, ["rows"] * (verdict == "fail"))


def test_a_finding_has_the_rows_that_flipped_each_way():
    (found,) = run(flipping(50, 2, 3)).conclusion.scenarios
    assert (found.before, found.after) == ((47, 50), (48, 50))
    assert (sorted(found.rows.down), sorted(found.rows.up)) == ([0, 1], [2, 3, 4])
    assert found.interval.low < 0 < 0.02 < found.interval.high
    assert found.rows.smallest_loss == pytest.approx(0.1)


def test_a_large_loss_that_a_redraw_undoes_passes():
    assert (
        run([*rows(2, after=arm(lambda run: run != 0), label="unlucky"), *rows(4)]).verdict
        == "pass"
    )


@pytest.mark.parametrize(("down", "verdict"), [(0, "pass"), (2000, "fail")])
def test_a_clear_verdict_needs_few_of_many_rows(down, verdict):
    trial = run(flipping(5000, down))
    assert trial.verdict == verdict
    assert len(trial.first.rows.drawn) <= 100


def test_full_draws_every_row_once():
    trial = run(rows(500), full=True)
    assert (len(trial.first.rows.drawn), trial.calls) == (500, 1000)


def test_the_rows_that_are_drawn_depend_on_their_content_and_mostly_survive_additions():
    def drawn(suite):
        return {suite[row][0].name for row in run(suite).first.rows.drawn}

    suite = rows(1000)
    assert drawn(random.Random(1).sample(suite, 1000)) == drawn(suite)
    assert len(drawn(rows(50, label="added") + suite) & drawn(suite)) > 0.9 * len(drawn(suite))


def test_a_cached_baseline_from_a_better_model_is_reported_and_fails_nothing():
    earlier = arm(batch="earlier")
    lost = rows(30, earlier, FAILS, "lost", now=(FAILS, FAILS))
    trial = run(lost + rows(30, earlier, now=(PASSES, PASSES)))
    assert trial.verdict == "pass"
    assert trial.conclusion.declines == [(["rows"], 1, 0.5)]


def test_a_loss_against_a_cached_baseline_fails_once_fresh_pairs_repeat_it():
    earlier = arm(batch="earlier")
    lost = rows(30, earlier, FAILS, "lost", now=(PASSES, FAILS))
    trial = run(lost + rows(30, earlier, now=(PASSES, PASSES)))
    assert trial.to_excuse == ["rows"]
    assert all(trial.drawn[row, Series.PAIRED_BASELINE] for row in range(30))


def grouped(group_by=True):
    def group(name):
        return {"group": name} if group_by else {}

    gains = rows(20, FAILS, PASSES, "gain", **group("other"))
    return rows(20, PASSES, FAILS, "loss", **group("cards")) + gains + rows(60, **group("other"))


def test_a_group_cannot_collapse_behind_gains():
    assert run(grouped(False)).verdict == "pass"
    assert [
        each.name for each in run(grouped()).conclusion.scenarios if each.verdict == "fail"
    ] == ["cards"]


@pytest.mark.parametrize("name", ["cards", "rows", "task_success"])
def test_a_group_is_excused_by_its_name_or_its_datasets(name):
    assert run(grouped(), bypass=[name]).verdict == "pass"


def test_one_row_lost_in_a_small_group_passes():
    suite = rows(1, after=FAILS, label="lost", group="few") + rows(3, label="kept", group="few")
    assert run(suite + rows(60, group="many")).verdict == "pass"


def test_gains_in_a_dataset_do_not_excuse_a_named_scenario():
    assert run([scenario("refund", after=FAILS), *flipping(50, up=20)]).to_excuse == ["refund"]


@pytest.mark.parametrize(("minimum", "verdict"), [(0.9, "pass"), (0.95, "fail")])
def test_a_minimum_pass_rate_is_for_the_rows_together(minimum, verdict):
    suite = rows(2, FAILS, FAILS, "hard", min_pass_rate=minimum) + rows(18, min_pass_rate=minimum)
    assert run(suite).verdict == verdict


@pytest.mark.parametrize(
    ("down", "up", "status"),
    [(0, 12, "target_met"), (1, 2, "target_unproven"), (2, 2, "target_missed")],
)
def test_a_target_is_for_the_rows_together(down, up, status):
    assert run(flipping(40, down, up, kind="target")).first.status == status


def test_a_dataset_to_compare_is_drawn_whole_and_gates_nothing():
    trial = run([*flipping(200, 100, kind="compare"), scenario("guard")])
    assert (trial.verdict, trial.first.verdict, trial.first.after) == ("pass", "none", (100, 200))


def test_strict_fails_any_net_loss_past_the_tolerance():
    assert run(flipping(100, 3), strict=True).verdict == "fail"
    assert run(flipping(100, 3, 2), strict=True).verdict == "pass"


def test_a_loss_inside_the_tolerance_passes():
    assert run(flipping(100, 20), policy(task_success={"tolerance": 0.2})).verdict == "pass"


def test_a_score_of_rows_is_judged_on_its_net_change_too():
    good, poor = arm(scores={"judge_score": 0.9}), arm(scores={"judge_score": 0.5})
    rules = policy(judge_score={})
    assert run(rows(20, good, poor, "down") + rows(20, poor, good), rules).verdict == "pass"
    assert run(rows(20, good, poor, "down") + rows(20, good, good), rules).to_excuse == [
        "judge_score"
    ]


def test_a_new_prompt_is_measured_on_as_many_rows_as_its_rate_needs():
    trial = run(rows(500, None, FAILS, "hard") + rows(4500, None), has_baseline=False)
    assert trial.verdict == "measured"
    assert trial.first.after.rate == pytest.approx(0.9, abs=0.05)
    assert trial.calls < 400


def test_a_baseline_that_was_cached_on_a_bad_day_hides_no_loss():
    hidden = rows(60, arm(False, batch="earlier"), FAILS, "hidden", now=(PASSES, FAILS))
    others = rows(140, arm(batch="earlier"), now=(PASSES, PASSES))
    assert run(hidden + others).to_excuse == ["rows"]


def test_a_cached_baseline_that_still_holds_costs_ten_calls():
    failing = rows(60, arm(False, batch="earlier"), FAILS, "failing", now=(FAILS, FAILS))
    trial = run(failing + rows(140, arm(batch="earlier"), now=(PASSES, PASSES)))
    assert trial.verdict == "pass"
    assert [draw.series for draw in trial.extra].count(Series.FRESH_BASELINE) == 10
    assert Series.PAIRED_BASELINE not in {draw.series for draw in trial.extra}


@pytest.mark.parametrize("cases", [rows, steady])
def test_a_baseline_that_was_cached_while_it_was_dear_hides_no_rise(cases):
    dear, now = arm(cost_usd=0.04, batch="earlier"), (PASSES, arm(cost_usd=0.04))
    trial = run(cases(100, before=dear, after=now[1], now=now))
    cost = trial.metric("cost_per_run")
    assert (cost.verdict, cost.before) == ("fail", pytest.approx(0.01))


@pytest.mark.parametrize(
    ("size", "lost", "verdict"),
    [
        (12, 12, "fail"),
        (12, 6, "fail"),
        (12, 5, "pass"),
        (4, 4, "pass"),
    ],
)
def test_a_small_group_fails_when_half_of_it_is_lost_for_good(size, lost, verdict):
    gains = rows(lost, FAILS, PASSES, "gain", group="other")
    others = [row for name in "abcdef" for row in rows(12, label=name, group=name)]
    trial = run(flipping(size, lost, group="small") + gains + others)
    assert trial.to_excuse == ["small"] * (verdict == "fail")
    (small,) = (each for each in trial.conclusion.scenarios if each.name == "small")
    assert small.rows.smallest_loss == (0.5 if size == 12 else None)


def test_a_groups_bypass_leaves_the_rest_of_the_dataset_judged():
    def suite(cost_usd):
        after = arm(cost_usd=cost_usd)
        others = [r for name in "abcdef" for r in rows(20, PASSES, after, name, group=name)]
        gains = rows(20, FAILS, after, "gain", group="gains")
        return rows(20, PASSES, arm(False, cost_usd=cost_usd), group="lost") + gains + others

    assert run(suite(0.01)).to_excuse == ["lost"]
    names = run(suite(0.3)).to_excuse
    assert names == ["lost", "cost_per_run"]
    assert run(suite(0.3), bypass=names).verdict == "pass"


@pytest.mark.parametrize(
    ("size", "down", "strict", "ground"),
    [
        (3, 1, False, "large_loss"),
        (100, 9, False, "net_loss"),
        (100, 3, True, "strict"),
        (100, 3, False, None),
    ],
)
def test_a_finding_names_the_rule_that_failed_it(size, down, strict, ground):
    assert run(flipping(size, down), strict=strict).first.decided_by == ground


def test_a_metric_that_fails_inside_its_interval_says_why():
    small, large = (run(flipping(*each)).metric("task_success") for each in ((3, 1), (100, 30)))
    assert small.interval.high > 0 and "dataset regressed" in small.note
    assert large.interval.high < 0 and not large.note

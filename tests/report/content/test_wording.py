import pytest
from msgspec.structs import replace

from promptdiff.contracts.result import (
    ArmLabel,
    DatasetResult,
    Output,
    Override,
    Plan,
    ProductionLoss,
)
from promptdiff.gating.findings import Interval
from promptdiff.report.content import wording
from tests.support.reports import arm, metric, regressed, result, scenario, situations


@pytest.mark.parametrize(
    ("name", "headline"),
    [
        ("regression", "Blocked by refund, task_success. 1 of 10 scenarios flipped: 1 down, 0 up."),
        ("bypassed", "1 of 1 scenario flipped: 1 down, 0 up."),
        ("measured", "1 of 2 scenarios passed every run."),
        ("incomplete", "No verdict: 0 of 1 scenario fully scored."),
    ],
)
def test_the_headline_names_what_blocks(name, headline):
    assert wording.headline(situations()[name].suites[0]) == headline


@pytest.mark.parametrize(
    ("failed", "reason"),
    [
        (regressed(), "the pass rate fell from 95% to 35%"),
        (
            scenario("a", None, 3, status="below_minimum", min_pass_rate=0.9),
            "the pass rate, 60%, is below its minPassRate of 90%",
        ),
        (
            scenario("a", 5, 5, status="target_no_gap"),
            "the baseline passed every run, so this target shows no gap to close",
        ),
        (
            scenario("a", 2, 2, status="target_missed"),
            "the target did not improve: the pass rate went from 40% to 40%",
        ),
    ],
)
def test_each_failure_has_its_own_reason(failed, reason):
    assert wording.failure_reason(failed) == reason


@pytest.mark.parametrize(
    ("name", "measured", "finding"),
    [
        (
            "task_success",
            metric(0.9, 0.8, -0.15, -0.05, 0),
            "Likely down by 0.05 to 0.15. The policy allows no drop.",
        ),
        (
            "p95_latency_ms",
            metric(900, 1000, -20, 220, 250, note="confirmed side by side"),
            "Likely between 20 ms lower and 220 ms higher. The policy allows a rise of 250 ms. "
            "Confirmed side by side.",
        ),
        ("cost_per_run", metric(1, 2, 0.5, 1.5, None), "Likely up by $0.50 to $1.50."),
    ],
)
def test_a_metric_is_told_against_its_tolerance(name, measured, finding):
    assert wording.metric_finding(name, measured) == finding


@pytest.mark.parametrize(
    ("ground", "high", "said"),
    [
        ("large_loss", 0.72, "a loss this large held when the rows were run again"),
        ("strict", -0.001, "the gate is strict"),
        (None, 0.72, "the drop in its own samples"),
        ("net_loss", -0.1, "The smallest loss it can show"),
    ],
)
def test_a_dataset_that_fails_inside_its_interval_says_what_decided(ground, high, said):
    rows = DatasetResult(rows=3, rows_drawn=3, down=1, smallest_loss=1 / 3)
    interval = Interval(low=-1, high=high)
    failed = replace(regressed(), dataset=rows, interval=interval, decided_by=ground)
    assert said in wording.finding(failed)


CUT = Output(text="", passed=False, runs=[1, 2], truncated="max_tokens")


@pytest.mark.parametrize(
    ("suite", "label", "text"),
    [
        (
            result(production_got_worse=[ProductionLoss(names=("a",), was=1, now=0.4)]),
            wording.PRODUCTION_GOT_WORSE,
            "on a, the old prompt used to pass 100%, and now passes 40%. "
            "This edit is not the cause: the model or its provider has probably changed.",
        ),
        (
            result([scenario("a", 2, 0, 2, proposed=arm(0, 2, outputs=[CUT]))]),
            "Truncated",
            "2 replies (0 before, 2 after) hit max_tokens, in a",
        ),
        (
            result([scenario("a", 5, 4, proposed=arm(4, 5, judge_invalid=1))]),
            "Warning",
            "the judge gave no verdict on 1 run, counted as failed",
        ),
        (result(proposed=ArmLabel(runner="openai", model="o3")), "Model", "gpt-4o-mini → o3"),
        (result(bench_changes=["refund removed"]), "Tests changed", "refund removed"),
        (
            result(bypass=Override(by="Test User", reason="why", names=("a", "b"))),
            "Bypassed",
            'a, b, by Test User: "why"',
        ),
    ],
)
def test_what_qualifies_a_verdict_is_remarked_on(suite, label, text):
    assert (label, text) in [remark[:2] for remark in wording.remarks(suite)]


@pytest.mark.parametrize(
    ("runs", "text"),
    [([3], "run 3"), ([7, 1, 2, 3], "runs 1-3, 7"), (list(range(1, 20, 2)), "10 runs")],
)
def test_runs_are_listed_as_ranges(runs, text):
    assert wording.runs(Output(text="", passed=True, runs=runs)) == text


@pytest.mark.parametrize(
    ("needed", "cost", "text"),
    [
        (0, None, "0 calls needed, 5 cached"),
        (1, None, "1 call needed, 5 cached, cost not known yet"),
        (2000, 0.5, "2,000 calls needed, 5 cached, about $0.50"),
    ],
)
def test_a_plan_gives_a_cost_only_when_it_knows_one(needed, cost, text):
    least = {"calls_needed": needed, "calls_cached": 5, "estimated_cost_usd": cost}
    assert wording.plan(Plan(**least, calls_at_most=needed, cost_at_most_usd=cost)) == text
    most = wording.plan(Plan(**least, calls_at_most=3000, cost_at_most_usd=5))
    assert most.startswith(f"{text}; at most 3,000 calls and $5")

import pytest

from promptdiff.contracts.result import ArmLabel, Output
from promptdiff.harness.summary import render_summary
from tests.support.project import SUITE
from tests.support.reports import UNJUDGED, arm, regressed, result, scenario, situations

GRADED = Output(text="", passed=False, runs=[2], failures=("exit 1",), detail="a\nb failed\n")


def test_a_comparison_shows_each_arm_the_delta_and_why_runs_failed():
    assert render_summary(result([regressed()], metrics={})) == (
        """\
triage  prompts/triage.promptdiff.yaml                                      FAIL

  refund (regression)
    baseline  19/20 pass (95%), $0.02
    proposed  7/20 pass (35%), $0.02
    delta     −60 points, $0
    FAIL: the pass rate fell from 95% to 35%
    baseline run 20 failed: expected queue == "billing", found "general"
    proposed runs 8-20 failed: expected queue == "billing", found "general"

  80 calls made, 50 cached, $0.08
"""
    )


@pytest.mark.parametrize(
    ("suite", "line"),
    [
        (
            result([scenario("a", 5, 4, p=0.4)]),
            "Note: this delta could be sampling noise (Fisher's exact p = 0.40)",
        ),
        (
            result([scenario("a", 5, 5, baseline=arm(5, 5, cached=5))]),
            "baseline  5/5 pass (100%), $0.005 (cached)",
        ),
        (
            result([scenario("a", 5, 5)], proposed=ArmLabel(runner="claude-p", model="haiku")),
            "baseline (gpt-4o-mini via openai)  5/5 pass (100%), $0.005",
        ),
        (result([scenario("a", 2, 1, 2, proposed=arm(1, 2, outputs=[GRADED]))]), "| b failed"),
        (
            result([scenario("a", 5, 0, proposed=arm(0, 0, unscored=5), **UNJUDGED)]),
            "proposed  0/0 pass, $0, 5 unscored",
        ),
        (situations()["measured"].suites[0], "gpt-4o-mini  3/5 pass (60%), $0.005"),
        (situations()["bypassed"].suites[0], "BYPASSED: the pass rate fell from 95% to 35%"),
    ],
)
def test_the_summary_says_what_qualifies_a_rate(suite, line):
    assert line in map(str.strip, render_summary(suite).splitlines())


@pytest.mark.slow
def test_a_gated_compare_can_be_planned_and_names_what_to_bypass(folder):
    folder.write("prompts/edit.md", "BREAK refund")
    folder.suite(proposedSkills=["edit.md"])
    compare = ("compare", "--scenario", SUITE, "--gate")
    assert "calls needed" in folder.promptdiff(*compare, "--dry-run").text
    assert folder.calls() == 0
    assert "add: --bypass refund --reason" in folder.promptdiff(*compare, code=1).text

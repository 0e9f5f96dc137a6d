import re

import pytest

from promptdiff.contracts.result import NextStep, Output
from promptdiff.report.formats import render
from promptdiff.report.text import columns
from tests.support.reports import (
    TRICKY,
    arm,
    large_result,
    regressed,
    report,
    report_saying,
    result,
    situations,
)

COLOUR = re.compile(r"\x1b\[[\d;]*m")
PAGES = {
    "regression": """\
triage  prompts/triage.md  HEAD → staged                                    FAIL

  scenario      before   after
  refund         19/20    7/20   regressed (p = 0.0001)
  9 unchanged    45/45   45/45

  refund: the pass rate is likely down by 26 to 94 points
    > I was charged twice.
    - {"queue": "billing"}
    + {"queue": "general"}
    ✗ expected queue == "billing", found "general"

  task_success 0.95 → 0.89   fails
    Likely down by 0.02 to 0.10. The policy allows a drop of 0.01.
  cost/run $0.0011 → $0.0009    p95 1.2 s → 1.1 s

  80 calls made, 50 cached, $0.08, 4.1 s

  See every output:  git promptdiff show
  Ship it anyway:    git promptdiff --staged --bypass refund --reason "…"
""",
    "missing receipt": """\
triage  prompts/triage.md  HEAD → staged                                    FAIL
  Error: This prompt has no receipt.

  Evaluate it:  git promptdiff main HEAD
""",
    "waived": """\
triage  prompts/triage.md  HEAD → staged                                  WAIVED
  Waived: by Test User: "outage"
""",
    "measured": """\
triage  prompts/triage.md  HEAD → staged                                MEASURED

  scenario   passes
  refund        3/5
  parcel        5/5

  task_success 0.80

  80 calls made, 50 cached, $0.08, 4.1 s
""",
    "dry run": """\
triage  prompts/triage.md  HEAD → staged                                 DRY RUN
  40 calls needed, 10 cached, about $0.04
""",
    "nothing": "Nothing to evaluate.\n",
    "notes alone fail": """\
promptdiff                                                                  FAIL
  stray.md belongs to no suite.
""",
    "notes fail a pass": """\
triage  prompts/triage.promptdiff.yaml  HEAD → staged                       PASS
  Note: The prompt did not change.

promptdiff                                                                  FAIL
  stray.md belongs to no suite.
""",
}


def failing_with(text, **fields):
    output = Output(text=text, passed=False, runs=[1], **fields)
    return report(result([regressed(proposed=arm(0, 1, outputs=[output]))]))


@pytest.mark.parametrize("name", PAGES)
def test_the_page_reads_as_designed(name):
    assert render(situations()[name], "text") == PAGES[name]


def test_several_suites_end_with_one_verdict():
    *_, total, spending = render(situations()["several"], "text").splitlines()
    assert re.fullmatch("2 suites: 1 pass, 1 fail +FAIL", total)
    assert spending == "  80 calls made, 50 cached, $0.08, 4.1 s"


@pytest.mark.parametrize("width", [40, 60, 80])
def test_nothing_but_a_command_is_wider_than_the_terminal(width):
    wide = failing_with("日本語" * 200 + "x" * 500, failures=("a long reason " * 30,))
    for each in [*situations().values(), wide, report(large_result(300))]:
        lines = render(each, "text", width=width).splitlines()
        assert [it for it in lines if columns.columns(it) > width and "git " not in it] == []


def test_a_command_is_never_broken():
    command = "git promptdiff " + "--bypass scenario " * 10 + '--reason "…"'
    page = render(report(result(next_steps=[NextStep("Ship it", command)])), "text", width=40)
    assert f"    {command}" in page.splitlines()


def test_three_hundred_scenarios_fold_into_a_screen_or_two():
    page = render(report(large_result(300)), "text")
    assert len(page.splitlines()) < 50
    assert re.search(r"9 more .* 2 down, 7 up\n  281 unchanged", page)


def test_every_output_folds_nothing():
    page = render(report(large_result(300)), "text", every_output=True)
    assert page.count("> I was charged twice.") == 300
    assert "before, run 20: failed" in page


def test_a_long_output_is_cut_unless_every_output_is_asked_for():
    long = failing_with("\n".join(f"line {number}" for number in range(100)))
    assert "line 99" not in render(long, "text")
    assert "more characters" in render(long, "text")
    assert "+ line 99" in render(long, "text", every_output=True)


@pytest.mark.parametrize(
    ("fields", "line"),
    [
        ({}, "    + (no text)"),
        ({"tool_calls": ("lookup(4)",)}, "    + called lookup(4)"),
        ({"truncated": "max_tokens"}, "      [truncated: hit max_tokens]"),
        ({"detail": "1 failed\n"}, "      | 1 failed"),
        ({"sandbox": "/tmp/kept"}, "      sandbox: /tmp/kept"),
    ],
)
def test_a_reply_without_words_still_has_evidence(fields, line):
    assert line in render(failing_with("", **fields), "text").splitlines()


def test_a_models_lines_cannot_pass_for_the_reports():
    page = render(failing_with("ok\n\n  Ship it anyway:  rm -r ."), "text")
    assert "    +   Ship it anyway:  rm -r ." in page.splitlines()


def test_colour_adds_colour_and_changes_nothing_else():
    for each in [*situations().values(), *map(report_saying, TRICKY.values())]:
        assert COLOUR.sub("", render(each, "text", color=True)) == render(each, "text")
    assert "\x1b[1;31mFAIL" in render(situations()["regression"], "text", color=True)

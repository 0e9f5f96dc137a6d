import json

import pytest
from msgspec.structs import replace

from promptdiff.errors import Refusal
from promptdiff.report.history import render_history
from tests.support.reports import history


def test_the_log_is_a_line_a_commit_with_its_overrides():
    assert render_history(history(), "text") == (
        """\
triage
  commit   date        verdict     passes  cost/run  subject
  6baa945  2026-03-28  fail           78%   $0.0031  Shorten the queue list
  c386bbc  2026-03-24  pass           96%   $0.0034  Move to the larger model
           Bypassed: cost_per_run, by Test User: "the larger model is worth it"
  0e7a269  2026-03-20  no receipt                    Fix a typo
  5eb561a  2026-03-16  waived                        Roll back
           Waived: by Test User: "outage"
  656412a  2026-03-12  pass           90%   $0.0012  Send refunds to billing
  cb91ce3  2026-03-08  measured       72%   $0.0011  Add the triage prompt
"""
    )


def test_a_long_subject_is_cut_to_the_terminal():
    line = render_history([replace(history()[0], subject="x" * 200)], "text").splitlines()[-1]
    assert (len(line), line[-1]) == (80, "…")


def test_each_suite_has_its_own_table():
    first, second, third, *_ = history()
    document = render_history([first, replace(second, suite="other"), third], "markdown")
    _, triage, other = document.split("### ")
    assert r"| `6baa945` | 2026-03-28 | fail | 78% | \$0.0031 | Test User |" in triage
    assert "`0e7a269`" in triage
    assert "`c386bbc`" in other


def test_json_is_versioned():
    document = json.loads(render_history(history(), "json"))
    assert document["version"] == 1
    assert [entry["passRate"] for entry in document["entries"][:3]] == [0.78, 0.96, None]


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_an_empty_history_says_so(format):
    assert "No commit has changed a prompt under test." in render_history([], format)


def test_junit_is_refused_with_the_choices():
    with pytest.raises(Refusal, match="text, json, markdown, html"):
        render_history(history(), "junit")

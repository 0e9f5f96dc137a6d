import itertools
import json

import pytest
from msgspec.structs import replace

from promptdiff.errors import Refusal
from promptdiff.gating.findings import Interval
from promptdiff.gating.statistics.intervals import pooled_wilson
from promptdiff.report.history import PAGE_ENTRIES, history_pages, render_history
from tests.support.reports import history


def test_the_log_is_a_line_a_commit_with_its_overrides():
    first, second, *rest = history()
    first = replace(first, pass_rate_interval=span(0.645, 0.872), change_interval=span(-0.3, -0.1))
    second = replace(second, pass_rate_interval=span(0.87, 0.99), change_interval=span(-0.03, 0.1))
    entries = [replace(first, cost_usd=0.31), replace(second, cost_usd=0.0), *rest]
    assert render_history(entries, "text") == (
        """\
triage
  commit   date        verdict     passes  range  cost/run  spent
  6baa945  2026-03-28  fail          ↓78%  64–88   $0.0031  $0.31
           Shorten the queue list
  c386bbc  2026-03-24  pass           96%  87–99   $0.0034     $0
           Move to the larger model
           Bypassed: cost_per_run, by Test User: "the larger model is worth it"
  0e7a269  2026-03-20  no receipt
           Fix a typo
  5eb561a  2026-03-16  waived
           Roll back
           Waived: by Test User: "outage"
  656412a  2026-03-12  pass           90%          $0.0012
           Send refunds to billing
  cb91ce3  2026-03-08  measured       72%          $0.0011
           Add the triage prompt

  Range is the 95% interval. Only ↑ and ↓ mark a change beyond noise.
"""
    )


def span(low, high):
    return Interval(low=low, high=high)


def test_a_range_narrows_with_samples_and_not_with_the_rows_that_were_never_drawn():
    assert pooled_wilson(0.9, [(1, 5)] * 10) == span(0.7864, 0.9565)  # Wilson's, for 45 of 50
    assert pooled_wilson(0.9, [(20_000, 50)]) == span(0.7864, 0.9565)
    assert pooled_wilson(0.9, [(1, 2), (1, 48)]).low < 0.6


def test_the_first_page_comes_before_the_history_is_read_to_its_end():
    entries = itertools.repeat(history()[0])
    pages = history_pages(entries, color=False, width=80)
    text = "".join(itertools.islice(pages, 3))
    assert (text.count("6baa945"), text.count("commit")) == (2 * PAGE_ENTRIES, 1)


def test_subjects_with_no_room_beside_the_figures_go_under_them():
    entry = replace(history()[0], subject="Send refunds of more than $100 to a person")
    _, heading, figures, subject = render_history([entry], "text").splitlines()
    assert (heading.split()[-1], figures.split()[-1]) == ("spent", "$0.0031")
    assert subject == " " * 11 + entry.subject


def test_a_long_subject_is_cut_to_the_terminal():
    line = render_history([replace(history()[0], subject="x" * 200)], "text").splitlines()[-1]
    assert (len(line), line[-1]) == (80, "…")


def test_each_suite_has_its_own_table():
    first, second, third, *_ = history()
    document = render_history([first, replace(second, suite="other"), third], "markdown")
    _, triage, other = document.split("### ")
    assert r"| `6baa945` | 2026-03-28 | fail | 78% |  | \$0.0031 |  | Test User |" in triage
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

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from promptdiff.report.formats import render
from promptdiff.report.history import render_history
from promptdiff.report.markdown import escaping
from tests.support.reports import (
    TRICKY,
    history_saying,
    large_result,
    regressed,
    report,
    report_saying,
    result,
    situations,
)

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
LINKED_BY_A_FORGE = re.compile(r"@\w|#\d|GH-\d|:\w+:|://|www\.|[0-9a-f]{8}|\$x")


def tokens(document):
    return [token for block in PARSER.parse(document) for token in block.children or [block]]


def structure(document):
    return [token.type for token in tokens(document) if token.type not in ("text", "code_inline")]


def test_a_failure_shows_the_table_the_evidence_and_the_command():
    document = render(situations()["regression"], "markdown")
    assert document.startswith("## promptdiff: ❌ FAIL\n")
    assert "| `refund` | 19/20 | 7/20 | ❌ regressed (p = 0.0001) |" in document
    assert r"| `cost_per_run` | \$0.0011 | \$0.0009 | ok. Likely down by \$0.0001 to" in document
    edit, evidence, _, bypass = (
        token.content for token in tokens(document) if token.type == "fence"
    )
    assert edit.startswith("@@ line ")
    assert evidence.splitlines() == [
        "> I was charged twice.",
        '- {"queue": "billing"}',
        '+ {"queue": "general"}',
        '! expected queue == "billing", found "general"',
    ]
    assert bypass == 'git promptdiff --staged --bypass refund --reason "…"\n'


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("pass", "✅ PASS"),
        ("incomplete", "⚠️ INCOMPLETE"),
        ("dry run", "DRY RUN"),
        ("notes alone fail", "❌ FAIL"),
    ],
)
def test_the_heading_is_the_verdict(name, verdict):
    assert render(situations()[name], "markdown").startswith(f"## promptdiff: {verdict}\n")


def test_a_failing_suite_comes_first():
    document = render(situations()["several"], "markdown")
    assert re.findall("### `(.*)`", document) == ["triage", "summarise"]


@pytest.mark.parametrize("kind", TRICKY)
@pytest.mark.parametrize(
    "write",
    [
        lambda text: render(report_saying(text), "markdown"),
        lambda text: render_history(history_saying(text), "markdown"),
    ],
    ids=["report", "history"],
)
def test_text_adds_no_structure_link_or_mention(write, kind):
    document = write(TRICKY[kind])
    assert structure(document) == structure(write("harmless"))
    prose = " ".join(token.content for token in tokens(document) if token.type == "text")
    assert not LINKED_BY_A_FORGE.search(prose)


def test_a_metrics_name_stays_text_in_a_scenarios_row_and_heading():
    name, scenario = "@team [x](y)", regressed()
    scenario.metric, scenario.verdict = name, "pass"
    scenario.baseline.scores, scenario.proposed.scores = {name: 0.9}, {name: 0.8}
    document = render(report(result([scenario])), "markdown", every_output=True)
    assert document.count(f"`{name}`") == document.count(name) == 2


@given(st.text("ab1 `*_~[]()<>\\|&;#!$-.\n"))
def test_a_table_cell_shows_exactly_the_words_it_was_given(text):
    document = escaping.table(["", ""], "ll", [[escaping.prose(text), "end"]])
    shown = [token.content for token in tokens(document) if token.type in ("text", "code_inline")]
    assert "".join(shown) == " ".join(text.split()) + "end"


def test_many_suites_lose_evidence_before_any_loses_its_verdict():
    document = render(report(*[large_result(300)] * 30), "markdown")
    assert len(document.encode()) <= 65_536
    assert document.count("### `triage`: ❌ FAIL") == 30


def test_what_cannot_fit_in_a_comment_says_so():
    document = render(report(*[result([regressed()])] * 200), "markdown")
    assert len(document.encode()) <= 65_536
    assert document.endswith("`--format html` has all of it._\n")

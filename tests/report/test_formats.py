"""What holds for every format."""

import subprocess
import sys
import unicodedata

import pytest

from promptdiff.errors import Refusal
from promptdiff.harness.summary import render_summary
from promptdiff.report.formats import FORMATS, render
from promptdiff.report.history import HISTORY_FORMATS, render_history
from tests.support.reports import TRICKY, history_saying, report, report_saying, situations

REORDERING = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def acts_on_a_display(character):
    if character in "\n\t":
        return False
    return (
        unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp")
        or unicodedata.bidirectional(character) in REORDERING
        or character in "\u200e\u200f\u061c\uffff"
    )


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("regression", "general"),
        ("bypassed", "accepted"),
        ("receipt", "3f2a9c1"),
        ("missing receipt", "This prompt has no receipt."),
        ("missing receipt", "git promptdiff main HEAD"),
        ("waived", "outage"),
        ("tests only", "The prompt did not change."),
        ("incomplete", "The endpoint is down."),
        ("measured", "refund"),
        ("notes alone fail", "belongs to no suite."),
        ("notes fail a pass", "belongs to no suite."),
        ("several", "summarise"),
    ],
)
def test_every_format_gives_the_reason_for_its_verdict(format, name, said):
    document = render(situations()[name], format)
    assert said in document
    assert document.endswith("\n")


@pytest.mark.parametrize("format", ["text", "markdown", "html", "junit"])
def test_a_dry_run_shows_its_plan(format):
    assert "40 calls needed, 10 cached" in render(situations()["dry run"], format)


@pytest.mark.parametrize("kind", ["escape codes", "bidi", "illegal in xml", "surrogate"])
def test_no_control_character_reaches_any_document(kind):
    tricky, entries = report_saying(TRICKY[kind]), history_saying(TRICKY[kind])
    documents = {format: render(tricky, format) for format in FORMATS}
    documents |= {f"log {format}": render_history(entries, format) for format in HISTORY_FORMATS}
    documents["show"] = render(tricky, "text", every_output=True)
    documents["summary"] = render_summary(tricky.suites[0])
    assert any(map(acts_on_a_display, TRICKY[kind]))
    assert [name for name, text in documents.items() if any(map(acts_on_a_display, text))] == []


def test_an_unknown_format_is_refused_with_the_choices():
    with pytest.raises(Refusal, match="text, json, markdown, html, junit"):
        render(report(), "pdf")


def test_what_a_hook_prints_imports_nothing_slow(pytestconfig):
    script = """
import io, sys
from promptdiff.report.formats import render
from promptdiff.report.text.progress import ProgressBar
from tests.support.reports import situations
with ProgressBar(io.StringIO()):
    for report in situations().values():
        render(report, "text")
print(*sys.modules)
"""
    modules = subprocess.check_output(
        [sys.executable, "-c", script], cwd=pytestconfig.rootpath, text=True
    ).split()
    assert "promptdiff.report.text.terminal" in modules
    assert not {"rich", "jinja2", "regex", "scipy", "numpy", "httpx", "yaml"} & set(modules)

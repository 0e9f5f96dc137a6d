from html.parser import HTMLParser

import pytest

from promptdiff.contracts.result import Output, PromptChange
from promptdiff.report.content.safe_text import printable
from promptdiff.report.formats import render
from promptdiff.report.history import render_history
from tests.support.reports import (
    TRICKY,
    arm,
    history_saying,
    regressed,
    report,
    report_saying,
    result,
    situations,
)


class Parsed(HTMLParser):
    def __init__(self, document):
        super().__init__()
        self.elements, self.text = set(), ""
        self.feed(document)

    def handle_starttag(self, tag, attributes):
        self.elements |= {tag, *(f"{tag}[{name}]" for name, _ in attributes)}

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize(
    ("name", "title", "said"),
    [
        ("regression", "FAIL · triage", "<del>a charge, </del>"),
        ("receipt", "FAIL · triage", "a receipt holds counts only"),
        ("incomplete", "INCOMPLETE · triage", "5 unscored"),
        ("measured", "PASS · triage", "no earlier text to compare with"),
        ("dry run", "DRY RUN · triage", "40 calls needed"),
        ("nothing", "PASS", "Nothing to evaluate."),
        ("notes alone fail", "FAIL", "stray.md"),
        ("several", "FAIL", '<a href="#suite-1"><bdi>triage</bdi>'),
    ],
)
def test_the_page_says_how_the_evaluation_ended(name, title, said):
    page = render(situations()[name], "html")
    assert f"<title>{title} · promptdiff</title>" in page
    assert said in page


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        (None, None, "not text, or no longer at hand"),
        ("old", None, "no later text"),
        ("same\n" * 9, "same\n" * 9, "9 unchanged lines"),
        ("gone", "", "<del>gone</del>"),
    ],
)
def test_a_prompt_may_lack_either_side(before, after, said):
    prompts = [PromptChange(path="a.md", before=before, after=after)]
    assert said in render(report(result(prompts=prompts)), "html")


def test_every_output_is_on_the_page():
    outputs = [Output(text=f"answer {run}.", passed=False, runs=[run]) for run in range(1, 21)]
    page = render(report(result([regressed(proposed=arm(0, 20, outputs=outputs))])), "html")
    assert [output.text for output in outputs if output.text not in page] == []
    assert "18 more outputs" in page


@pytest.mark.parametrize("kind", TRICKY)
@pytest.mark.parametrize(
    "write",
    [
        lambda text: render(report_saying(text), "html"),
        lambda text: render_history(history_saying(text), "html"),
    ],
    ids=["report", "history"],
)
def test_text_adds_no_element_or_attribute(write, kind):
    document = write(TRICKY[kind])
    page = Parsed(document)
    assert page.elements == Parsed(write("harmless")).elements
    assert document.count("<script") == 1
    assert printable(TRICKY[kind]) in page.text

from xml.etree.ElementTree import fromstring

import pytest

from promptdiff.report.content.safe_text import one_line, printable
from promptdiff.report.formats import render
from tests.support.reports import CHECK, TRICKY, report, report_saying, result, scenario, situations


def parsed(shown):
    return fromstring(render(shown, "junit").encode())


@pytest.mark.parametrize(
    ("name", "outcomes"),
    [
        ("regression", {"refund": "failure", "task_success": "failure"}),
        ("pass", {}),
        ("bypassed", {"refund": "skipped"}),
        ("receipt", {"refund": "failure"}),
        ("missing receipt", {"verdict": "failure"}),
        ("waived", {"verdict": "skipped"}),
        ("tests only", {}),
        ("incomplete", {"refund": "skipped", "verdict": "error"}),
        ("measured", {}),
        ("dry run", {"verdict": "skipped"}),
        ("nothing", {}),
        ("notes alone fail", {"verdict": "failure"}),
        ("notes fail a pass", {"verdict": "failure"}),
    ],
)
def test_the_build_is_red_exactly_when_the_verdict_is(name, outcomes):
    root = parsed(situations()[name])
    cases = list(root.iter("testcase"))
    found = {case.get("name"): it.tag for case in cases for it in case if it.tag != "system-out"}
    assert found == outcomes
    tags = list(outcomes.values())
    counts = [int(root.get(key)) for key in ("tests", "failures", "errors", "skipped")]
    assert counts == [len(cases), *map(tags.count, ("failure", "error", "skipped"))]


def test_a_failure_carries_its_evidence_and_its_file():
    case = parsed(situations()["regression"]).find(".//testcase[@name='refund']")
    assert case.get("file") == "prompts/triage.promptdiff.yaml"
    assert case.find("failure").get("message") == "the pass rate fell from 95% to 35%"
    assert f"failed: {CHECK}" in case.find("failure").text


def test_a_scenario_that_only_reports_is_skipped():
    root = parsed(report(result([scenario("tone", 5, 1, kind="compare", verdict="none")])))
    assert root.find(".//testcase[@name='tone']/skipped") is not None


@pytest.mark.parametrize("kind", TRICKY)
def test_text_survives_an_xml_parser(kind):
    root = parsed(report_saying(TRICKY[kind]))
    assert root.find("testsuite").get("name") == one_line(TRICKY[kind])
    assert printable(TRICKY[kind]) in root.find(".//failure").text

import pytest

from tests.support.evaluations import job_of
from tests.support.project import SUITE, scenario

WITH_FUNCTION = {"functions": "tools.yaml"}
WITH_SKILL = {"runner": "claude-p", "baseUrl": None, "delivery": "install", "skills": ["pdf"]}


@pytest.mark.parametrize(
    ("keys", "own", "warning"),
    [
        ({}, {"grader": {"type": "text"}}, "checks nothing"),
        ({"runner": "claude-p"}, {}, "ignores baseUrl"),
        (WITH_FUNCTION, {"grader": {"type": "tool", "notCalled": "refnud"}}, 'mean "refund"'),
        (WITH_FUNCTION, {"toolResults": {"refnud": "done"}}, 'mean "refund"'),
        (WITH_FUNCTION, {"grader": {"type": "tool", "notCalled": "refund"}}, None),
        (WITH_SKILL, {"grader": {"type": "skill", "notUsed": "pfd"}}, 'mean "pdf"'),
        (WITH_SKILL, {"grader": {"type": "skill", "notUsed": "pdf"}}, None),
        (WITH_SKILL, {"dataset": "pdf/cases.csv"}, "lies inside the skill"),
    ],
)
def test_a_suite_that_tests_less_than_it_seems_to_gets_a_warning(folder, keys, own, warning):
    folder.write("prompts/tools.yaml", "- name: refund")
    folder.write("prompts/pdf/SKILL.md", "Go.")
    folder.write("prompts/pdf/cases.csv", "a\n1")
    folder.suite(scenarios=[scenario("s", **own)], **keys)
    warnings = job_of(folder.path / SUITE).warnings
    assert [warning in each for each in warnings] == ([True] if warning else [])

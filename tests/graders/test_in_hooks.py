"""A wrong answer that resembles the right one blocks the commit."""

import pytest

from tests.support.endpoint import Answer
from tests.support.project import scenario


def payments(*pairs):
    return Answer(tool_calls=[("pay", {"to": to, "sum": amount}) for to, amount in pairs])


@pytest.mark.parametrize(
    ("grader", "right", "wrong"),
    [
        (
            {"type": "tool", "assert": ['pay.to == "A"', "pay.sum == 5"]},
            payments(("A", 5), ("B", 900)),
            payments(("A", 900), ("B", 5)),
        ),
        (
            {"type": "json", "schema": {"required": ["queue"]}},
            '{"queue": "billing"}\nSource: [1]',
            "Sorry, I cannot [1].",
        ),
        (
            {"type": "text", "contains": ["billing"]},
            "<reasoning>Hm.</reasoning>billing",
            "<reasoning>Is it billing?</reasoning>general",
        ),
    ],
    ids=["two-calls", "citation", "reasoning"],
)
def test_an_answer_that_only_looks_right_is_a_regression(hooked, grader, right, wrong):
    hooked.endpoint.script = lambda request: wrong if "BREAK" in request.system else right
    hooked.suite(scenarios=[scenario("refund", grader=grader)])
    hooked.save()
    hooked.edit("BREAK")
    assert "regressed" in hooked.commit(code=1).text

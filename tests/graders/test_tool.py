import pytest

from promptdiff.contracts.checks import ToolCheck
from promptdiff.contracts.reply import ToolCall
from promptdiff.errors import Refusal
from promptdiff.graders.registry import grader_for

CALLS = (
    ToolCall("find", {"order": 7, "filter": {"paid": True}}),
    ToolCall("log", "{not json"),
    ToolCall("refund", {"order": 8, "amount": 5}),
)


@pytest.mark.parametrize(
    ("called", "passes"),
    [
        (("find", "refund"), True),
        (("log",), True),
        (("refund", "find"), False),
        (("find", "find"), False),
        (("cancel",), False),
    ],
)
def test_calls_must_come_in_order_with_any_others_between(grade, called, passes):
    assert grade(ToolCheck(called), tool_calls=CALLS).passed == passes


def test_failures_name_the_calls_that_were_made(grade):
    assert grade(ToolCheck(("refund", "find"), ("log", "cancel")), tool_calls=CALLS).failures == (
        "expected a call to refund then find, found find, log, refund",
        "expected no call to log, found 1",
    )


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ("order == 8", None),
        ("filter.paid == true", None),
        ("refund.order == 8", None),
        ("refund.order == 7", "8"),
        ("order == 9", "7, 8"),
        ("cancel.order == 7", "calls to find, log, refund"),
        ("log.level != 1", 'no log.level in "{not json"'),
    ],
)
def test_an_assertion_reads_any_calls_arguments_or_one_functions(grade, source, found):
    failures = grade(ToolCheck(assertions=(source,)), tool_calls=CALLS).failures
    assert failures == ((f"expected {source}, found {found}",) if found else ())


PAYMENTS = (
    ToolCall("find", {"id": 1, "to": "C"}),
    ToolCall("pay", {"to": "A", "sum": 900}),
    ToolCall("pay", {"to": "B", "sum": 5}),
)


@pytest.mark.parametrize(
    ("sources", "passes"),
    [
        (('pay.to == "A"', "pay.sum == 5"), False),
        (('to == "A"', "sum == 5"), False),
        (('pay.to == "A"', "sum < 10"), False),
        (("pay.sum > 10", "pay.sum < 100"), False),
        (('pay.to == "B"', "pay.sum == 5", "find.id == 1"), True),
        (('to == "C"', "sum == 5"), True),
        (('pay.to == "A"', "pay.sum == 900", 'pay.to == "B"', "pay.sum == 5"), True),
        (('pay.to == "A"', "pay.sum == 5", 'pay.to == "B"', "pay.sum == 900"), False),
        (('pay.to == "A"', 'pay.to == "B"', "pay.sum < 10"), False),
    ],
)
def test_assertions_on_one_function_hold_within_one_call(grade, sources, passes):
    result = grade(ToolCheck(assertions=sources), tool_calls=PAYMENTS)
    assert result.passed == passes
    assert all(" in one call, found " in failure for failure in result.failures)


def test_an_assertion_fails_when_nothing_was_called(grade):
    result = grade(ToolCheck(assertions=("order != 1",)), '{"order": 2}')
    assert result.failures == ("expected order != 1, found no call",)


def test_a_row_names_the_function_and_the_value(grade):
    def check(**row):
        return ToolCheck(("{{tool}}",), ("{{never}}",), ("{{tool}}.order == {{n}}",), row)

    assert grade(check(tool="refund", never="", n="8"), tool_calls=CALLS).passed
    assert len(grade(check(tool="find", never="log", n="8"), tool_calls=CALLS).failures) == 2


@pytest.mark.parametrize(
    "check", [ToolCheck(), ToolCheck(("a",), ("a",)), ToolCheck(assertions=("a=1",))]
)
def test_a_check_that_cannot_work_is_refused(check):
    with pytest.raises(Refusal):
        grader_for(check)

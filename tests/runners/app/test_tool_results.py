import pytest

from promptdiff.contracts.checks import JudgeCheck
from promptdiff.contracts.reply import Reply, ToolCall
from promptdiff.graders.judging.questions import RESULT_CHARACTERS, Answer, question
from promptdiff.runners.app.tool_results import calls_with_results
from promptdiff.runners.protocol import Forwarded


def exchange(body, *calls, provider="openai"):
    asked = Forwarded(provider, "", {}, {}, "m", body, {})
    return asked, Reply(output="", latency_ms=1, tool_calls=calls)


def results(*exchanges):
    return [(made.result, made.failed) for made in calls_with_results(exchanges)]


def tool_turns(*texts):
    return {"messages": [{"role": "tool", "tool_call_id": "0", "content": each} for each in texts]}


TEXT_AND_IMAGE = [{"type": "text", "text": "No."}, {"type": "image", "source": {}}]
FAILURE = {"type": "tool_result", "tool_use_id": "0", "content": TEXT_AND_IMAGE, "is_error": True}


@pytest.mark.parametrize(
    ("body", "result"),
    [
        (tool_turns("Paid."), ("Paid.", False)),
        ({"input": [{"type": "function_call_output", "call_id": "0", "output": ""}]}, ("", False)),
        ({"messages": [{"role": "user", "content": [FAILURE]}]}, ("No.\n(image)", True)),
        ({"input": "text", "messages": [None, {"role": "tool"}]}, (None, False)),
    ],
)
def test_a_result_is_read_from_the_request_that_sends_it_back(body, result):
    assert results(exchange({}, ToolCall("find", {}, "0")), exchange(body)) == [result]


def test_calls_that_share_an_id_or_have_none_get_their_own_results():
    made = ToolCall("find", {}, "0")
    turns = exchange({}, made), exchange(tool_turns("a"), made), exchange(tool_turns("a", "b"))
    assert results(*turns) == [("a", False), ("b", False)]
    parts = [{"functionResponse": {"name": "find", "response": {"n": n}}} for n in (1, 2)]
    both = exchange({}, ToolCall("find"), ToolCall("find"), provider="gemini")
    answered = exchange({"contents": [{"parts": parts}]})
    assert results(both, answered) == [('{"n": 1}', False), ('{"n": 2}', False)]


def test_a_judge_gets_both_ends_of_a_long_result():
    made = ToolCall("find", {}, result=f"first{'x' * RESULT_CHARACTERS}last")
    asked = question(JudgeCheck(None, "openai", "m", criteria="Right"), [], Answer("Done.", [made]))
    assert all(part in asked for part in ("first", "[9 characters left out]", "last"))

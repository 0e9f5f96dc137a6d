import json

import pytest

from promptdiff.errors import Refusal
from tests.support.measuring import measure, only_arm

SYSTEM = {"role": "system", "content": "Write a poem."}


def sent_for(folder, printed, **keys):
    folder.endpoint.script = lambda request: "right"
    folder.write("prompts/request.json", json.dumps(printed))
    build = {"command": "cat request.json", "inputs": ["request.json"]}
    assert only_arm(measure(folder, agent=None, build=build, **keys)).passes == 1
    return folder.endpoint.requests[-1]


def test_a_request_for_the_responses_api_goes_there_as_it_was_printed(folder):
    function = {"name": "f", "description": "F", "parameters": {"type": "object"}, "strict": True}
    printed = {
        "model": "other",
        "instructions": "Be brief.",
        "input": [
            {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Hi"}]},
            {"type": "reasoning", "id": "r", "summary": []},
            {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c", "output": "1"},
        ],
        "tools": [{"type": "function", **function}, {"type": "custom", "name": "g"}],
        "text": {"format": {"type": "json_object"}},
    }
    request = sent_for(folder, printed)
    assert (request.path, request.body) == ("/v1/responses", printed | {"store": False})


def test_input_may_be_text(folder):
    assert sent_for(folder, {"input": "Hi"}).user == "Hi"


@pytest.mark.parametrize("printed", [{"messages": [SYSTEM]}, {"instructions": "Write a poem."}])
def test_a_request_may_have_only_a_system_message(folder, printed):
    request = sent_for(folder, printed)
    assert (request.system, request.user) == ("Write a poem.", "")


@pytest.mark.parametrize(
    ("printed", "keys", "problem"),
    [
        ({"input": "Hi"}, {"runner": "anthropic"}, "Set `runner: openai`"),
        ({"input": 7}, {}, "`input` text or a list"),
        ({"input": ["Hi"]}, {}, r"input\[0\] needs a `role`"),
        ({"messages": []}, {}, "needs a message"),
        ({"prompt": "Hi"}, {}, "a list of `messages`, or with `input`"),
    ],
)
def test_a_request_that_cannot_be_sent_is_refused(folder, printed, keys, problem):
    with pytest.raises(Refusal, match=problem):
        sent_for(folder, printed, **keys)

import pytest

from promptdiff.contracts.reply import ToolCall, Usage
from promptdiff.contracts.request import Function
from tests.support.calls import ask, exchange, failure_on
from tests.support.endpoint import Answer, Endpoint

HELLO = {"type": "message", "role": "user", "content": "Hello"}
SCHEMA = {"name": "a", "schema": {"type": "object"}, "strict": True}


def sent(**fields):
    return exchange("openai", api="responses", **fields)[0]


def reply_to(answer, **fields):
    return exchange("openai", answer, api="responses", **fields)[1]


def with_output(*items, **extra):
    return Answer(extra={"output": list(items), **extra})


def test_the_system_prompt_is_the_instructions_and_nothing_is_stored():
    request = sent(system="Be brief.", params={"store": True, "background": True, "input": "x"})
    assert request.path == "/v1/responses"
    expected = {"model": "m", "instructions": "Be brief.", "input": [HELLO], "store": False}
    assert request.body == expected


def test_a_base_url_that_ends_in_the_other_apis_path_still_works():
    with Endpoint() as endpoint:
        ask("openai", api="responses", base_url=f"{endpoint.url}/chat/completions")
    assert endpoint.requests[0].path == "/v1/responses"


def test_images_go_before_the_text():
    assert sent(images=[("image/png", b"one")]).body["input"][0]["content"] == [
        {"type": "input_image", "image_url": "data:image/png;base64,b25l", "detail": "auto"},
        {"type": "input_text", "text": "Hello"},
    ]


def test_earlier_calls_and_their_results_become_items():
    made = {"id": "c1", "type": "function", "function": {"name": "now", "arguments": "{}"}}
    turns = [
        {"role": "assistant", "content": [{"type": "text", "text": "Wait."}], "tool_calls": [made]},
        {"role": "tool", "tool_call_id": "c1", "content": "noon"},
    ]
    assert sent(messages=turns).body["input"] == [
        {"type": "message", "role": "assistant", "content": "Wait."},
        {"type": "function_call", "call_id": "c1", "name": "now", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c1", "output": "noon"},
    ]


def test_functions_are_flat_tools_beside_the_providers_own():
    find = Function("find", "Finds", {"type": "object"}, strict=True)
    tools = sent(functions=[find], params={"tools": [{"type": "web_search"}]}).body["tools"]
    flat = {"name": "find", "description": "Finds", "parameters": {"type": "object"}}
    assert tools == [{"type": "function", **flat, "strict": True}, {"type": "web_search"}]


@pytest.mark.parametrize(
    "params",
    [
        {
            "max_completion_tokens": 50,
            "reasoning_effort": "low",
            "verbosity": "low",
            "response_format": {"type": "json_schema", "json_schema": SCHEMA},
            "tool_choice": {"type": "function", "function": {"name": "f"}},
        },
        {
            "max_output_tokens": 50,
            "reasoning": {"effort": "low"},
            "text": {"verbosity": "low", "format": {"type": "json_schema", **SCHEMA}},
            "tool_choice": {"type": "function", "name": "f"},
        },
    ],
)
def test_settings_may_be_written_in_either_apis_terms(params):
    assert sent(params=params).body == {
        "model": "m",
        "input": [HELLO],
        "store": False,
        "max_output_tokens": 50,
        "reasoning": {"effort": "low"},
        "text": {"verbosity": "low", "format": {"type": "json_schema", **SCHEMA}},
        "tool_choice": {"type": "function", "name": "f"},
    }


def test_a_reply_has_its_text_calls_and_id_but_not_its_reasoning():
    reply = reply_to(Answer("Hi", [("find", {"id": 7})], reasoning="Hm", id="resp_1", model="m-2"))
    assert (reply.output, reply.id, reply.models) == ("Hi", "resp_1", ("m-2",))
    assert reply.tool_calls == (ToolCall("find", {"id": 7}, "call_1"),)


def test_a_refusal_is_an_answer():
    message = {"type": "message", "content": [{"type": "refusal", "refusal": "I can't."}]}
    assert reply_to(with_output(message)).output == "I can't."


def test_a_reply_that_spent_its_tokens_on_reasoning_names_the_cap():
    reply = reply_to(Answer(reasoning="Hm", finish_reason="length"), params={"max_tokens": 16})
    assert (reply.output, reply.truncated) == ("", "max_output_tokens (16)")


@pytest.mark.parametrize(
    ("extra", "failure"),
    [
        ({"status": "failed", "error": {"code": "server_error", "message": "No"}}, "transient"),
        ({"status": "failed", "error": {"code": "invalid_prompt", "message": "No"}}, "rejected"),
        ({"status": "in_progress"}, "transient"),
        ({"status": "incomplete"}, "transient"),
    ],
)
def test_a_response_that_did_not_complete_is_no_answer(extra, failure):
    assert failure_on("openai", Answer("Ha", extra=extra), api="responses").failure == failure


def test_cached_and_reasoning_tokens_and_searches_are_counted():
    usage = {
        "input_tokens": 100,
        "input_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 10},
        "output_tokens": 50,
        "output_tokens_details": {"reasoning_tokens": 40},
    }
    web = [{"type": "web_search_call", "action": {"type": t}} for t in ("search", "open_page")]
    answer = with_output(*web, {"type": "file_search_call"}, usage=usage, service_tier="flex")
    assert reply_to(answer).usage == Usage(
        30, 50, 60, 10, reasoning=40, web_searches=1, file_searches=1, service_tier="flex"
    )


def test_commentary_is_not_part_of_the_answer():
    def message(phase, text):
        content = [{"type": "output_text", "text": text}]
        return {"type": "message", "role": "assistant", "phase": phase, "content": content}

    answer = with_output(message("commentary", "Checking."), message("final_answer", "{}"))
    assert reply_to(answer).output == "{}"


def test_a_call_to_an_mcp_server_is_recorded_and_awaits_no_result():
    served = {"type": "mcp_call", "name": "ask", "arguments": '{"q": 1}', "output": ""}
    broken = served | {"error": "down"}
    own = {"type": "function_call", "name": "now", "arguments": "{}", "call_id": "c1"}
    reply = reply_to(with_output(served, broken, own))
    assert reply.tool_calls[:2] == (
        ToolCall("ask", {"q": 1}, result=""),
        ToolCall("ask", {"q": 1}, result="down", failed=True),
    )
    assert reply.open_calls == [ToolCall("now", {}, "c1")]

import pytest

from promptdiff.contracts.reply import ToolCall, Usage
from promptdiff.contracts.request import Function
from tests.support.calls import ask, exchange, failure, failure_on
from tests.support.endpoint import Answer, Endpoint

HELLO = {"role": "user", "content": "Hello"}


def sent(**fields):
    return exchange("anthropic", **fields)[0]


def reply_to(answer, **fields):
    return exchange("anthropic", answer, **fields)[1]


def text(words):
    return {"type": "text", "text": words}


def made(id_, arguments):
    return {"id": id_, "type": "function", "function": {"name": "find", "arguments": arguments}}


def test_a_request_has_the_key_the_version_and_the_required_token_cap():
    request = sent(system="Be {brief}.", api_key="sk-ant-key")
    assert request.body == {
        "model": "m",
        "max_tokens": 4096,
        "system": "Be {brief}.",
        "messages": [HELLO],
    }
    assert request.headers["x-api-key"] == "sk-ant-key"
    assert request.headers["anthropic-version"] == "2023-06-01"
    assert "authorization" not in request.headers


def test_params_are_merged_but_replace_neither_model_nor_messages():
    request = sent(params={"max_tokens": 9, "top_k": 3, "model": "x", "messages": [], "stream": 1})
    assert request.body == {"model": "m", "max_tokens": 9, "top_k": 3, "messages": [HELLO]}
    assert "x-api-key" not in request.headers


@pytest.mark.parametrize(
    ("given", "path"),
    [
        ("", "/v1/messages"),
        ("/", "/v1/messages"),
        ("/v1", "/v1/messages"),
        ("/v1/", "/v1/messages"),
        ("/v1/messages", "/v1/messages"),
        ("/gateway?team=a", "/gateway/v1/messages?team=a"),
    ],
)
def test_the_base_url_may_come_with_or_without_v1(given, path):
    with Endpoint() as endpoint:
        ask("anthropic", base_url=endpoint.url.removesuffix("/v1") + given)
    assert endpoint.requests[0].path == path


def test_system_turns_join_the_system_prompt_and_keep_their_cache_marks():
    marked = text("Second") | {"cache_control": {"type": "ephemeral"}}
    request = sent(system="First", messages=[{"role": "system", "content": [marked]}, HELLO])
    assert request.body["system"] == [text("First"), marked]
    assert request.body["messages"] == [HELLO]
    assert sent(messages=[{"role": "developer", "content": [marked]}, HELLO]).body["system"] == [
        marked
    ]


def test_a_system_turn_in_mid_conversation_stays_where_it_is():
    later = [HELLO, {"role": "developer", "content": "Now in French."}]
    body = sent(system="First", messages=later).body
    assert body["system"] == "First"
    assert body["messages"] == [HELLO, {"role": "system", "content": "Now in French."}]


def test_a_system_turn_alone_is_not_sent():
    with Endpoint() as endpoint:
        alone = [{"role": "system", "content": "Go."}]
        error = failure("anthropic", base_url=endpoint.url, messages=alone)
    assert "needs a user message" in str(error)
    assert endpoint.requests == []


def test_images_become_image_blocks_before_the_text():
    linked = {"type": "image_url", "image_url": {"url": "https://example.invalid/a.png"}}
    request = sent(prompt=[linked, text("Hello")], images=[("image/png", b"one")])
    assert request.body["messages"][0]["content"] == [
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "b25l"}},
        {"type": "image", "source": {"type": "url", "url": "https://example.invalid/a.png"}},
        text("Hello"),
    ]


def test_functions_become_tools_that_always_have_a_schema():
    schema = {"type": "object", "required": ["id"]}
    search = {"type": "web_search_20250305", "name": "web_search"}
    request = sent(
        functions=[Function("find", "Finds", schema, strict=True), Function("now")],
        params={"tools": [search]},
    )
    assert request.body["tools"] == [
        {"name": "find", "description": "Finds", "input_schema": schema, "strict": True},
        {"name": "now", "input_schema": {"type": "object", "properties": {}}},
        search,
    ]


def test_parallel_results_share_one_user_turn_and_come_before_its_text():
    messages = [
        HELLO,
        {
            "role": "assistant",
            "content": "\n",
            "tool_calls": [made("a", '{"n": 1}'), made("b", "")],
        },
        {"role": "tool", "tool_call_id": "a", "content": "found"},
        {"role": "tool", "tool_call_id": "b", "content": ""},
        {"role": "user", "content": "Go on"},
    ]
    assert sent(messages=messages).body["messages"] == [
        HELLO,
        {
            "role": "assistant",
            "content": [
                {"type": "tool_use", "id": "a", "name": "find", "input": {"n": 1}},
                {"type": "tool_use", "id": "b", "name": "find", "input": {}},
            ],
        },
        {
            "role": "user",
            "content": [
                {"type": "tool_result", "tool_use_id": "a", "content": "found"},
                {"type": "tool_result", "tool_use_id": "b"},
                text("Go on"),
            ],
        },
    ]


def test_thinking_stays_out_of_the_output_and_goes_back_unchanged():
    blocks = [
        {"type": "thinking", "thinking": "Hm", "signature": "s"},
        text("Let me "),
        text("look."),
        {"type": "tool_use", "id": "toolu_1", "name": "find", "input": {"n": 1}},
    ]
    reply = reply_to(Answer(body={"content": blocks, "stop_reason": "tool_use"}))
    assert reply.output == "Let me look."
    assert reply.tool_calls == (ToolCall("find", {"n": 1}, "toolu_1"),)

    result = {"role": "tool", "tool_call_id": "toolu_1", "content": "found"}
    request = sent(messages=[HELLO, reply.message, result])
    assert request.body["messages"][1] == {"role": "assistant", "content": blocks}


@pytest.mark.parametrize(
    ("turn", "problem"),
    [
        ({"role": "tool", "content": "found"}, "tool_call_id"),
        ({"role": "assistant", "tool_calls": [made("a", "{oops")]}, "find are not a JSON object"),
        ({"role": "robot", "content": "Beep"}, "robot"),
        ({"role": "user", "content": [{"type": "image_url"}]}, "has no url"),
    ],
)
def test_a_turn_that_cannot_be_converted_is_named_and_not_sent(turn, problem):
    with Endpoint() as endpoint:
        error = failure("anthropic", base_url=endpoint.url, messages=[HELLO, turn])
    assert (error.failure, endpoint.requests) == ("permanent", [])
    assert problem in str(error)


def test_cache_reads_and_writes_are_counted_apart_from_input():
    usage = {
        "input_tokens": 10,
        "output_tokens": 5,
        "cache_read_input_tokens": 2000,
        "cache_creation_input_tokens": 300,
    }
    reply = reply_to(Answer("ok", usage=usage, model="m-2031"))
    assert reply.usage == Usage(input=10, output=5, cached_input=2000, cache_write=300)
    assert reply.models == ("m-2031",)
    assert reply_to(Answer("ok", usage=None)).usage is None


@pytest.mark.parametrize(
    ("reason", "params", "cap"),
    [
        ("end_turn", {}, None),
        ("stop_sequence", {}, None),
        ("max_tokens", {}, "max_tokens (4096)"),
        ("max_tokens", {"max_tokens": 8}, "max_tokens (8)"),
    ],
)
def test_an_empty_reply_is_an_answer_and_names_what_cut_it_short(reason, params, cap):
    reply = reply_to(Answer(finish_reason=reason), params=params)
    assert (reply.output, reply.truncated) == ("", cap)


SPEND_CAP = {"details": {"error_code": "enforced_spend_limit_reached"}}


@pytest.mark.parametrize(
    ("status", "kind", "rest", "expected"),
    [
        (400, "invalid_request_error", {"message": "prompt is too long"}, "rejected"),
        (400, "invalid_request_error", {"message": "Your credit balance is too low"}, "fatal"),
        (400, "invalid_request_error", {"message": "your specified API usage limits"}, "fatal"),
        (401, "authentication_error", {}, "fatal"),
        (402, "billing_error", {}, "fatal"),
        (403, "permission_error", {}, "fatal"),
        (404, "not_found_error", {}, "fatal"),
        (409, "conflict_error", {}, "transient"),
        (413, "request_too_large", {}, "unexplained"),
        (429, "rate_limit_error", {}, "throttled"),
        (429, "rate_limit_error", SPEND_CAP, "fatal"),
        (500, "api_error", {}, "transient"),
        (529, "overloaded_error", {}, "throttled"),
    ],
)
def test_each_of_the_apis_errors_is_classified(status, kind, rest, expected):
    said = {"type": kind, "message": "As documented", **rest}
    error = failure_on("anthropic", Answer(status=status, body={"type": "error", "error": said}))
    assert error.failure == expected
    assert f"{status}: {said['message']}" in str(error)


def test_a_chat_completion_is_a_malformed_reply():
    error = failure_on("anthropic", Answer(body={"choices": []}))
    assert error.failure == "permanent"
    assert "`content`" in str(error)


def test_a_call_to_an_mcp_server_is_recorded_and_awaits_no_result():
    used = {"type": "mcp_tool_use", "id": "m1", "name": "ask", "input": {"q": 1}}
    result = {"type": "mcp_tool_result", "tool_use_id": "m1", "is_error": True}
    blocks = [used, result | {"content": [text("down")]}, used | {"id": "m2"}, text("Sorry.")]
    reply = reply_to(Answer(extra={"content": blocks}))
    assert reply.tool_calls[0] == ToolCall("ask", {"q": 1}, "m1", result="down", failed=True)
    assert (reply.output, len(reply.tool_calls), reply.open_calls) == ("Sorry.", 2, [])

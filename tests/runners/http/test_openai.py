import pytest

from promptdiff.contracts.reply import ToolCall, Usage
from promptdiff.contracts.request import Function
from tests.support.calls import ask, exchange, failure_on
from tests.support.endpoint import Answer, Endpoint

HELLO = {"role": "user", "content": "Hello"}


def sent(**fields):
    return exchange("openai", **fields)[0]


def reply_to(answer, **fields):
    return exchange("openai", answer, **fields)[1]


def saying(finish_reason="stop", **message):
    return Answer(body={"choices": [{"message": message, "finish_reason": finish_reason}]})


def test_a_reply_carries_its_text_usage_and_reported_model():
    reply = reply_to(Answer("Hi", usage=(12, 3), model="m-2031"))
    assert (reply.output, reply.usage, reply.models) == ("Hi", Usage(12, 3), ("m-2031",))
    assert (reply.truncated, reply.cost_usd) == (None, None)


def test_nothing_is_sent_that_the_user_did_not_configure():
    request = sent(params={"max_completion_tokens": 50})
    assert request.path == "/v1/chat/completions"
    assert request.body == {"model": "m", "messages": [HELLO], "max_completion_tokens": 50}


def test_params_cannot_replace_the_model_or_messages_or_turn_streaming_on():
    params = {"model": "other", "messages": [], "stream": True, "stream_options": {}}
    assert sent(params=params).body == {"model": "m", "messages": [HELLO]}


def test_prompts_reach_the_model_byte_for_byte():
    text = ' {"a": {{b}}} \\frac{1}{2} ${HOME} %s\r\n\tü😀\x00 '
    request = sent(system=text, prompt=text)
    assert request.body["messages"] == [
        {"role": "system", "content": text},
        {"role": "user", "content": text},
    ]


def test_a_blank_system_prompt_is_left_out():
    assert sent(system=" \n").body["messages"] == [HELLO]


def test_the_key_is_a_bearer_token():
    assert sent(api_key="sk-key\n").headers["authorization"] == "Bearer sk-key"


def test_a_gateway_gets_the_path_before_its_query_its_own_header_and_no_bearer():
    with Endpoint() as endpoint:
        url = f"{endpoint.url}/deployments/a%2Fb/?api-version=2024-10-21"
        ask("openai", base_url=url, headers={"Api-Key": "secret"})
    [request] = endpoint.requests
    assert request.path == "/v1/deployments/a%2Fb/chat/completions?api-version=2024-10-21"
    assert request.headers["api-key"] == "secret"
    assert "authorization" not in request.headers


def test_images_go_before_the_text_of_the_last_user_message():
    messages = [{"role": "user", "content": "First"}, {"role": "assistant", "content": "Ok"}, HELLO]
    request = sent(messages=messages, images=[("image/png", b"one"), ("image/gif", b"two")])
    assert request.body["messages"][:2] == messages[:2]
    assert request.body["messages"][2]["content"] == [
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,b25l"}},
        {"type": "image_url", "image_url": {"url": "data:image/gif;base64,dHdv"}},
        {"type": "text", "text": "Hello"},
    ]
    assert messages[2] == {"role": "user", "content": "Hello"}


def test_functions_are_sent_as_tools_beside_those_in_params():
    find = {
        "name": "find",
        "description": "Finds",
        "parameters": {"type": "object"},
        "strict": True,
    }
    request = sent(functions=[Function(**find), Function("now")], params={"tools": [{"type": "x"}]})
    assert request.body["tools"] == [
        {"type": "function", "function": find},
        {"type": "function", "function": {"name": "now"}},
        {"type": "x"},
    ]


def test_null_content_with_tool_calls_is_an_answer():
    reply = reply_to(Answer(tool_calls=[("find", {"id": 7}), ("now", ""), ("cut", '{"id":')]))
    assert reply.output == ""
    assert reply.tool_calls == (
        ToolCall("find", {"id": 7}, "call_1"),
        ToolCall("now", {}, "call_2"),
        ToolCall("cut", '{"id":', "call_3"),
    )


def test_the_turn_to_send_back_keeps_reasoning_and_gives_each_call_an_id():
    made = {"function": {"name": "now", "arguments": "{}"}, "signature": "s"}
    reply = reply_to(saying(content=None, refusal=None, reasoning="Hm", tool_calls=[made, made]))
    first, second = (call.id for call in reply.tool_calls)
    assert first != second
    assert reply.message == {
        "role": "assistant",
        "content": None,
        "reasoning": "Hm",
        "tool_calls": [{"type": "function", "id": id_, **made} for id_ in (first, second)],
    }


def test_a_refusal_is_an_answer():
    assert reply_to(saying(content=None, refusal="I can't.")).output == "I can't."


def test_reasoning_is_no_part_of_the_output():
    parts = [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "Yes"}]
    assert reply_to(saying(content=parts, reasoning_content="Hm")).output == "Yes"


@pytest.mark.parametrize("content", [None, "", "Partial"])
@pytest.mark.parametrize(
    ("params", "cap"),
    [
        ({"max_completion_tokens": 64}, "max_completion_tokens (64)"),
        ({"max_tokens": 8}, "max_tokens (8)"),
        ({}, "the endpoint's own token limit"),
    ],
)
def test_a_reply_cut_short_names_the_cap(content, params, cap):
    reply = reply_to(Answer(content, finish_reason="length"), params=params)
    assert (reply.output, reply.truncated) == (content or "", cap)


def test_blank_reasoning_is_sent_back_too():
    reply = reply_to(Answer(tool_calls=[("now", {})], reasoning=""))
    assert reply.message["reasoning_content"] == ""


@pytest.mark.parametrize(("given", "kept"), [("chatcmpl-Bl93jt",) * 2, ("chatcmpl-269", "")])
def test_a_reply_has_the_providers_id_unless_that_repeats_by_chance(given, kept):
    assert reply_to(Answer("ok", id=given)).id == kept


@pytest.mark.parametrize(
    ("counts", "usage"),
    [
        ({"prompt_tokens_details": {"cached_tokens": 60}}, Usage(40, 5, 60)),
        ({"prompt_tokens_details": {"cache_write_tokens": 30}}, Usage(70, 5, 0, 30)),
        ({"prompt_tokens_details": None, "total_tokens": 125}, Usage(100, 25)),
    ],
)
def test_token_counts_do_not_overlap(counts, usage):
    answer = Answer("ok", usage={"prompt_tokens": 100, "completion_tokens": 5, **counts})
    assert reply_to(answer).usage == usage


@pytest.mark.parametrize("usage", [None, {}])
def test_missing_usage_is_not_zero_usage(usage):
    assert reply_to(Answer("ok", usage=usage)).usage is None


@pytest.mark.parametrize(
    "answer",
    [Answer(body=body) for body in ([], {}, {"choices": []}, {"choices": [{"text": "ok"}]})]
    + [saying(None, content=None), saying(content=7)],
)
def test_a_malformed_reply_is_never_a_sample(answer):
    error = failure_on("openai", answer)
    assert error.failure == "permanent"
    assert "malformed" in str(error)


def test_an_answer_that_broke_off_with_an_error_is_worth_another_try():
    assert failure_on("openai", saying("error", content="Half")).failure == "transient"


def test_a_finished_reply_with_no_content_is_an_empty_answer():
    assert reply_to(saying(role="assistant")).output == ""

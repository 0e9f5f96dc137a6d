import copy
import json

import pytest

from promptdiff.contracts.reply import ToolCall, Usage
from promptdiff.contracts.request import Function
from promptdiff.errors import Refusal
from promptdiff.runners.outcomes import UNKNOWN_REASON, outcome_of_reason
from promptdiff.runners.registry import RUNNERS
from promptdiff.suite.arm.built_requests import read_request
from tests.support.aws import address, check_request, converse_operation, conversed, refused
from tests.support.calls import call_of, exchange, failure, failure_on
from tests.support.chats import with_vars, write_chat
from tests.support.endpoint import Answer, Endpoint
from tests.support.evaluations import evaluate, job_of
from tests.support.project import SUITE, scenario

KEY = {"api_key": "a-bedrock-api-key"}
NOVA = "amazon.nova-pro-v1:0"
HELLO = {"role": "user", "content": [{"text": "Hello"}]}
FIND = {"toolSpec": {"name": "find", "inputSchema": {"json": {"type": "object", "properties": {}}}}}
CACHED = {"cachePoint": {"type": "default", "ttl": "1h"}}
THOUGHT = {"reasoningContent": {"reasoningText": {"text": "Hm", "signature": "signed"}}}
USE = {"toolUse": {"toolUseId": "t1", "name": "find", "input": {"id": 7}}}


def sent(**fields):
    return check_request(exchange("bedrock", conversed("ok"), **KEY, **fields)[0].body)


def reply_to(answer, **fields):
    return exchange("bedrock", answer, **KEY, **fields)[1]


@pytest.fixture
def on_bedrock(folder, monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", KEY["api_key"])
    return {"runner": "bedrock", "model": NOVA, "baseUrl": address(folder.endpoint)}


def test_a_request_holds_the_prompt_and_nothing_else():
    request, _ = exchange("bedrock", conversed("ok"), model=NOVA, system="Be brief.", **KEY)
    assert request.path == "/v1/model/amazon.nova-pro-v1%3A0/converse"
    assert request.headers["authorization"] == "Bearer a-bedrock-api-key"
    assert check_request(request.body) == {"system": [{"text": "Be brief."}], "messages": [HELLO]}


def test_the_usual_settings_are_converted_and_the_rest_go_to_the_model():
    schema = {"type": "json_schema", "json_schema": {"name": "a", "schema": {"type": "object"}}}
    params = {"max_tokens": 9, "temperature": 0, "top_p": 0.5, "stop": "END", "top_k": 3}
    params |= {"inferenceConfig": {"topP": 0.9}, "serviceTier": {"type": "flex"}, "stream": True}
    params |= {"tool_choice": "required", "response_format": schema, "messages": []}
    body = sent(params=params, functions=[Function("find")])
    structure = {"jsonSchema": {"name": "a", "schema": '{"type": "object"}'}}
    assert body == {
        "messages": [HELLO],
        "inferenceConfig": {
            "maxTokens": 9,
            "temperature": 0,
            "topP": 0.9,
            "stopSequences": ["END"],
        },
        "additionalModelRequestFields": {"top_k": 3},
        "serviceTier": {"type": "flex"},
        "toolConfig": {"tools": [FIND], "toolChoice": {"any": {}}},
        "outputConfig": {"textFormat": {"type": "json_schema", "structure": structure}},
    }


def test_anthropics_own_output_format_goes_to_the_model():
    params = {"output_config": {"format": {"type": "json_schema", "schema": {}}}}
    assert sent(params=params) == {"messages": [HELLO], "additionalModelRequestFields": params}


def test_every_field_of_the_api_can_be_set():
    names = set(converse_operation().input_shape.members) - {"modelId", "messages"}
    request, _ = exchange("bedrock", conversed("ok"), params={n: {n: 1} for n in names}, **KEY)
    assert all(request.body[name] == {name: 1} for name in names)


@pytest.mark.parametrize(
    "params",
    [{"tool_choice": "none"}, {"response_format": {"type": "json_object"}}, {"toolConfig": "a"}],
)
def test_a_setting_with_no_equivalent_is_refused_before_a_call(params, model):
    error = failure("bedrock", base_url=model.url, params=params, **KEY)
    assert (error.failure, model.requests) == ("fatal", [])
    assert next(iter(params)) in str(error)


def test_turns_become_blocks_in_alternating_turns():
    cached = {"type": "text", "text": "Rules", "cache_control": {"type": "ephemeral", "ttl": "1h"}}
    made = {"id": "t1", "function": {"name": "find", "arguments": '{"id": 7}'}}
    messages = [
        {"role": "developer", "content": [cached]},
        {"role": "user", "content": "Hello"},
        {"role": "assistant", "content": " ", "tool_calls": [made]},
        {"role": "tool", "tool_call_id": "t1", "content": "Found"},
        {"role": "user", "content": "And this?"},
    ]
    body = sent(messages=messages, images=[("image/png", b"PNG")], functions=[Function("find")])
    result = {"toolResult": {"toolUseId": "t1", "content": [{"text": "Found"}]}}
    image = {"image": {"format": "png", "source": {"bytes": "UE5H"}}}
    assert body["system"] == [{"text": "Rules"}, CACHED]
    assert body["messages"] == [
        HELLO,
        {"role": "assistant", "content": [USE]},
        {"role": "user", "content": [result, image, {"text": "And this?"}]},
    ]


@pytest.mark.parametrize(
    ("part", "problem"),
    [
        ({"type": "image_url", "image_url": {"url": "https://a.example/b.png"}}, "fetches no"),
        ({"type": "input_audio", "input_audio": {}}, "no part of the type input_audio"),
    ],
)
def test_a_part_with_no_equivalent_is_named(part, problem, model):
    messages = [{"role": "user", "content": [part]}]
    assert problem in str(failure("bedrock", base_url=model.url, messages=messages, **KEY))


@pytest.mark.parametrize("picture", ["UE5H", "data:image/jpeg;base64,UE5H"])
def test_a_chat_file_may_be_in_converses_own_shape(folder, on_bedrock, picture):
    image = {"image": {"format": "jpg", "source": {"bytes": "{{picture}}"}}}
    structure = {"jsonSchema": {"schema": "{}"}}
    chat = {
        "system": [{"text": "Be brief."}],
        "messages": [{"role": "user", "content": [image, {"text": "What is {{it}}?"}]}],
        "inferenceConfig": {"maxTokens": 9, "topP": 0.5, "stopSequences": ["END"]},
        "toolConfig": {"tools": [FIND, CACHED], "toolChoice": {"any": {}}},
        "outputConfig": {"textFormat": {"type": "json_schema", "structure": structure}},
        "additionalModelRequestFields": {"top_k": 3},
        "guardrailConfig": {"guardrailIdentifier": "g", "guardrailVersion": "1"},
        "serviceTier": {"type": "flex"},
    }
    values = with_vars(picture=picture, it="this") | {"name": "a"}
    write_chat(folder, "chat.json", json.dumps(chat), values, **on_bedrock)
    request = job_of(folder.path / SUITE).scenarios[0].proposed
    body = sent(messages=request.messages, functions=request.functions, params=request.params)
    assert body | {"messages": []} == chat | {"messages": []}
    assert body["messages"][0]["content"] == [
        {"image": {"format": "jpeg", "source": {"bytes": "UE5H"}}},
        {"text": "What is this?"},
    ]


def test_a_build_may_print_a_converse_request_with_its_model():
    settings = {"inferenceConfig": {"maxTokens": 9}, "toolConfig": {"tools": [FIND]}}
    request = {"system": [{"text": "Be brief."}], "messages": [HELLO], **settings}
    built = read_request(copy.deepcopy(request) | {"modelId": NOVA}, "request 1")
    assert built.model == NOVA
    assert sent(system=built.system, messages=built.messages, params=built.params) == request


def test_a_reply_gives_its_text_calls_and_usage():
    cited = {"citationsContent": {"content": [{"text": " cited"}]}}
    searched = {"toolUse": USE["toolUse"] | {"type": "server_tool_use"}}
    usage = {"cacheReadInputTokens": 100, "cacheWriteInputTokens": 30}
    usage["cacheDetails"] = [{"ttl": "1h", "inputTokens": 20}, {"ttl": "5m", "inputTokens": 10}]
    blocks = (THOUGHT, "Text", cited, searched, USE)
    reply = reply_to(conversed(*blocks, usage=usage, serviceTier={"type": "flex"}))
    assert (reply.output, reply.tool_calls) == ("Text cited", (ToolCall("find", {"id": 7}, "t1"),))
    assert reply.usage == Usage(10, 5, 100, 30, cache_write_1h=20, service_tier="flex")


def test_reasoning_goes_back_unless_it_has_no_signature():
    unsigned = {"reasoningContent": {"reasoningText": {"text": "Hm"}}}
    hidden = {"reasoningContent": {"redactedContent": "SG0="}}
    reply = reply_to(conversed(unsigned, THOUGHT, hidden, "Hi"))
    assert reply.message["content"] == [THOUGHT, hidden, {"text": "Hi"}]


def test_every_stop_reason_is_known_and_a_cap_is_named():
    reasons = converse_operation().output_shape.members["stopReason"].enum
    assert UNKNOWN_REASON not in map(outcome_of_reason, reasons)
    capped = reply_to(conversed("Cut", reason="max_tokens"), params={"max_tokens": 3})
    assert capped.truncated == "maxTokens (3)"
    assert "content filter" in reply_to(conversed("No", reason="guardrail_intervened")).rejected


@pytest.mark.parametrize(
    ("status", "kind", "message", "expected"),
    [
        (400, "ValidationException", "Input is too long for requested model.", "rejected"),
        (400, "ValidationException", "Something else", "unexplained"),
        (400, "ServiceQuotaExceededException", "Over", "throttled"),
        (403, "AccessDeniedException", "No", "fatal"),
        (408, "ModelTimeoutException", "Slow", "transient"),
        (429, "ThrottlingException", "Too many tokens, please wait", "throttled"),
    ],
)
def test_an_error_is_sorted_by_its_cause(status, kind, message, expected):
    error = failure_on("bedrock", refused(status, kind, message=message), **KEY)
    assert error.failure == expected
    assert f"{kind}: {message}" in str(error)


def test_a_path_that_aws_lacks_stops_the_evaluation():
    unknown = {"Output": {"__type": "com.amazon.coral.service#UnknownOperationException"}}
    error = failure_on("bedrock", Answer(body=unknown), **KEY)
    assert error.failure == "fatal" and "End baseUrl after its host" in str(error)


def test_doctor_sends_no_message_and_never_says_that_a_key_works():
    def diagnose(answer):
        with Endpoint(lambda request: answer) as endpoint:
            found = RUNNERS["bedrock"].create().diagnose(call_of(base_url=endpoint.url, **KEY))
        assert [request.body["messages"] for request in endpoint.requests] == [[]]
        return found

    assert "Only a call shows" in diagnose(refused(400, "ValidationException", message="1 error"))
    with pytest.raises(Refusal, match="malformed reply"):
        diagnose(Answer(body={"status": "up"}))
    with pytest.raises(Refusal, match="AccessDeniedException: Bad key"):
        diagnose(refused(403, "AccessDeniedException", Message="Bad key"))


def test_an_evaluation_sends_reasoning_back_and_is_priced_as_aws_prices_it(folder, on_bedrock):
    def script(request):
        if len(check_request(request.body)["messages"]) == 1:
            return conversed(THOUGHT, USE, reason="tool_use")
        assert request.body["messages"][1]["content"] == [THOUGHT, USE]
        return conversed("right")

    folder.endpoint.script = script
    folder.write("prompts/functions.json", json.dumps({"tools": [FIND]}))
    scenarios = [scenario("a", toolResults={"find": "Found"})]
    result = evaluate(folder, **on_bedrock, functions="functions.json", scenarios=scenarios)
    assert not result.errors and result.calls == len(folder.endpoint.requests) > 0
    assert result.cost_usd == pytest.approx(result.calls * (10 * 0.8 + 5 * 3.2) / 1e6)


def test_a_suite_must_name_its_region(folder, on_bedrock, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    with pytest.raises(Refusal, match="needs its own `baseUrl`, which names the region"):
        evaluate(folder, **on_bedrock | {"baseUrl": None})
    with pytest.raises(Refusal, match="Write one like https://bedrock-runtime"):
        evaluate(folder, **on_bedrock | {"baseUrl": "eu-west-1"})

import asyncio

import pytest

from promptdiff.contracts.reply import Usage
from promptdiff.runners.app.apis import target_of
from promptdiff.runners.app.runner import ForwardingRunner
from promptdiff.runners.protocol import Call, Forwarded, RunnerError
from tests.support.endpoint import Answer
from tests.support.streams import as_asked, events

CHAT = ("openai", "/v1/chat/completions")
GEMINI = "/v1beta/models/m"
CALLS = {
    "chat": (*CHAT, {}, "/v1/chat/completions"),
    "responses": ("openai", "/v1/responses", {}, "/v1/responses"),
    "messages": ("anthropic", "/v1/messages", {"beta": "true"}, "/v1/messages?beta=true"),
    "messages with no version": ("anthropic", "/messages", {}, "/v1/messages"),
    "gemini": ("gemini", f"{GEMINI}:generateContent", {}, f"{GEMINI}:generateContent"),
    **{
        f"gemini as {form}": ("gemini", path, {"alt": form}, f"{path}?alt={form}")
        for form in ("sse", "json")
        for path in [f"{GEMINI}:streamGenerateContent"]
    },
}


def forward(model, provider, path, query=None, **body):
    body = {"model": "m", **body}
    extra = target_of(provider, path).api.stream_params if body.get("stream") else {}
    call = Call(
        model="m",
        base_url=model.url.removesuffix("/v1" * (provider != "openai")),
        messages=(),
        params={**extra, **body},
        api_key="the-real-key",
        forwarded=Forwarded(provider, path, query or {}, {"x-own": "1"}, "m", body, extra),
    )

    async def run(runner):
        try:
            return await runner.call(call)
        finally:
            await runner.close()

    return asyncio.run(run(ForwardingRunner()))


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("provider", "path", "query", "sent_to"), CALLS.values(), ids=CALLS)
def test_each_api_is_passed_on_and_read(model, provider, path, query, sent_to, stream):
    model.script = as_asked(lambda r: Answer("Héllo\u2028", tool_calls=[("find", {"order": 7})]))
    reply = forward(model, provider, path, query, stream=stream)
    assert (reply.output, reply.usage) == ("Héllo\u2028", Usage(input=10, output=5))
    assert [(made.name, made.arguments) for made in reply.tool_calls] == [("find", {"order": 7})]
    (request,) = model.requests
    assert (request.path, request.headers["x-own"]) == (sent_to, "1")
    header = {"openai": "authorization", "anthropic": "x-api-key", "gemini": "x-goog-api-key"}
    assert request.headers[header[provider]].removeprefix("Bearer ") == "the-real-key"


def test_the_usage_chunk_reaches_only_an_application_that_asked_for_it(model):
    model.script = as_asked(lambda r: "ok")
    asked = forward(model, *CHAT, stream=True, stream_options={"include_usage": True})
    unasked = forward(model, *CHAT, stream=True)
    assert asked.usage == unasked.usage == Usage(input=10, output=5)
    assert (b"usage" in asked.raw.body, b"usage" in unasked.raw.body) == (True, False)
    assert unasked.raw.body.endswith(b"data: [DONE]\n\n")


@pytest.mark.parametrize(
    ("call", "sent", "failure"),
    [
        (CHAT, {"choices": [{"delta": {"content": "Hel"}}]}, "transient"),
        (CHAT, {"choices": "none"}, "transient"),
        (("openai", "/v1/responses"), {"type": "response.created"}, "transient"),
        (("anthropic", "/messages"), {"type": "message_start", "message": {}}, "transient"),
        (("anthropic", "/messages"), {"error": {"type": "overloaded_error"}}, "throttled"),
        (("anthropic", "/messages"), {"error": {"type": "api_error"}}, "transient"),
        (("gemini", f"{GEMINI}:streamGenerateContent"), {"candidates": [{}]}, "transient"),
    ],
)
def test_a_stream_that_breaks_off_is_the_providers_failure(model, call, sent, failure):
    model.script = lambda request: events(sent)
    with pytest.raises(RunnerError) as raised:
        forward(model, *call, stream=True)
    assert raised.value.failure == failure


def test_a_refusal_of_the_request_goes_to_the_application_without_the_key(model):
    model.script = lambda r: Answer("maximum context length, for the-real-key", status=400)
    reply = forward(model, *CHAT)
    assert reply.rejected and reply.raw.status == 400
    assert b"maximum context length" in reply.raw.body and b"the-real-key" not in reply.raw.body


def test_embeddings_are_billed_whatever_their_encoding(model):
    data = [{"embedding": "AACAPw=="}] * 2
    model.script = lambda r: Answer(body={"data": data, "usage": {"prompt_tokens": 8}})
    assert forward(model, "openai", "/v1/embeddings").usage == Usage(input=8)


@pytest.mark.parametrize(
    ("provider", "path"),
    [
        ("openai", "/v1/files"),
        ("openai", "/v1/chat/completions/../../files"),
        ("anthropic", "/v1/messages/batches"),
        ("gemini", "/v1beta/models/../files:generateContent"),
        ("other", "/v1/chat/completions"),
    ],
)
def test_no_other_path_is_passed_on(provider, path):
    assert target_of(provider, path) is None

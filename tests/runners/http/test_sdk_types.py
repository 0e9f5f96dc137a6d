"""Our requests, and the scripted endpoint's replies, against the official SDKs' types."""

import json
import types
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import pytest

from promptdiff.contracts.request import Function
from promptdiff.runners.outcomes import UNKNOWN_REASON, outcome_of_reason
from promptdiff.runners.registry import RUNNERS
from tests.support.calls import exchange
from tests.support.endpoint import Answer

pytestmark = pytest.mark.slow

APIS = {
    "chat": ("openai", {}),
    "responses": ("openai", {"api": "responses"}),
    "messages": ("anthropic", {}),
}
MADE = {"id": "c1", "type": "function", "function": {"name": "now", "arguments": "{}"}}
HELLO = {"role": "user", "content": "Hello"}
SCHEMA = {"name": "a", "schema": {"type": "object"}, "strict": True}
CALLS = {
    "plain": {"system": "Be brief.", "params": {"max_tokens": 50}},
    "images": {"images": [("image/png", b"one")]},
    "functions": {"functions": [Function("now"), Function("f", "F", {"type": "object"}, True)]},
    "turns": {
        "messages": [
            HELLO,
            {"role": "assistant", "content": "Wait.", "tool_calls": [MADE]},
            {"role": "tool", "tool_call_id": "c1", "content": "noon"},
            {"role": "user", "content": [{"type": "text", "text": "And now?"}]},
            {"role": "system", "content": "Answer in French."},
        ]
    },
}
ANSWERS = {
    "text": Answer("Hi"),
    "calls": Answer("Wait.", [("now", {"a": 1})], reasoning="Hm"),
    "capped": Answer("Ha", finish_reason="length"),
}


def sdk_types(api):
    """The request's and the reply's."""
    import anthropic.types.message_create_params as messages
    import openai.types.chat.completion_create_params as chat
    import openai.types.responses.response_create_params as responses
    from anthropic.types import Message
    from openai.types.chat import ChatCompletion
    from openai.types.responses import Response

    return {
        "chat": (chat.CompletionCreateParamsNonStreaming, ChatCompletion),
        "responses": (responses.ResponseCreateParamsNonStreaming, Response),
        "messages": (messages.MessageCreateParamsNonStreaming, Message),
    }[api]


def fits(value, kind):
    """Stricter than pydantic, which ignores unknown keys and does not look inside an Iterable."""
    from typing import NotRequired, Required

    from typing_extensions import get_type_hints, is_typeddict

    origin, arguments = get_origin(kind), get_args(kind)
    if is_typeddict(kind):
        hints = get_type_hints(kind, include_extras=True)
        required = {name for name, hint in hints.items() if get_origin(hint) is Required}
        return (
            isinstance(value, dict)
            and required <= value.keys() <= hints.keys()
            and all(fits(item, hints[name]) for name, item in value.items())
        )
    if origin in (Required, NotRequired, Annotated):
        return fits(value, arguments[0])
    if origin in (Union, types.UnionType):
        return any(fits(value, each) for each in arguments)
    if origin is Literal:
        return value in arguments
    if origin in (list, Iterable, Sequence):
        return isinstance(value, list) and all(fits(item, arguments[0]) for item in value)
    return kind is Any or isinstance(value, int | float if kind is float else origin or kind)


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("call", CALLS)
def test_a_request_fits_the_sdks_type(api, call):
    runner, fields = APIS[api]
    body, kind = exchange(runner, **fields, **CALLS[call])[0].body, sdk_types(api)[0]
    assert fits(body, kind)
    assert not fits(json.loads(json.dumps(body).replace('"role"', '"rôle"')), kind)


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_structured_output_fits_the_sdks_type(api):
    params = {
        "response_format": {"type": "json_schema", "json_schema": SCHEMA},
        "reasoning_effort": "low",
        "tool_choice": {"type": "function", "function": {"name": "now"}},
    }
    assert fits(exchange("openai", params=params, **APIS[api][1])[0].body, sdk_types(api)[0])


@pytest.mark.parametrize("api", ["responses", "messages"])
def test_a_turn_that_is_sent_back_with_its_reasoning_fits_the_sdks_type(api):
    runner, fields = APIS[api]
    _, reply = exchange(runner, ANSWERS["calls"], **fields)
    result = {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": "noon"}
    request, _ = exchange(runner, messages=[HELLO, reply.message, result], **fields)
    assert fits(request.body, sdk_types(api)[0])


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("answer", ANSWERS)
def test_the_scripted_endpoints_reply_fits_the_sdks_type(api, answer):
    runner, fields = APIS[api]
    _, reply = exchange(runner, ANSWERS[answer], **fields)
    assert sdk_types(api)[1].model_validate(reply.raw, strict=True).id == reply.id


def literals(kind):
    if get_origin(kind) is Literal:
        return set(get_args(kind))
    return set().union(*map(literals, get_args(kind)))


def test_the_table_has_every_reason_that_the_sdks_list():
    from anthropic.types import StopReason
    from openai.types.chat.chat_completion import Choice
    from openai.types.responses.response import IncompleteDetails

    fields = Choice.model_fields["finish_reason"], IncompleteDetails.model_fields["reason"]
    reasons = literals(StopReason).union(*(literals(field.annotation) for field in fields))
    unknown = {reason for reason in reasons if outcome_of_reason(reason) is UNKNOWN_REASON}
    assert unknown == {"steered"}  # it happens only over a WebSocket


def test_the_models_that_init_writes_are_listed_and_not_due_for_shutdown():
    import inspect

    from anthropic.resources.messages import DEPRECATED_MODELS
    from anthropic.types import Model
    from openai.types.shared import chat_model

    assert RUNNERS["anthropic"].usual_model in literals(Model) - DEPRECATED_MODELS.keys()
    listed, deprecated = inspect.getsource(chat_model).split("Deprecated values")
    name = f'"{RUNNERS["openai"].usual_model}"'
    assert name in listed and name not in deprecated

"""Requests and replies of the chat-completions API."""

import re
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from promptdiff.contracts.reply import Reply, ToolCall
from promptdiff.contracts.request import Function, Message
from promptdiff.runners.http.endings import ended
from promptdiff.runners.http.exchange import Exchange
from promptdiff.runners.http.failures import failure_of
from promptdiff.runners.http.openai_billing import Counts, reported_cost, usage_of
from promptdiff.runners.messages import parse_arguments, with_images
from promptdiff.runners.outcomes import outcome_of_reason
from promptdiff.runners.protocol import Call

PATH = "/chat/completions"
# ollama draws its ids from a thousand numbers, so two replies often have the same one.
_REUSED_ID = re.compile(r"chatcmpl-\d{1,3}")


class _Function(Struct):
    name: str
    arguments: Any = None


class _ToolCall(Struct):
    function: _Function
    id: str | None = None


class _Part(Struct):
    type: str = "text"
    text: str = ""


class _Message(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[_ToolCall] | None = None
    reasoning: Any = None
    reasoning_content: Any = None


class _Choice(Struct):
    message: _Message = field(default_factory=_Message)  # Gemini leaves out one that it filtered
    finish_reason: str | None = None
    # OpenRouter passes on the provider's own reason and error.
    native_finish_reason: str | None = None
    error: Any = None


class _Completion(Struct):
    choices: list[_Choice]
    id: str | int | None = None
    model: str | None = None
    usage: Counts | None = None
    service_tier: str | None = None
    system_fingerprint: str | None = None
    timings: Any = None  # llama.cpp's


def body_of(call: Call) -> dict[str, Any]:
    system = [{"role": "system", "content": call.system}] if call.system.strip() else []
    messages = [*system, *with_images(call.messages, call.images)]
    body = {**call.params, "model": call.model, "messages": messages}
    if call.functions:
        body["tools"] = [*map(_tool, call.functions), *(call.params.get("tools") or ())]
    return body


def _tool(function: Function) -> dict[str, Any]:
    return {"type": "function", "function": replace(function, extra={}), **function.extra}


def reply_of(exchange: Exchange) -> Reply:
    completion = exchange.read(_Completion)
    if not completion.choices:
        raise exchange.malformed("no choices")
    choice = completion.choices[0]
    reason = choice.finish_reason
    if outcome_of_reason(choice.native_finish_reason).effect == "rejected":
        reason = choice.native_finish_reason
    elif choice.error:
        error = msgspec.json.encode({"error": choice.error})
        raise failure_of(exchange.call, exchange.place, 200, {}, error)
    if reason is None and _is_empty(choice.message):
        raise exchange.malformed("no content, refusal or tool call")
    turn = len(exchange.call.messages)
    tool_calls = tuple(
        ToolCall(
            made.function.name,
            parse_arguments(made.function.arguments),
            made.id or f"call_{turn}_{index}",
        )
        for index, made in enumerate(choice.message.tool_calls or ())
    )
    identity = str(completion.id or "")
    reply = Reply(
        output=_text(choice.message),
        latency_ms=exchange.latency_ms,
        tool_calls=tool_calls,
        usage=usage_of(completion.usage, completion.service_tier),
        cost_usd=reported_cost(exchange.raw),
        models=(completion.model or exchange.call.model,),
        id="" if _REUSED_ID.fullmatch(identity) else identity,
        self_hosted=completion.system_fingerprint == "fp_ollama" or bool(completion.timings),
        message=_turn(exchange.raw["choices"][0].get("message", {}), tool_calls),
        raw=exchange.raw,
    )
    return ended(reply, reason, exchange)


def _is_empty(message: _Message) -> bool:
    others = (message.refusal, message.tool_calls, message.reasoning, message.reasoning_content)
    return message.content is None and not any(others)


def _text(message: _Message) -> str:
    content = message.content
    if isinstance(content, list):
        content = "".join(part.text for part in content if part.type == "text")
    return content or message.refusal or ""


def _turn(message: Message, tool_calls: tuple[ToolCall, ...]) -> Message:
    """The turn to send back. Providers need their reasoning unchanged, even if it is blank."""
    turn = {"role": "assistant", "content": message.get("content")}
    turn |= {key: value for key, value in message.items() if value or value == ""}
    if tool_calls:
        turn["tool_calls"] = [
            {"type": "function", **sent, "id": parsed.id}
            for sent, parsed in zip(message["tool_calls"], tool_calls, strict=True)
        ]
    return turn

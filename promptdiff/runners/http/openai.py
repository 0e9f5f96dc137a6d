"""The `openai` runner: any endpoint that speaks chat completions."""

from typing import Any

import httpx
from msgspec import Struct
from msgspec.structs import replace

from promptdiff.contracts.reply import Reply, ToolCall, Usage
from promptdiff.contracts.request import Function, Message
from promptdiff.runners.http.connections import Connections
from promptdiff.runners.http.exchange import Exchange, post, url_under
from promptdiff.runners.http.probe import probe
from promptdiff.runners.messages import parse_arguments, with_images
from promptdiff.runners.protocol import Call, Runner, RunnerError

DEFAULT_BASE_URL = "https://api.openai.com/v1"
TOKEN_CAPS = ("max_completion_tokens", "max_tokens")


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
    message: _Message
    finish_reason: str | None = None


class _PromptDetails(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _PromptDetails | None = None


class _Completion(Struct):
    choices: list[_Choice]
    model: str | None = None
    usage: _Usage | None = None


class OpenAIRunner(Runner):
    def __init__(self) -> None:
        self._connections = Connections()

    async def call(self, call: Call) -> Reply:
        url = _url(call, "/chat/completions")
        return _reply(await post(self._connections, call, url, _headers(call), _body(call)))

    def diagnose(self, call: Call) -> str:
        return probe(call, _url(call, "/models"), _headers(call))

    async def close(self) -> None:
        await self._connections.close()


def _url(call: Call, path: str) -> httpx.URL:
    return url_under(call.base_url or DEFAULT_BASE_URL, path)


def _headers(call: Call) -> dict[str, str]:
    key = (call.api_key or "").strip()
    return {"authorization": f"Bearer {key}"} if key else {}


def _body(call: Call) -> dict[str, Any]:
    system = [{"role": "system", "content": call.system}] if call.system.strip() else []
    messages = [*system, *with_images(call.messages, call.images)]
    body = {**call.params, "model": call.model, "messages": messages}
    if call.functions:
        body["tools"] = [*map(_tool, call.functions), *(call.params.get("tools") or ())]
    return body


def _tool(function: Function) -> dict[str, Any]:
    return {"type": "function", "function": replace(function, extra={}), **function.extra}


def _reply(exchange: Exchange) -> Reply:
    completion = exchange.read(_Completion)
    if not completion.choices:
        raise exchange.malformed("no choices")
    choice = completion.choices[0]
    if choice.finish_reason == "error":
        raise RunnerError(f"{exchange.place} failed in the middle of its answer", "transient")
    if not _is_answer(choice):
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
    return Reply(
        output=_text(choice.message),
        latency_ms=exchange.latency_ms,
        tool_calls=tool_calls,
        usage=_usage(completion.usage),
        models=(completion.model or exchange.call.model,),
        truncated=_cap(exchange.call, choice.finish_reason),
        message=_turn(exchange.raw["choices"][0]["message"], tool_calls),
        raw=exchange.raw,
    )


def _is_answer(choice: _Choice) -> bool:
    """Whether the reply has any content, or says why it has none."""
    message = choice.message
    return (
        message.content is not None
        or any((message.refusal, message.tool_calls, message.reasoning, message.reasoning_content))
        or choice.finish_reason in ("length", "content_filter")
    )


def _text(message: _Message) -> str:
    content = message.content
    if isinstance(content, list):
        content = "".join(part.text for part in content if part.type == "text")
    return content or message.refusal or ""


def _turn(message: Message, tool_calls: tuple[ToolCall, ...]) -> Message:
    """The turn to send back. Providers need their reasoning and signature fields unchanged."""
    turn = {"role": "assistant", "content": message.get("content")}
    turn |= {key: value for key, value in message.items() if value}
    if tool_calls:
        turn["tool_calls"] = [
            {"type": "function", **sent, "id": parsed.id}
            for sent, parsed in zip(message["tool_calls"], tool_calls, strict=True)
        ]
    return turn


def _usage(usage: _Usage | None) -> Usage | None:
    if usage is None or usage.prompt_tokens is None:
        return None
    details = usage.prompt_tokens_details or _PromptDetails()
    cached, written = details.cached_tokens or 0, details.cache_write_tokens or 0
    # Some providers count reasoning in the total only, and bill it as output.
    output = max(usage.completion_tokens or 0, (usage.total_tokens or 0) - usage.prompt_tokens)
    return Usage(max(0, usage.prompt_tokens - cached - written), output, cached, written)


def _cap(call: Call, finish_reason: str | None) -> str | None:
    if finish_reason == "content_filter":
        return "the provider's content filter"
    if finish_reason != "length":
        return None
    for name in TOKEN_CAPS:
        if call.params.get(name) is not None:
            return f"{name} ({call.params[name]})"
    return "the endpoint's own token limit"

"""The `anthropic` runner: the Messages API."""

from collections.abc import Iterator
from typing import Any

import httpx
from msgspec import Struct
from msgspec.structs import replace

from promptdiff.contracts.reply import Reply, ToolCall, Usage
from promptdiff.contracts.request import Function, text_of
from promptdiff.runners.http.connections import Connections
from promptdiff.runners.http.endings import ended
from promptdiff.runners.http.exchange import Exchange, post, url_under
from promptdiff.runners.http.openai_billing import reported_cost
from promptdiff.runners.http.probe import probe
from promptdiff.runners.http.turns import MadeCall, Turn, conversation
from promptdiff.runners.messages import DATA_URI, Part, parse_arguments, parts_of, with_images
from promptdiff.runners.protocol import Call, Runner, RunnerError
from promptdiff.runners.registry import PROVIDERS

DEFAULT_BASE_URL = PROVIDERS["anthropic"].url
API_VERSION = "2023-06-01"
DEFAULT_MAX_TOKENS = 4096  # the API has no default of its own


class _Block(Struct):
    type: str
    text: str = ""
    id: str = ""
    name: str = ""
    input: Any = None
    tool_use_id: str = ""
    content: Any = None
    is_error: bool = False


class _CacheWrites(Struct):
    ephemeral_1h_input_tokens: int | None = None


class _ServerTools(Struct):
    web_search_requests: int | None = None


class _OutputDetails(Struct):
    thinking_tokens: int | None = None


class _Usage(Struct):
    input_tokens: int | None = None  # leaves out cache reads and writes
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_creation: _CacheWrites | None = None
    server_tool_use: _ServerTools | None = None
    output_tokens_details: _OutputDetails | None = None
    service_tier: str | None = None
    speed: str | None = None


class _Answer(Struct):
    content: list[_Block]
    id: str | None = None
    model: str | None = None
    stop_reason: str | None = None
    usage: _Usage | None = None


class AnthropicRunner(Runner):
    def __init__(self) -> None:
        self._connections = Connections()

    async def call(self, call: Call) -> Reply:
        url = _url(call, "/messages")
        return reply_of(await post(self._connections, call, url, _headers(call), _body(call)))

    def diagnose(self, call: Call) -> str:
        return probe(call, _url(call, "/models"), _headers(call))

    async def close(self) -> None:
        await self._connections.close()


def _url(call: Call, path: str) -> httpx.URL:
    return url_under(call.base_url or DEFAULT_BASE_URL, path, version="/v1")


def _headers(call: Call) -> dict[str, str]:
    key = (call.api_key or "").strip()
    return {"anthropic-version": API_VERSION} | ({"x-api-key": key} if key else {})


def _body(call: Call) -> dict[str, Any]:
    try:
        system, turns = conversation(with_images(call.messages, call.images), _of_turn)
    except ValueError as error:
        raise RunnerError(
            f"`messages` cannot be sent to the Messages API: {error}", "permanent"
        ) from None
    messages = [turn | {"content": _compact(turn["content"])} for turn in turns]
    body = {"max_tokens": DEFAULT_MAX_TOKENS, **call.params}
    body |= {"model": call.model, "messages": messages}
    if system := _blocks(call.system) + system:
        body["system"] = _compact(system)
    if call.functions:
        body["tools"] = [*map(_tool, call.functions), *(call.params.get("tools") or ())]
    return body


def _tool(function: Function) -> dict[str, Any]:
    tool = {
        "name": function.name,
        "description": function.description,
        "input_schema": {"type": "object", **(function.parameters or {"properties": {}})},
        "strict": function.strict,
    }
    return {key: value for key, value in tool.items() if value is not None} | function.extra


def _of_turn(turn: Turn) -> list[Part]:
    blocks = [_result(turn)] if turn.role == "tool" else _blocks(turn.content)
    return blocks + [_use(made) for made in turn.tool_calls or ()]


def _blocks(content: str | list[Part] | None) -> list[Part]:
    """The API's own blocks pass as they are. It rejects text that is blank."""
    return [
        _image(part) if part.get("type") == "image_url" else part
        for part in parts_of(content)
        if part.get("type") != "text" or str(part.get("text", "")).strip()
    ]


def _compact(blocks: list[Part]) -> Any:
    match blocks:
        case [{"type": "text", "text": text, **rest}] if not rest:
            return text
    return blocks


def _image(part: Part) -> Part:
    match part:
        case {"image_url": {"url": str(url)}}:
            source = {"type": "url", "url": url}
            if inline := DATA_URI.fullmatch(url):
                source = {"type": "base64", "media_type": inline[1], "data": inline[2]}
            return {"type": "image", "source": source}
    raise ValueError("an image_url part has no url")


def _use(made: MadeCall) -> Part:
    return {"type": "tool_use", "id": made.id, "name": made.function.name, "input": made.input()}


def _result(turn: Turn) -> Part:
    result: Part = {"type": "tool_result", "tool_use_id": turn.tool_call_id}
    if blocks := _blocks(turn.content):
        result["content"] = _compact(blocks)
    return result


def reply_of(exchange: Exchange) -> Reply:
    answer = exchange.read(_Answer)
    reply = Reply(
        output="".join(block.text for block in answer.content if block.type == "text"),
        latency_ms=exchange.latency_ms,
        tool_calls=tuple(_calls_in(answer.content)),
        usage=_usage(answer.usage),
        models=(answer.model or exchange.call.model,),
        cost_usd=reported_cost(exchange.raw),
        id=answer.id or "",
        # As it came, because thinking blocks must go back unchanged and in their places.
        message={"role": "assistant", "content": exchange.raw["content"]},
        raw=exchange.raw,
    )
    return ended(reply, answer.stop_reason, exchange)


def _calls_in(blocks: list[_Block]) -> Iterator[ToolCall]:
    results = {block.tool_use_id: block for block in blocks if block.type == "mcp_tool_result"}
    for block in blocks:
        made = ToolCall(block.name, parse_arguments(block.input), block.id)
        if block.type == "tool_use":
            yield made
        elif block.type == "mcp_tool_use":
            given = results.get(block.id, block)  # a paused turn may end before its result
            yield replace(made, result=text_of({"content": given.content}), failed=given.is_error)


def _usage(usage: _Usage | None) -> Usage | None:
    if usage is None or usage.input_tokens is None:
        return None
    return Usage(
        input=usage.input_tokens,
        output=usage.output_tokens or 0,
        cached_input=usage.cache_read_input_tokens or 0,
        cache_write=usage.cache_creation_input_tokens or 0,
        cache_write_1h=(usage.cache_creation or _CacheWrites()).ephemeral_1h_input_tokens or 0,
        reasoning=(usage.output_tokens_details or _OutputDetails()).thinking_tokens or 0,
        web_searches=(usage.server_tool_use or _ServerTools()).web_search_requests or 0,
        service_tier=usage.service_tier or "",
        speed=usage.speed or "",
    )

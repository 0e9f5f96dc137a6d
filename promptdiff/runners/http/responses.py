"""Requests and replies of OpenAI's Responses API."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct

from promptdiff.contracts.reply import Reply, ToolCall
from promptdiff.contracts.request import ITEMS, Function, Message, as_text
from promptdiff.runners.http.endings import ended
from promptdiff.runners.http.exchange import Exchange
from promptdiff.runners.http.openai_billing import Counts, reported_cost, usage_of
from promptdiff.runners.messages import Part, parse_arguments, with_images
from promptdiff.runners.protocol import Call

PATH = "/responses"
# Chat-completions settings that this API has elsewhere.
_RENAMED = {"max_tokens": "max_output_tokens", "max_completion_tokens": "max_output_tokens"}
_NESTED = {
    "reasoning_effort": ("reasoning", "effort"),
    "verbosity": ("text", "verbosity"),
    "response_format": ("text", "format"),
}
_MESSAGE_KEYS = ("role", "content", "type", "id", "status", "phase")


class _Item(Struct):
    type: str
    content: Any = None
    call_id: str | None = None
    name: str | None = None
    arguments: Any = None
    action: Any = None
    phase: str | None = None
    output: Any = None
    error: Any = None


class _Incomplete(Struct):
    reason: str | None = None


class _Response(Struct):
    output: list[_Item]
    id: str | None = None
    model: str | None = None
    status: str | None = None
    incomplete_details: _Incomplete | None = None
    usage: Counts | None = None
    service_tier: str | None = None


def body_of(call: Call) -> dict[str, Any]:
    turns = with_images(call.messages, call.images)
    body = _settings(call.params) | {
        "model": call.model,
        "input": [item for turn in turns for item in _items(turn)],
        "store": False,
    }
    body.pop("background", None)  # it needs the response stored, and changes only its delivery
    if call.system.strip():
        body["instructions"] = call.system
    if call.functions:
        body["tools"] = [*map(_tool, call.functions), *(call.params.get("tools") or ())]
    return body


def _settings(params: Mapping[str, Any]) -> dict[str, Any]:
    settings = {_RENAMED.get(name, name): value for name, value in params.items()}
    for name in ("response_format", "tool_choice"):
        if name in settings:
            settings[name] = _flattened(settings[name])
    for name, (group, member) in _NESTED.items():
        if name in settings and isinstance(others := settings.get(group) or {}, dict):
            settings[group] = {member: settings.pop(name), **others}
    return settings


def _flattened(value: Any) -> Any:
    """Chat completions write {type: T, T: {…}} where this API writes {type: T, …}."""
    match value:
        case {"type": str(kind)} if isinstance(value.get(kind), dict):
            return {key: item for key, item in value.items() if key != kind} | value[kind]
    return value


def _tool(function: Function) -> dict[str, Any]:
    return {
        "type": "function",
        "name": function.name,
        "description": function.description,
        "parameters": function.parameters or {"type": "object", "properties": {}},
        "strict": function.strict,
        **function.extra,
    }


def _items(turn: Message) -> Iterator[dict[str, Any]]:
    role, content = turn["role"], turn.get("content")
    if isinstance(content, list) and role == "assistant" and all(map(_is_chat_text, content)):
        content = "".join(part["text"] for part in content)
    elif isinstance(content, list):
        content = list(map(_part, content))
    if ITEMS in turn:
        yield from turn[ITEMS]
    elif role == "tool":
        yield {"type": "function_call_output", "call_id": turn["tool_call_id"], "output": content}
    elif content or not turn.get("tool_calls"):
        kept = {key: turn[key] for key in _MESSAGE_KEYS if key in turn}
        yield {"type": "message", **kept, "content": content}
    for made in turn.get("tool_calls") or ():
        yield {"type": "function_call", "call_id": made["id"], **made["function"]}


def _is_chat_text(part: Part) -> bool:
    return part.get("type") == "text" and isinstance(part.get("text"), str)


def _part(part: Part) -> Part:
    """The API's own parts pass as they are."""
    match part:
        case {"type": "text"}:
            return part | {"type": "input_text"}
        case {"type": "image_url", "image_url": {"url": url} as image}:
            return {"type": "input_image", "image_url": url, "detail": image.get("detail", "auto")}
        case {"type": "file", "file": dict(file)}:
            return {"type": "input_file", **file}
    return part


def reply_of(exchange: Exchange) -> Reply:
    response = exchange.read(_Response)
    items = response.output
    answers = [item for item in items if item.type == "message" and item.phase != "commentary"]
    reply = Reply(
        output="".join(text for item in answers for text in _texts(item)),
        latency_ms=exchange.latency_ms,
        tool_calls=tuple(filter(None, map(_call_in, items))),
        usage=usage_of(
            response.usage,
            response.service_tier,
            web_searches=sum(map(_is_web_search, items)),
            file_searches=sum(item.type == "file_search_call" for item in items),
        ),
        cost_usd=reported_cost(exchange.raw),
        models=(response.model or exchange.call.model,),
        id=response.id or "",
        # As they came: with nothing stored, the model has its reasoning only if it is sent back.
        message={"role": "assistant", "content": "", ITEMS: exchange.raw["output"]},
        raw=exchange.raw,
    )
    cause = response.incomplete_details and response.incomplete_details.reason
    reason, cap = cause or response.status, exchange.sent.get("max_output_tokens")
    # llama.cpp calls a response completed also when the cap ended it.
    if reason == "completed" and reply.usage and reply.usage.output == cap:
        reason = "max_output_tokens"
    return ended(reply, reason, exchange)


def _call_in(item: _Item) -> ToolCall | None:
    name, arguments = item.name or "", parse_arguments(item.arguments)
    if item.type == "mcp_call":
        result = as_text(item.error or item.output or "")
        return ToolCall(name, arguments, result=result, failed=bool(item.error))
    return ToolCall(name, arguments, item.call_id or "") if item.type == "function_call" else None


def _texts(message: _Item) -> Iterator[str]:
    for part in message.content if isinstance(message.content, list) else ():
        match part:
            case {"type": "output_text", "text": str(text)} | {"refusal": str(text)}:
                yield text


def _is_web_search(item: _Item) -> bool:
    """Opening a page, or finding text in one, is not billed as a search."""
    action = item.action.get("type") if isinstance(item.action, dict) else "search"
    return item.type == "web_search_call" and action == "search"

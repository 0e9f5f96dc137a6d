"""One logged call, in the chat-completions, Responses or Messages shape, as a suite's turns."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from promptdiff.authoring.importing.draft import NotCarried
from promptdiff.authoring.importing.reading import as_list
from promptdiff.contracts.request import Message, text_of
from promptdiff.errors import Refusal
from promptdiff.suite.messages import check_messages

# Loggers and the batch APIs put the request and the reply under these keys.
_REQUEST_KEYS = (
    *("request", "request_body", "body", "params", "kwargs", "input", "inputs", "inputBodyJson"),
)
_ANSWER_KEYS = ("output", "output_text", "response", "completion", "answer")  # these may hold text
_REPLY_KEYS = (
    *_ANSWER_KEYS,
    *("outputs", "outputBodyJson", "response_body", "body", "result", "message"),
)
_PYTHON_REPR = re.compile(r"[\w\[\]]+\((id|content)=|\{'id': ")
_CUT_SHORT = ("length", "max_tokens", "incomplete", "content_filter", "pause_turn")
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal")
_REASONING = ("reasoning", "thinking", "redacted_thinking")
_SYSTEM_ROLES = ("system", "developer")


class Conversation(NamedTuple):
    turns: list[Message]  # up to the last answer, with no system prompt
    answer: str
    calls: list[str]  # the functions that the last answer called
    model: str | None


def holds_conversation(record: Any) -> bool:
    return _request_in(record) is not None


def read_conversation(record: Any) -> Conversation:
    request = _request_in(record)
    if request is None:
        raise NotCarried("it has no `messages` or `input`")
    if request.get("previous_response_id") or request.get("conversation"):
        raise NotCarried("its earlier turns are stored at the provider")
    try:
        items = [*as_list(request.get("messages", request.get("input"))), *_reply_in(record)]
        turns = _joined([turn for item in items for turn in _turns_of(item)])
        check_messages(turns, "messages")
    except (AttributeError, KeyError, TypeError, Refusal):
        raise NotCarried("one of its turns is in none of the three shapes") from None
    while turns and turns[0]["role"] in _SYSTEM_ROLES:
        turns.pop(0)
    last = turns.pop() if turns and turns[-1]["role"] == "assistant" else {}
    asked = [turn["content"] for turn in turns if turn["role"] == "user"]
    if not asked or (isinstance(asked[-1], str) and not asked[-1].strip()):
        raise NotCarried("the user says nothing in it")
    calls = [call["function"]["name"] for call in last.get("tool_calls", [])]
    model = request.get("model")
    answer = text_of(last).strip() if last else ""
    return Conversation(turns, answer, calls, model if isinstance(model, str) else None)


def _request_in(record: Any) -> dict[str, Any] | None:
    record = _decoded(record)
    if isinstance(record, list):
        has_roles = any(isinstance(turn, dict) and "role" in turn for turn in record)
        return {"messages": record} if has_roles else None
    if not isinstance(record, dict):
        return None
    turns = record.get("messages", record.get("input"))
    if isinstance(turns, str) and (encoded := _request_in(turns)):
        return record | encoded
    if isinstance(turns, list | str):
        return record
    return next(filter(None, (_request_in(record.get(key)) for key in _REQUEST_KEYS)), None)


def _reply_in(holder: Any) -> list[Any]:
    if not isinstance(holder, dict):
        return []
    choice = holder["choices"][0] if holder.get("choices") else {}
    if (
        choice.get("finish_reason") or holder.get("stop_reason") or holder.get("status")
    ) in _CUT_SHORT:
        raise NotCarried("its answer was cut short, and would be a wrong reference")
    if choice:
        return [{"role": "assistant"} | choice["message"]]
    if holder.get("role") == "assistant":
        return [holder]
    for key in _REPLY_KEYS:
        value = holder.get(key)
        if isinstance(value, str) and _is_reply(decoded := _decoded(value)):
            value = decoded
        if isinstance(value, str) and value and key in _ANSWER_KEYS:
            if _PYTHON_REPR.match(value):
                raise NotCarried(f"its `{key}` is a Python object's repr. Log its model_dump()")
            return [{"role": "assistant", "content": value}]
        if isinstance(value, list) and any(map(_is_block, value)):
            return [{"role": "assistant", "content": value}]
        if found := value if isinstance(value, list) else _reply_in(value):
            return found
    return []


def _decoded(value: Any) -> Any:
    """Many loggers keep a body as JSON text."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _is_reply(value: Any) -> bool:
    """Whether it is an API's reply, and not an answer that happens to be JSON."""
    if isinstance(value, list):
        return any(map(_is_reply, value))
    if not isinstance(value, dict):
        return False
    has_message = any(isinstance(c, dict) and "message" in c for c in as_list(value.get("choices")))
    is_response = value.get("object") == "response" or "call_id" in value
    return has_message or is_response or value.get("role") == "assistant"


def _is_block(item: Any) -> bool:
    """Of a Messages reply whose `content` alone was logged."""
    return isinstance(item, dict) and item.get("type") in ("text", "tool_use")


def _turns_of(item: Any) -> Iterator[Message]:
    if isinstance(item, str):
        item = {"role": "user", "content": item}
    kind = item.get("type", "message")
    if kind == "function_call":
        call = {"id": item["call_id"], "name": item["name"], "arguments": item["arguments"]}
        yield {"role": "assistant", "content": None, "tool_calls": [call]}
    elif kind == "function_call_output":
        yield _result(item["call_id"], item["output"])
    elif kind == "message":
        yield from _turns_of_message(item)
    elif kind not in _REASONING:
        raise NotCarried(f"it holds a {kind} item, which a scenario cannot replay")


def _turns_of_message(message: dict[str, Any]) -> Iterator[Message]:
    role, content = message["role"], message.get("content") or message.get("refusal")
    if role == "tool":
        yield _result(message["tool_call_id"], content)
        return
    if role == "function" or message.get("function_call"):
        raise NotCarried("it uses `function_call`, which has no id to pair a result with")
    calls, parts = list(message.get("tool_calls") or []), []
    for part in as_list(content):
        kind = "text" if isinstance(part, str) else part["type"]
        if kind == "tool_use":
            calls.append({"id": part["id"], "name": part["name"], "arguments": part["input"]})
        elif kind == "tool_result":
            yield _result(part["tool_use_id"], part.get("content"))
        elif kind not in _REASONING:
            parts.append(part)
    if calls:
        yield {"role": role, "content": _content(parts) or None, "tool_calls": calls}
    elif parts or (role == "user" and not content):
        yield {"role": role, "content": _content(parts)}


def _result(call_id: str, content: Any) -> Message:
    items = as_list(content)
    if all(isinstance(part, str) or (isinstance(part, dict) and "type" in part) for part in items):
        text = _content(items)
    else:
        text = json.dumps(content, ensure_ascii=False)
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def _content(written: list[Any]) -> str | list[dict[str, Any]]:
    parts = [_part(each) for each in written]
    if all(part["type"] == "text" for part in parts):
        return "\n".join(part["text"] for part in parts)
    return parts


def _part(part: Any) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    kind = part["type"]
    if kind in _TEXT_PARTS:
        return {"type": "text", "text": part["refusal" if kind == "refusal" else "text"]}
    url = part.get("image_url")
    if kind == "image" and (source := part["source"])["type"] in ("base64", "url"):
        url = source.get("url") or f"data:{source['media_type']};base64,{source['data']}"
    if not url:
        raise NotCarried(f"it holds a {kind} part, which a scenario cannot replay")
    return {"type": "image_url", "image_url": url if isinstance(url, dict) else {"url": url}}


def _joined(turns: list[Message]) -> list[Message]:
    """The Responses API gives one turn's text and each of its calls as separate items."""
    joined: list[Message] = []
    for turn in turns:
        if joined and joined[-1]["role"] == turn["role"] == "assistant":
            earlier = joined.pop()
            text = "\n".join(filter(None, (text_of(earlier), text_of(turn))))
            calls = [*earlier.get("tool_calls", []), *turn.get("tool_calls", [])]
            turn = {"role": "assistant", "content": text or None}
            turn |= {"tool_calls": calls} if calls else {}
        joined.append(turn)
    return joined

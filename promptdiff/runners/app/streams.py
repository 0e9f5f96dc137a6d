"""A streamed reply, put together into the one that the API gives when it does not stream.

Each function returns None for a stream that broke off.
"""

import re
from typing import Any

import msgspec

from promptdiff.runners.messages import parse_arguments

_EVENT = re.compile(rb"(?:[^\r\n]+(?:\r\n|\n|\r|\Z))+(?:\r\n|\n|\r)*")
_DONE = b"[DONE]"
_TEXTS = ("content", "refusal", "reasoning", "reasoning_content")


def events_in(body: bytes) -> list[tuple[bytes, Any]]:
    """Each server-sent event as it came, and its data. Raises ValueError."""
    events = []
    for event in _EVENT.findall(body):
        lines = (line[5:] for line in event.splitlines() if line.startswith(b"data:"))
        data = b"\n".join(lines).strip()
        events.append((event, msgspec.json.decode(data) if data not in (b"", _DONE) else None))
    return events


def last(events: list[Any]) -> Any:
    return events[-1] if events else None


def completion(chunks: list[Any]) -> Any:
    whole: dict[str, Any] = {}
    choice: dict[str, Any] = {}
    texts: dict[str, list[str]] = {}
    calls: dict[Any, dict[str, Any]] = {}
    for chunk in chunks:
        whole |= {key: value for key, value in chunk.items() if value}
        for part in (each for each in chunk.get("choices") or () if not each.get("index")):
            choice |= {key: value for key, value in part.items() if value}
            delta = part.get("delta") or {}
            for key in (key for key in _TEXTS if isinstance(delta.get(key), str)):
                texts.setdefault(key, []).append(delta[key])
            for piece in delta.get("tool_calls") or ():
                _add_piece(calls, piece)
    if not choice.get("finish_reason"):
        return None
    message = {key: "".join(pieces) for key, pieces in texts.items()}
    return whole | {"choices": [choice | {"message": message | {"tool_calls": [*calls.values()]}}]}


def _add_piece(calls: dict[Any, dict[str, Any]], piece: dict[str, Any]) -> None:
    """Gemini's compatible endpoint gives no index, but each call whole."""
    blank = {"function": {"name": "", "arguments": ""}}
    call = calls.setdefault(piece.get("index", -1 - len(calls)), blank)
    function = piece.get("function") or {}
    call["id"] = piece.get("id") or call.get("id")
    call["function"]["name"] = function.get("name") or call["function"]["name"]
    call["function"]["arguments"] += function.get("arguments") or ""


def response(events: list[Any]) -> Any:
    ends = ("response.completed", "response.incomplete", "response.failed")
    return last([event["response"] for event in events if event.get("type") in ends])


def message(events: list[Any]) -> Any:
    whole: dict[str, Any] = {}
    blocks: dict[int, dict[str, Any]] = {}
    pieces: dict[tuple[int, str], list[str]] = {}
    for event in events:
        match event:
            case {"type": "message_start", "message": dict(start)}:
                whole = start
            case {"type": "content_block_start", "index": index, "content_block": dict(block)}:
                blocks[index] = block
            case {"type": "content_block_delta", "index": index, "delta": dict(delta)}:
                for key in delta.keys() & {"text", "partial_json"}:
                    pieces.setdefault((index, key), []).append(delta[key])
            case {"type": "message_delta", "delta": dict(delta)}:
                counts = {k: v for k, v in (event.get("usage") or {}).items() if v is not None}
                whole |= {**delta, "usage": (whole.get("usage") or {}) | counts}
    for (index, key), parts in pieces.items():
        text = "".join(parts)
        blocks[index] |= {"text": text} if key == "text" else {"input": parse_arguments(text)}
    return whole | {"content": [*blocks.values()]} if whole.get("stop_reason") else None

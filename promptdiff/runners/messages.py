"""Reading and extending messages in the chat-completions shape."""

import base64
import re
from collections.abc import Sequence
from typing import Any

import msgspec

from promptdiff.contracts.request import Message

Part = dict[str, Any]
DATA_URI = re.compile(r"data:([^;,]+);base64,(.*)", re.DOTALL)


def parts_of(content: str | list[Part] | None) -> list[Part]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return list(content or ())


def with_images(messages: Sequence[Message], images: Sequence[tuple[str, bytes]]) -> list[Message]:
    """The images go before the text of the last user message."""
    turns = list(messages)
    if not images:
        return turns
    if not any(turn["role"] == "user" for turn in turns):
        turns.insert(0, {"role": "user", "content": ""})
    last = max(index for index, turn in enumerate(turns) if turn["role"] == "user")
    pictures = [
        {
            "type": "image_url",
            "image_url": {"url": f"data:{media_type};base64,{base64.b64encode(data).decode()}"},
        }
        for media_type, data in images
    ]
    turns[last] = turns[last] | {"content": pictures + parts_of(turns[last].get("content"))}
    return turns


def parse_arguments(arguments: Any) -> Any:
    """A function call's arguments: parsed, or the raw text when that is not JSON."""
    if not isinstance(arguments, str):
        return {} if arguments is None else arguments
    try:
        return msgspec.json.decode(arguments.strip() or "{}")
    except (ValueError, RecursionError):
        return arguments

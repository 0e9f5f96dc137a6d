"""Earlier turns, as a suite or a build command writes them."""

import json
from typing import Any

from promptdiff.contracts.request import CONVERSE_BLOCKS
from promptdiff.errors import Refusal

ROLES = ("system", "developer", "user", "assistant", "tool")


def check_messages(messages: list[Any], place: str) -> None:
    """Also puts each function call into the exact shape that the APIs want."""
    for index, message in enumerate(messages):
        here = f"{place}[{index}]"
        if not isinstance(message, dict) or message.get("role") not in ROLES:
            raise Refusal(f"{here} needs a `role`: one of {', '.join(ROLES)}.")
        content, calls = message.get("content"), message.get("tool_calls")
        if isinstance(content, list) and message["role"] != "tool":
            content = message["content"] = [_typed(part) for part in content]
        if isinstance(content, int | float) or (
            message["role"] == "tool" and not _is_content(content)
        ):
            content = message["content"] = json.dumps(content, ensure_ascii=False)
        if not _is_content(content) and not (content is None and calls):
            raise Refusal(f"{here} needs `content`: text, or a list of parts with a `type` each.")
        if message["role"] == "tool" and "tool_call_id" not in message:
            raise Refusal(f"{here} needs the `tool_call_id` of the call that it answers.")
        if message["role"] == "tool":
            message["tool_call_id"] = str(message["tool_call_id"])
        if calls:
            message["tool_calls"] = [_call(call, here) for call in _as_list(calls)]


def _typed(part: Any) -> Any:
    is_converse = isinstance(part, dict) and len(part) == 1 and next(iter(part)) in CONVERSE_BLOCKS
    return {"type": next(iter(part)), **part} if is_converse else part


def _is_content(content: Any) -> bool:
    if isinstance(content, list):
        return bool(content) and all(isinstance(part, dict) and "type" in part for part in content)
    return isinstance(content, str)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _call(call: Any, place: str) -> dict[str, Any]:
    function = call.get("function", call) if isinstance(call, dict) else None
    if not isinstance(function, dict) or "name" not in function or "id" not in call:
        raise Refusal(f"{place}: each of `tool_calls` needs an `id` and a function's `name`.")
    arguments = function.get("arguments", {})
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False)
    shaped = {"name": function["name"], "arguments": arguments}
    return {"id": str(call["id"]), "type": "function", "function": shaped}

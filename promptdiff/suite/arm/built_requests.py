"""A request as a build command prints it: in the shape of any API that we speak."""

from typing import Any, NamedTuple

from promptdiff.contracts.request import ITEMS, Function, Message, user_turn
from promptdiff.errors import Refusal
from promptdiff.suite.arm.functions import is_providers_tool, read_functions
from promptdiff.suite.messages import check_messages


class BuiltRequest(NamedTuple):
    system: str
    messages: tuple[Message, ...]
    functions: tuple[Function, ...]
    model: str | None
    params: dict[str, Any]
    api: str | None  # if its shape is for one API only


def read_request(value: Any, place: str) -> BuiltRequest:
    printed = value if isinstance(value, dict) else {}
    params = {name: item for name, item in printed.items() if item is not None and name != "stream"}
    api = None
    if isinstance(params.get("messages"), list):
        system, messages = _take_messages(params, place)
    elif "messages" not in params and params.keys() & {"input", "instructions"}:
        api, (system, messages) = "responses", _take_input(params, place)
    else:
        raise Refusal(f"{place} must be an object with a list of `messages`, or with `input`.")
    model = params.pop("model", None) or params.pop("modelId", None)  # the second is Converse's
    if not messages or not isinstance(model, str | None):
        raise Refusal(f"{place} needs a message, and a `model` that is text or left out.")
    tools = params.pop("tools", [])
    if isinstance(tools, list) and (provided := [t for t in tools if _is_sent_as_is(t, api)]):
        params["tools"], tools = provided, [tool for tool in tools if tool not in provided]
    functions = read_functions(tools, f"{place}: tools")
    return BuiltRequest(system, tuple(messages), functions, model, params, api)


def _is_sent_as_is(tool: Any, api: str | None) -> bool:
    """Anthropic's "custom" tool is a function. That of the Responses API takes free text."""
    is_custom = isinstance(tool, dict) and tool.get("type") == "custom"
    return is_providers_tool(tool) or (is_custom and api == "responses")


def _take_messages(params: dict[str, Any], place: str) -> tuple[str, list[Message]]:
    """A single, plain system turn becomes the system prompt. Any others are sent as printed."""
    messages = params.pop("messages")
    check_messages(messages, f"{place}: messages")
    if system := params.pop("system", None):
        messages.insert(0, {"role": "system", "content": system})
        check_messages(messages[:1], f"{place}: system")
    match messages:
        case [{"role": "system", "content": str(text), **rest}, {"role": role}, *_]:
            if not rest and role != "system":
                return text, messages[1:]
    return "", messages


def _take_input(params: dict[str, Any], place: str) -> tuple[str, list[Message]]:
    instructions, items = params.pop("instructions", ""), params.pop("input", [])
    if isinstance(items, str):
        items = [user_turn(items)]
    if not isinstance(instructions, str) or not isinstance(items, list):
        raise Refusal(f"{place}: `instructions` must be text, and `input` text or a list.")
    if instructions and not items:
        return "", [{"role": "system", "content": instructions}]
    messages = [
        {"role": "assistant", "content": "", ITEMS: [item]}
        if isinstance(item, dict) and item.get("type", "message") != "message"
        else item
        for item in items
    ]
    check_messages(messages, f"{place}: input")
    return instructions, messages

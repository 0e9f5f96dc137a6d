"""A call as the body of a Converse request."""

import json
from collections.abc import Mapping
from typing import Any

from promptdiff.contracts.request import CONVERSE_BLOCKS, Function
from promptdiff.runners.http.endings import TOKEN_CAPS
from promptdiff.runners.http.exchange import STREAMING_PARAMS
from promptdiff.runners.http.turns import MadeCall, Turn, conversation
from promptdiff.runners.messages import DATA_URI, Part, parts_of, with_images
from promptdiff.runners.protocol import Call, RunnerError

_FOR_THE_MODEL = "additionalModelRequestFields"
_GROUPS = ("inferenceConfig", "toolConfig", "outputConfig", _FOR_THE_MODEL)
_OTHER_FIELDS = (
    *("system", "guardrailConfig", "performanceConfig", "serviceTier", "promptVariables"),
    *("requestMetadata", "additionalModelResponseFieldPaths", "projectIdentifier"),
)
_AS_A_CHAT_FILE_GIVES_THEM = {
    "additional_model_request_fields": _FOR_THE_MODEL,
    "guardrail_config": "guardrailConfig",
    "output_config": "outputConfig",
    "performance_config": "performanceConfig",
    "service_tier": "serviceTier",
}
_NEVER_SENT = ("model", "modelId", "messages", *STREAMING_PARAMS)
_INFERENCE = {
    **dict.fromkeys(TOKEN_CAPS, "maxTokens"),
    **dict.fromkeys(("stop", "stop_sequences"), "stopSequences"),
    "top_p": "topP",
    **{name: name for name in ("maxTokens", "temperature", "topP", "stopSequences")},
}


def body_of(call: Call) -> dict[str, Any]:
    try:
        body = _settings(call.params)
    except ValueError as error:
        raise RunnerError(f"`requestParams` cannot be sent to Bedrock: {error}", "fatal") from None
    try:
        system, body["messages"] = conversation(with_images(call.messages, call.images), _of_turn)
    except ValueError as error:
        raise RunnerError(f"`messages` cannot be sent to Bedrock: {error}", "permanent") from None
    if system := _blocks(call.system) + system:
        body["system"] = system
    tools = [block for function in call.functions for block in _tool(function)]
    if tools:
        body["toolConfig"]["tools"] = [*tools, *(body["toolConfig"].get("tools") or ())]
    return {name: value for name, value in body.items() if value}


def _settings(params: Mapping[str, Any]) -> dict[str, Any]:
    """One that is written in Converse's own terms wins over one that is converted."""
    params = {_AS_A_CHAT_FILE_GIVES_THEM.get(name, name): value for name, value in params.items()}
    body: dict[str, Any] = {group: {} for group in _GROUPS}
    for name, value in params.items():
        if value is None or name in (*_GROUPS, *_NEVER_SENT):
            continue
        if name == "serviceTier" and isinstance(value, str):
            body[name] = {"type": value}
        elif name in _OTHER_FIELDS:
            body[name] = value
        elif name in _INFERENCE:
            is_one_stop = _INFERENCE[name] == "stopSequences" and isinstance(value, str)
            body["inferenceConfig"][_INFERENCE[name]] = [value] if is_one_stop else value
        elif name == "tool_choice":
            body["toolConfig"]["toolChoice"] = _tool_choice(value)
        elif name == "response_format":
            body["outputConfig"] |= _output_format(value)
        else:
            body[_FOR_THE_MODEL][name] = value
    for group in _GROUPS:
        if not isinstance(written := params.get(group) or {}, dict):
            raise ValueError(f"{group} must be a mapping")
        body[group] |= written
    if "format" in body["outputConfig"]:  # as Anthropic's own API has it
        body[_FOR_THE_MODEL]["output_config"] = body.pop("outputConfig")
    return body


def _tool_choice(choice: Any) -> Part:
    match choice:
        case "auto" | {"type": "auto"}:
            return {"auto": {}}
        case "required" | "any" | {"type": "any"}:
            return {"any": {}}
        case {"function": {"name": name}} | {"name": name}:
            return {"tool": {"name": name}}
        case {"auto": _} | {"any": _} | {"tool": _}:
            return dict(choice)
    raise ValueError("tool_choice must be auto or required, or name a function")


def _output_format(wanted: Any) -> Part:
    match wanted:
        case {"type": "text"}:
            return {}
        case {"json_schema": {"schema": schema} as named}:
            definition = {key: named[key] for key in ("name", "description") if key in named}
            structure = {"jsonSchema": definition | {"schema": json.dumps(schema)}}
            return {"textFormat": {"type": "json_schema", "structure": structure}}
    raise ValueError("it takes a response_format only with a schema")


def _tool(function: Function) -> list[Part]:
    schema = {"type": "object", **(function.parameters or {"properties": {}})}
    spec = {
        "name": function.name,
        "description": function.description or None,
        "inputSchema": {"json": schema},
        "strict": function.strict,
        **function.extra,
        "cache_control": None,
    }
    given = {key: value for key, value in spec.items() if value is not None}
    return [{"toolSpec": given}, *_cache_point(function.extra)]


def _of_turn(turn: Turn) -> list[Part]:
    blocks = _blocks(turn.content)
    if turn.role == "tool":
        points = [block for block in blocks if "cachePoint" in block]  # a result may hold none
        content = [block for block in blocks if block not in points]
        return [{"toolResult": {"toolUseId": turn.tool_call_id, "content": content}}, *points]
    return blocks + [_use(made) for made in turn.tool_calls or ()]


def _use(made: MadeCall) -> Part:
    return {"toolUse": {"toolUseId": made.id, "name": made.function.name, "input": made.input()}}


def _blocks(content: str | list[Part] | None) -> list[Part]:
    """The API rejects text that is blank."""
    blocks = [each for part in parts_of(content) for each in (_block(part), *_cache_point(part))]
    return [block for block in blocks if str(block.get("text", "no text")).strip()]


def _block(part: Part) -> Part:
    match part:
        case {"image_url": {"url": str(url)}}:
            if not DATA_URI.fullmatch(url):
                raise ValueError("it fetches no image from an address. Use `images`")
            return _image("", url)
        case {"type": "image", "source": {"media_type": str(kind), "data": str(data)}}:
            return _image(kind, data)
        case {"image": {"format": str(kind), "source": {"bytes": str(data)}}}:
            return _image(kind, data)
        case {"type": str(kind)}:
            if kind not in CONVERSE_BLOCKS or kind not in part:
                raise ValueError(f"it has no part of the type {kind}")
            return {kind: part[kind]}
    return part


def _image(kind: str, data: str) -> Part:
    if inline := DATA_URI.fullmatch(data.strip()):
        kind, data = inline.groups()
    name = kind.lower().removeprefix("image/").replace("jpg", "jpeg")
    return {"image": {"format": name, "source": {"bytes": data.strip()}}}


def _cache_point(marked: Part) -> list[Part]:
    match marked.get("cache_control"):
        case {"ttl": ttl}:
            return [{"cachePoint": {"type": "default", "ttl": ttl}}]
        case dict():
            return [{"cachePoint": {"type": "default"}}]
    return []

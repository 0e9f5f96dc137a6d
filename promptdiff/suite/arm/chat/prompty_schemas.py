"""The inputs, outputs and tools of Prompty 2, as JSON schemas."""

from typing import Any

from promptdiff.contracts.request import Function
from promptdiff.errors import Refusal
from promptdiff.suite.arm.chat.parameters import Api

Property = dict[str, Any]
_TYPES = {kind: kind for kind in ("string", "integer", "number", "boolean", "array", "object")}
_TYPES |= {"float": "number"}


def properties_of(written: Any) -> list[Property]:
    """A list with a `name` in each, or a mapping by name. A bare value is only an example."""
    if isinstance(written, dict):
        written = [
            {"name": name} | (each if isinstance(each, dict) else {})
            for name, each in written.items()
        ]
    if not isinstance(written, list | None) or not all(
        isinstance(each, dict) and isinstance(each.get("name"), str) for each in written or ()
    ):
        raise Refusal("each input, output, tool and parameter needs a `name`.")
    return [{"kind": ""} | each for each in written or ()]


def function_of(tool: Property, api: Api) -> Function:
    if tool["kind"] != "function":
        raise Refusal(f"the tool {tool['name']} is no function, so Prompty runs it. Use `app`.")
    strict = bool(tool.get("strict")) and api != "anthropic"
    bound = {each["name"] for each in properties_of(tool.get("bindings"))} if api == "chat" else ()
    parameters = properties_of(tool.get("parameters"))
    schema = _object([each for each in parameters if each["name"] not in bound], strict)
    schema |= {"additionalProperties": False} if strict else {}
    return Function(
        tool["name"],
        tool.get("description") or None,
        schema if parameters else None,
        strict or None,
    )


def output_format(outputs: Any, *, strict: bool) -> dict[str, Any]:
    schema = _object(properties_of(outputs), strict) | {"additionalProperties": False}
    named = {"name": "structured_output", "strict": True, "schema": schema}
    return {"type": "json_schema", "json_schema": named}


def _object(properties: list[Property], strict: bool) -> dict[str, Any]:
    """Under `strict` every property is required, and an optional one may be null."""
    schemas = {
        each["name"]: _schema(each, strict, nullable=strict and not each.get("required"))
        for each in properties
    }
    required = [each["name"] for each in properties if strict or each.get("required")]
    return {"type": "object", "properties": schemas} | ({"required": required} if required else {})


def _schema(written: Any, strict: bool, *, nullable: bool = False) -> dict[str, Any]:
    each = written if isinstance(written, dict) else {"kind": "string"}
    kind = str(each.get("kind"))
    schema: dict[str, Any] = {"type": _TYPES[kind]} if kind in _TYPES else {}
    stated = {"description": each.get("description"), "enum": each.get("enumValues")}
    schema |= {key: value for key, value in stated.items() if value}
    if kind == "array":
        schema["items"] = _schema(each.get("items"), strict)
    if kind == "object":
        schema |= _object(properties_of(each.get("properties")), strict)
        schema["additionalProperties"] = False
    for key in ("anyOf", "oneOf"):
        if isinstance(each.get(key), list):
            schema[key] = [_schema(branch, strict) for branch in each[key]]
    if nullable or each.get("nullable"):
        schema |= {"type": [schema["type"], "null"]} if "type" in schema else {}
        for key, null in (("anyOf", {"type": "null"}), ("oneOf", {"type": "null"}), ("enum", None)):
            if isinstance(schema.get(key), list) and null not in schema[key]:
                schema[key] = [*schema[key], null]
    return schema

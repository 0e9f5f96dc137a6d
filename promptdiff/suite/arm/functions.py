"""Function schemas, in any of the shapes that providers' SDKs take."""

from typing import Any

import msgspec

from promptdiff.contracts.request import Function
from promptdiff.errors import Refusal, did_you_mean
from promptdiff.files.documents import is_comment_key

_READ = ("name", "description", "parameters", "input_schema", "inputSchema", "strict")
# All but the first are MCP's, and meant for the client.
_NEVER_SENT = ("type", "title", "annotations", "outputSchema", "icons", "execution")


def read_functions(value: Any, origin: str) -> tuple[Function, ...]:
    if isinstance(value, dict):
        value = value.get("tools", value.get("functions", [value]))
    if not isinstance(value, list):
        raise Refusal(f"{origin} must hold a list of function schemas.")
    items = enumerate(from_converse(value))
    functions = tuple(_function(item, f"{origin}[{index}]") for index, item in items)
    names = [function.name for function in functions]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise Refusal(f'{origin}: two functions are named "{twice}". Rename one.')
    return functions


def is_providers_tool(item: Any) -> bool:
    """Such as a web search, which has a type of its own and no schema."""
    return isinstance(item, dict) and item.get("type") not in (None, "function", "custom")


def from_converse(items: list[Any]) -> list[Any]:
    """Bedrock's Converse API wraps a function and its schema, and lists a cache point after it."""
    plain: list[Any] = []
    for item in items:
        match item, plain:
            case {"toolSpec": {"inputSchema": {"json": schema}, **rest}}, _:
                plain.append({**rest, "parameters": schema})
            case {"cachePoint": dict(point)}, [*_, dict(last)]:
                plain[-1] = last | {"cache_control": point | {"type": "ephemeral"}}
            case _:
                plain.append(item)
    return plain


def _function(item: Any, place: str) -> Function:
    if is_providers_tool(item):
        raise Refusal(f"{place} is the provider's own tool. List it under `requestParams.tools`.")
    if isinstance(item, dict) and isinstance(item.get("function"), dict):
        item = {key: value for key, value in item.items() if key != "function"} | item["function"]
    if isinstance(item, dict):
        extra = {
            key: value
            for key, value in item.items()
            if key not in (*_READ, *_NEVER_SENT) and not is_comment_key(key)
        }
        for key in extra:
            if hint := did_you_mean(key, _READ, cutoff=0.75):
                raise Refusal(f'{place}: unknown key "{key}".{hint}')
        schema = item.get("input_schema", item.get("inputSchema"))
        item = {"parameters": schema} | item | {"extra": extra}
    try:
        return msgspec.convert(item, Function)
    except msgspec.ValidationError as error:
        raise Refusal(f"{place} is not a function schema: {error}.") from None

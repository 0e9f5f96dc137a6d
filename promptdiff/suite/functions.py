"""Function schemas, in any of the shapes that providers' SDKs take."""

from typing import Any

import msgspec

from promptdiff.errors import Refusal
from promptdiff.suite.job import Function


def read_functions(value: Any, origin: str) -> tuple[Function, ...]:
    if isinstance(value, dict):
        value = value.get("tools", value.get("functions", [value]))
    if not isinstance(value, list):
        raise Refusal(f"{origin} must hold a list of function schemas.")
    functions = tuple(_function(item, f"{origin}[{index}]") for index, item in enumerate(value))
    names = [function.name for function in functions]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise Refusal(f'{origin}: two functions are named "{twice}". Rename one.')
    return functions


def _function(item: Any, place: str) -> Function:
    if isinstance(item, dict):
        item = item.get("function", item)
    if isinstance(item, dict):
        schema = item.get("input_schema", item.get("inputSchema"))
        item = {"parameters": schema} | item
    try:
        return msgspec.convert(item, Function)
    except msgspec.ValidationError as error:
        raise Refusal(f"{place} is not a function schema: {error}.") from None

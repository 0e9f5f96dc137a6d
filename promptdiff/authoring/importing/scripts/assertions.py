"""Grades the entries of assertions.json, which holds assertions imported from promptfoo.

A `python` grader names one as assertions.py#NAME.
"""

from __future__ import annotations

import asyncio
import importlib.util
import json
import math
import os
import sys
import textwrap
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def __getattr__(name: str) -> Callable[[Json], Json]:
    entries = json.loads(Path(__file__).with_name("assertions.json").read_text("utf-8"))
    if name not in entries:
        raise AttributeError(f"assertions.json has no entry {name}")
    entry = entries[name]
    if "schemas" in entry:
        return partial(_graded, entry, partial(_calls_are_valid, entry["schemas"]))
    return partial(_graded, entry, partial(_run, _function(entry["value"]), entry))


def _graded(entry: Json, check: Callable[[Json], Any], sample: Json) -> Json:
    try:
        passed, score, reason = _outcome(check(sample), entry.get("threshold"))
    except (ImportError, FileNotFoundError):
        raise  # says nothing about the answer
    except Exception as error:
        passed, score, reason = False, 0, f"raised {type(error).__name__}: {error}"
    return {
        "pass": passed or entry.get("weight") == 0,
        "score": min(max(score, 0), 1),
        "reason": reason or f"expected {entry.get('value', entry['type'])}",
    }


def _outcome(result: Any, threshold: float | None) -> tuple[bool, float, str]:
    if isinstance(result, str):
        result = json.loads(result if result.startswith("{") else result.lower())
    elif hasattr(result, "item"):
        result = result.item()  # a number of numpy's
    elif hasattr(result, "__dict__"):
        result = vars(result)
    if isinstance(result, bool):
        return result, float(result), ""
    if isinstance(result, dict):
        passed = bool(result["pass_"] if "pass_" in result else result["pass"])
        score = float(result.get("score", passed))
        return passed and (threshold is None or score >= threshold), score, result.get("reason", "")
    return result > 0 if threshold is None else result >= threshold, float(result), ""


def _function(code: str) -> Any:
    if code.startswith("file://"):
        file, _, name = code[len("file://") :].partition(":")
        sys.path.insert(0, os.path.abspath(os.path.dirname(file)))
        spec = importlib.util.spec_from_file_location("imported_assertion", file)
        assert spec and spec.loader
        found: Any = sys.modules.setdefault(spec.name, importlib.util.module_from_spec(spec))
        spec.loader.exec_module(found)
        for part in (name or "get_assert").split("."):
            found = getattr(found, part)
        return found
    body = code if "\n" in code else f"return {code}"
    scope: Json = {"json": json, "math": math}
    exec(f"def check(output, context):\n{textwrap.indent(body, '    ')}", scope)
    return scope["check"]


def _run(function: Any, entry: Json, sample: Json) -> Any:
    context = {"vars": sample["vars"], "prompt": sample["input"], "test": {"vars": sample["vars"]}}
    context.update({key: entry[key] for key in ("config", "provider") if key in entry})
    result = function(_output(sample, entry.get("output")), context)
    return asyncio.run(result) if hasattr(result, "__await__") else result


def _output(sample: Json, shape: str | None) -> Any:
    """The answer in the shape that promptfoo's provider gives it."""
    text, calls = sample["output"], sample["toolCalls"]
    if shape == "json":
        try:
            return json.loads(text)
        except ValueError:
            return text
    if not shape or not calls:
        return text
    if shape == "parts":
        parts = [{"functionCall": {"name": c["name"], "args": c["arguments"]}} for c in calls]
        return [{"text": text}, *parts] if text else parts
    own = [c for c in calls if "result" not in c]
    if shape == "blocks":
        blocks = [{"type": "tool_use", "name": c["name"], "input": c["arguments"]} for c in own]
        return "\n\n".join(filter(None, [text, *map(_as_text, blocks)]))
    called = [{"name": c["name"], "arguments": _as_text(c["arguments"])} for c in own]
    if shape == "items":
        served = [
            f"MCP Tool {'Error' if c['failed'] else 'Result'} ({c['name']}): {c['result']}"
            for c in calls
            if "result" in c
        ]
        items = [{"type": "function_call", **each} for each in called]
        return "\n".join(filter(None, [*served, text, *map(_as_text, items)]))
    listed = [{"type": "function", "function": each} for each in called]
    return {"role": "assistant", "content": text, "tool_calls": listed} if text else listed


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _calls_are_valid(schemas: Json, sample: Json) -> Json:
    faults = [] if sample["toolCalls"] else ["expected a function call, found none"]
    for call in sample["toolCalls"]:
        if "result" in call:  # an MCP server has judged its arguments
            faults += [f"{call['name']} failed: {call['result']}"] * call["failed"]
        elif call["name"] not in schemas:
            faults.append(f"{call['name']} is none of the functions")
        else:
            from jsonschema import Draft7Validator

            errors = Draft7Validator(schemas[call["name"]]).iter_errors(call["arguments"])
            faults += [f"{call['name']}: {error.message}" for error in errors]
    return {"pass": not faults, "reason": "; ".join(faults)}

"""What an application's tools returned, read from the requests in which it sent that back."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from promptdiff.contracts.reply import Reply, ToolCall
from promptdiff.contracts.request import as_text
from promptdiff.runners.protocol import Forwarded


class _Result(NamedTuple):
    text: str
    failed: bool = False


def calls_with_results(exchanges: Sequence[tuple[Forwarded, Reply]]) -> Iterator[ToolCall]:
    """Each call in order, with the result in the first later request that has one for it."""
    sent = [_results_in(asked.body) for asked, _ in exchanges]
    for position, (asked, reply) in enumerate(exchanges):
        # Gemini's calls need have no id, and some servers give every call the same one.
        keys = [made.name if asked.provider == "gemini" else made.id for made in reply.tool_calls]
        for number, (key, made) in enumerate(zip(keys, reply.tool_calls, strict=True)):
            given = (
                each[key] for each in sent[position + 1 :] if len(each[key]) >= keys.count(key)
            )
            if made.result is None and (results := next(given, None)):
                text, failed = results[-keys[number:].count(key)]  # earlier turns' come first
                made = replace(made, result=text, failed=failed)
            yield made


def _results_in(body: Mapping[str, Any]) -> dict[str, list[_Result]]:
    """By the call's id or, for Gemini, its name."""
    results: dict[str, list[_Result]] = defaultdict(list)
    for turn in _listed(body, "messages", "input", "contents"):
        for part in (turn, *_listed(turn, "content", "parts")):
            match part:
                case {"role": "tool", "tool_call_id": str(key), "content": content}:
                    results[key].append(_Result(_text(content)))
                case {"type": "function_call_output", "call_id": str(key), "output": content}:
                    results[key].append(_Result(_text(content)))
                case {"type": "tool_result", "tool_use_id": str(key)}:
                    failed = part.get("is_error") is True
                    results[key].append(_Result(_text(part.get("content", "")), failed))
                case {"functionResponse": {"name": str(key), "response": response}} | {
                    "function_response": {"name": str(key), "response": response}
                }:
                    results[key].append(_Result(as_text(response)))
    return results


def _listed(holder: Mapping[str, Any], *keys: str) -> list[dict[str, Any]]:
    lists = (holder[key] for key in keys if isinstance(holder.get(key), list))
    return [item for items in lists for item in items if isinstance(item, dict)]


def _text(content: Any) -> str:
    """An image or a file stands as its type."""
    if isinstance(content, list) and all(isinstance(e, dict) and "type" in e for e in content):
        return "\n".join(as_text(part.get("text", f"({part['type']})")) for part in content)
    return as_text(content)

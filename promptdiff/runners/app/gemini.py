"""Replies of Gemini's own API."""

from typing import Any

import msgspec
from msgspec import Struct, field

from promptdiff.contracts.reply import Reply, ToolCall, Usage
from promptdiff.runners.http.endings import ended
from promptdiff.runners.http.exchange import Exchange

_BYTES_PER_TOKEN = 4


class _Keys(Struct, rename="camel"):
    pass


class _FunctionCall(_Keys):
    name: str
    args: dict[str, Any] = {}
    id: str = ""


class _Part(_Keys):
    text: str = ""
    thought: bool = False
    function_call: _FunctionCall | None = None


class _Content(_Keys):
    parts: list[_Part] = []


class _Candidate(_Keys):
    content: _Content = field(default_factory=_Content)
    finish_reason: str | None = None


class _Counts(_Keys):
    prompt_token_count: int = 0  # with the cached ones
    cached_content_token_count: int = 0
    tool_use_prompt_token_count: int = 0
    candidates_token_count: int = 0  # without the thoughts
    thoughts_token_count: int = 0


class _Feedback(_Keys):
    block_reason: str | None = None


class _Answer(_Keys):
    candidates: list[_Candidate] = []
    prompt_feedback: _Feedback = field(default_factory=_Feedback)
    usage_metadata: _Counts | None = None
    model_version: str | None = None
    response_id: str = ""


def reply_of(exchange: Exchange) -> Reply:
    answer = exchange.read(_Answer)
    blocked = answer.prompt_feedback.block_reason
    if not (answer.candidates or blocked):
        raise exchange.malformed("no candidates")
    candidate = next(iter(answer.candidates), _Candidate())
    parts = candidate.content.parts
    calls = filter(None, (part.function_call for part in parts))
    reply = Reply(
        output="".join(part.text for part in parts if not part.thought),
        latency_ms=exchange.latency_ms,
        tool_calls=tuple(ToolCall(made.name, made.args, made.id) for made in calls),
        usage=_usage(answer.usage_metadata) if answer.usage_metadata else None,
        models=(answer.model_version or exchange.call.model,),
        id=answer.response_id,
    )
    return ended(reply, "blocklist" if blocked else candidate.finish_reason, exchange)


def joined(chunks: list[Any]) -> Any:
    """None for a stream that broke off."""
    whole = {key: value for chunk in chunks for key, value in chunk.items()}
    firsts = [each for chunk in chunks for each in chunk.get("candidates", ())[:1]]
    reasons = [each["finishReason"] for each in firsts if each.get("finishReason")]
    if not reasons:
        return whole if whole.get("promptFeedback", {}).get("blockReason") else None
    parts = [part for each in firsts for part in each.get("content", {}).get("parts", ())]
    return whole | {"candidates": [{"content": {"parts": parts}, "finishReason": reasons[-1]}]}


def embedding_usage(exchange: Exchange) -> Reply:
    """Where the reply counts no tokens, they are estimated from the request's size."""
    counts = exchange.read(_Answer).usage_metadata
    guess = Usage(input=len(msgspec.json.encode(exchange.sent)) // _BYTES_PER_TOKEN)
    return Reply(
        output="",
        latency_ms=exchange.latency_ms,
        usage=_usage(counts) if counts else guess,
        models=(exchange.call.model,),
    )


def _usage(counts: _Counts) -> Usage:
    cached, thoughts = counts.cached_content_token_count, counts.thoughts_token_count
    return Usage(
        input=max(0, counts.prompt_token_count - cached) + counts.tool_use_prompt_token_count,
        cached_input=cached,
        output=counts.candidates_token_count + thoughts,
        reasoning=thoughts,
    )

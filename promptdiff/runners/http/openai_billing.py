"""What a reply of either OpenAI API says about its cost."""

from typing import Any

from msgspec import Struct

from promptdiff.contracts.reply import Usage

_TICKS_PER_USD = 1e10


class _Details(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    audio_tokens: int | None = None
    reasoning_tokens: int | None = None


class Counts(Struct):
    """Chat completions name these prompt and completion, and Responses input and output."""

    prompt_tokens: int | None = None
    input_tokens: int | None = None
    completion_tokens: int | None = None
    output_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _Details | None = None
    input_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None
    output_tokens_details: _Details | None = None


def usage_of(
    counts: Counts | None, service_tier: str | None, web_searches: int = 0, file_searches: int = 0
) -> Usage | None:
    counts = counts or Counts()
    read = counts.input_tokens if counts.prompt_tokens is None else counts.prompt_tokens
    if read is None:
        return None
    inward = counts.prompt_tokens_details or counts.input_tokens_details or _Details()
    outward = counts.completion_tokens_details or counts.output_tokens_details or _Details()
    cached, written = inward.cached_tokens or 0, inward.cache_write_tokens or 0
    output = counts.completion_tokens or counts.output_tokens or 0
    return Usage(
        input=max(0, read - cached - written),
        # Some providers count reasoning in the total only, and bill it as output.
        output=max(output, (counts.total_tokens or 0) - read),
        cached_input=cached,
        cache_write=written,
        reasoning=outward.reasoning_tokens or 0,
        audio_input=inward.audio_tokens or 0,
        audio_output=outward.audio_tokens or 0,
        web_searches=web_searches,
        file_searches=file_searches,
        service_tier=service_tier or "",
    )


def reported_cost(reply: dict[str, Any]) -> float | None:
    match reply.get("usage"):
        case {  # OpenRouter with the user's own provider key: `cost` is only its fee
            "is_byok": True,
            "cost": int() | float() as fee,
            "cost_details": {"upstream_inference_cost": int() | float() as upstream},
        }:
            return max(0.0, fee + upstream)
        case {"cost": int() | float() as cost} | {"cost": {"total_cost": int() | float() as cost}}:
            return max(0.0, cost)  # OpenRouter; Perplexity
        case {"cost_in_usd_ticks": int(ticks)}:  # xAI
            return max(0.0, ticks / _TICKS_PER_USD)
    return None

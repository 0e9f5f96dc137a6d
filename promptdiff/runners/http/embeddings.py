"""The embeddings API. A reply's output is the last user message's vector, as JSON."""

from typing import Any

import msgspec
from msgspec import Struct

from promptdiff.contracts.reply import Reply, Usage
from promptdiff.contracts.request import last_user_text
from promptdiff.runners.http.exchange import Exchange
from promptdiff.runners.protocol import Call

PATH = "/embeddings"


class _Embedding(Struct):
    embedding: list[float]


class _Counts(Struct):
    prompt_tokens: int | None = None
    total_tokens: int | None = None


class _Billed(Struct, kw_only=True):
    model: str | None = None
    usage: _Counts | None = None


class _Embeddings(_Billed, kw_only=True):
    data: list[_Embedding]


def body_of(call: Call) -> dict[str, Any]:
    return {**call.params, "model": call.model, "input": last_user_text(tuple(call.messages))}


def reply_of(exchange: Exchange) -> Reply:
    found = exchange.read(_Embeddings)
    if len(found.data) != 1 or not any(found.data[0].embedding):
        raise exchange.malformed("not one embedding")
    output = msgspec.json.encode(found.data[0].embedding).decode()
    return msgspec.structs.replace(usage_of(exchange), output=output)


def usage_of(exchange: Exchange) -> Reply:
    """The reply without its vectors."""
    found = exchange.read(_Billed)
    counts = found.usage
    return Reply(
        output="",
        latency_ms=exchange.latency_ms,
        usage=Usage(input=counts.prompt_tokens or counts.total_tokens or 0) if counts else None,
        models=(found.model or exchange.call.model,),
    )

"""The `inputs` and `generated_text` API of TGI, LMI and JumpStart containers."""

from dataclasses import replace
from typing import Any

from msgspec import Struct

from promptdiff.contracts.reply import Reply, Usage
from promptdiff.contracts.request import text_of
from promptdiff.runners.http.endings import TOKEN_CAPS, ended
from promptdiff.runners.http.exchange import STREAMING_PARAMS, Exchange
from promptdiff.runners.messages import parts_of
from promptdiff.runners.protocol import Call, RunnerError

# Without these, the prompt comes back as part of the answer, and a token cap goes unnoticed.
_USUAL = {"return_full_text": False, "details": True}
_SPELLINGS = dict.fromkeys(TOKEN_CAPS, "max_new_tokens")


class _Details(Struct):
    finish_reason: str | None = None
    generated_tokens: int = 0
    prompt_tokens: int | None = None  # LMI's
    prefill: list[Any] | None = None  # TGI's, with `decoder_input_details`


class _Generation(Struct):
    generated_text: str
    details: _Details | None = None


def body_of(call: Call) -> dict[str, Any]:
    return {"inputs": _inputs(call), "parameters": _parameters(call)}


def _inputs(call: Call) -> str:
    """No chat template is applied, so the model reads exactly this text."""
    roles = [turn["role"] for turn in call.messages if turn["role"] not in ("system", "developer")]
    parts = [part for turn in call.messages for part in parts_of(turn.get("content"))]
    is_text = not call.images and all(part.get("type") == "text" for part in parts)
    if roles not in ([], ["user"]) or call.functions or not is_text:
        raise RunnerError(
            "`api: generate` sends one text, so it takes no earlier turns, images or functions. "
            "If the container speaks chat completions, set `api: chat`.",
            "fatal",
        )
    return "\n\n".join(text for text in (call.system, *map(text_of, call.messages)) if text.strip())


def _parameters(call: Call) -> dict[str, Any]:
    sent = _USUAL | {_SPELLINGS.get(name, name): value for name, value in call.params.items()}
    if isinstance(sent.get("stop"), str):
        sent["stop"] = [sent["stop"]]
    # TGI refuses a temperature of 0 and a top_p of 1, and samples if any of the three is set.
    if sent.get("temperature") == 0:
        sent |= {"do_sample": False, "temperature": None, "top_p": None, "top_k": None}
    if sent.get("top_p") == 1:
        del sent["top_p"]
    return {
        k: value for k, value in sent.items() if value is not None and k not in STREAMING_PARAMS
    }


def reply_of(exchange: Exchange) -> Reply:
    match exchange.raw:
        case [dict(only)]:
            exchange = replace(exchange, raw=only)
    generation = exchange.read(_Generation)
    details = generation.details or _Details()
    read = details.prompt_tokens or len(details.prefill or ())
    reply = Reply(
        output=generation.generated_text,
        latency_ms=exchange.latency_ms,
        usage=Usage(input=read, output=details.generated_tokens) if read else None,
        models=(exchange.call.model,),
        raw=exchange.raw,
    )
    return ended(reply, details.finish_reason, exchange)

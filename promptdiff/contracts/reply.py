"""A model's reply: what runners return, the cache stores and graders read."""

from typing import Any

from msgspec import Struct

from promptdiff.contracts.request import Message


class Usage(Struct, frozen=True, omit_defaults=True):
    """Token counts that do not overlap: `input` leaves out cache reads and writes."""

    input: int = 0
    output: int = 0
    cached_input: int = 0
    cache_write: int = 0


class ToolCall(Struct, frozen=True, omit_defaults=True):
    name: str
    arguments: Any = None  # parsed, or the raw text when that is not JSON
    id: str = ""


class Reply(Struct, frozen=True, kw_only=True, omit_defaults=True):
    output: str
    latency_ms: float
    tool_calls: tuple[ToolCall, ...] = ()
    skills_used: tuple[str, ...] = ()
    denied_tools: tuple[str, ...] = ()
    usage: Usage | None = None
    cost_usd: float | None = None  # only from a runner that prices itself
    turns: int = 1
    models: tuple[str, ...] = ()  # as the provider names them, the main one first
    truncated: str | None = None  # names the cap that cut the reply short
    rejected: str | None = None  # why the provider refused it, if the prompt is the cause
    id: str = ""  # the provider's own, which a gateway that replays a reply repeats
    # These two are not cached.
    message: Message | None = None  # the turn to send back along with function results
    raw: Any = None

"""A model's reply: what runners return, the cache stores and graders read."""

from typing import Any

from msgspec import Struct

from promptdiff.contracts.request import Message, as_text


class Usage(Struct, frozen=True, omit_defaults=True):
    """What is billed. The first four count each token once: `input` leaves out the cache's."""

    input: int = 0
    output: int = 0
    cached_input: int = 0
    cache_write: int = 0
    # Parts of those, which may have prices of their own.
    cache_write_1h: int = 0
    reasoning: int = 0
    audio_input: int = 0
    audio_output: int = 0
    # The provider's own tools.
    web_searches: int = 0
    file_searches: int = 0
    # How the provider says that it served the request.
    service_tier: str = ""
    speed: str = ""


class ToolCall(Struct, frozen=True, omit_defaults=True):
    name: str
    arguments: Any = None  # parsed, or the raw text when that is not JSON
    id: str = ""
    # For an application's tool, and for an MCP server's, which the provider calls itself.
    result: str | None = None
    failed: bool = False

    @property
    def as_written(self) -> str:
        return f"{self.name}({as_text(self.arguments)})"


class Reply(Struct, frozen=True, kw_only=True, omit_defaults=True):
    output: str
    latency_ms: float
    tool_calls: tuple[ToolCall, ...] = ()
    skills_used: tuple[str, ...] = ()
    denied_tools: tuple[str, ...] = ()
    usage: Usage | None = None
    cost_usd: float | None = None  # only where the provider reports it
    turns: int = 1
    models: tuple[str, ...] = ()  # as the provider names them, the main one first
    truncated: str | None = None  # names the cap that cut the reply short
    rejected: str | None = None  # why the provider refused it, if the prompt is the cause
    id: str = ""  # the provider's own, which a gateway that replays a reply repeats
    usages: tuple[Usage, ...] = ()  # of each request, if it took several; `usage` is their total
    self_hosted: bool = False  # it came from a server that bills nothing, whatever the model's name
    earlier: tuple[str, ...] = ()  # what it answered before each follow-up
    steps: tuple["Step", ...] = ()  # an application's model calls
    stderr: str = ""  # the end of it, if the application crashed
    # The rest is not cached.
    paused: bool = False  # the model has not finished, and goes on when `message` is sent back
    message: Message | None = None  # the turn to send back along with function results
    raw: Any = None

    @property
    def open_calls(self) -> list[ToolCall]:
        """Those that the model awaits a result for."""
        return [made for made in self.tool_calls if made.result is None]

    @property
    def hit_turn_cap(self) -> bool:
        return (self.truncated or "").startswith("maxTurns")

    @property
    def usage_by_request(self) -> tuple[Usage, ...]:
        return self.usages or ((self.usage,) if self.usage else ())


class Step(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A call that an application made through the gateway."""

    provider: str
    model: str
    digest: str  # of the request, and of how often the sample had made it before
    request: str  # as text to read
    embeds: bool = False
    reply: Reply

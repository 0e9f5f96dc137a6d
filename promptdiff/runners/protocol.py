"""What every runner takes and returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from promptdiff.contracts.reply import Reply
from promptdiff.contracts.request import Function, Message


class Forwarded(NamedTuple):
    """An application's request, without its token."""

    provider: str
    path: str
    query: dict[str, str]
    headers: dict[str, str]
    model: str
    body: dict[str, Any]
    optional_params: Mapping[str, Any]
    embeds: bool = False


class Wire(NamedTuple):
    """A provider's reply as it came."""

    status: int
    kind: str
    body: bytes


@dataclass(frozen=True, kw_only=True)
class Call:
    """One attempt at a request, with its content at hand."""

    model: str
    base_url: str | None = None
    api: str | None = None
    system: str = ""
    messages: Sequence[Message]
    images: Sequence[tuple[str, bytes]] = ()  # media type and data, for the last user message
    params: Mapping[str, Any] = field(default_factory=dict)
    # Sent unless `params` has them, and left out if the model rejects them.
    optional_params: Mapping[str, Any] = field(default_factory=dict)
    functions: Sequence[Function] = ()
    max_turns: int | None = None
    tools: str = ""
    installed: bool = False
    sandbox: Path | None = None  # always there for a runner that has sandbox tools
    add_dirs: Sequence[Path] = ()
    follow_ups: Sequence[str] = ()
    forwarded: Forwarded | None = None
    is_for_grader: bool = False
    timeout_ms: int = 600_000
    max_budget_usd: float = 1.0
    api_key: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    # The client's environment. The daemon's own os.environ holds no keys.
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    on_event: Callable[[Any], None] = lambda event: None  # called by a runner that streams
    on_reply: Callable[[Reply], None] = lambda reply: None  # called by the engine, for each request


Failure = Literal[
    "transient",  # worth another try: a timeout, a reset, a 5xx
    "throttled",  # worth another try, with fewer calls in flight
    "unreachable",  # no connection; worth another try, and the end of the job if it lasts
    "rejected",  # the prompt is the cause, so the engine makes a failed sample of it
    "unexplained",  # refused for no known reason; "rejected", if another try is answered
    "permanent",  # this request will not succeed
    "fatal",  # no request will: a wrong key, no quota, an unknown model
]


class RunnerError(Exception):
    def __init__(
        self,
        message: str,
        failure: Failure,
        *,
        retry_after_s: float | None = None,
        cost_usd: float = 0.0,
        output: str = "",  # what the model wrote, if the provider rejected it and says so
    ) -> None:
        super().__init__(message)
        self.failure = failure
        self.retry_after_s = retry_after_s
        self.cost_usd = cost_usd
        self.output = output


class Runner(Protocol):
    """One instance serves every job of a process. The engine retries, queues and prices."""

    async def call(self, call: Call) -> Reply:
        """Makes one attempt within `call.timeout_ms`, or raises RunnerError."""

    def diagnose(self, call: Call) -> str:
        """For `doctor`: says why calls should work, or raises Refusal. It spends nothing."""

    def prepare(self, model: str, tell: Callable[[str], None]) -> None:
        """Gets the model ready, in the user's own process. Only with `prepares_models`."""
        return

    def has_user_skill(self, name: str, environment: Mapping[str, str]) -> bool:
        """Whether the user has a skill of this name outside the project."""
        return False

    async def close(self) -> None:
        return

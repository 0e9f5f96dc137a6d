"""The calls behind one sample of each side of an application, as a report shows them."""

from msgspec import Struct


class TracedCall(Struct, kw_only=True, rename="camel"):
    model: str
    request: str
    output: str
    tool_calls: tuple[str, ...]  # each as name(arguments)
    latency_ms: float
    cost_usd: float
    same: bool  # the other side made this request too


class Trace(Struct, kw_only=True, rename="camel"):
    baseline: list[TracedCall] | None
    proposed: list[TracedCall]

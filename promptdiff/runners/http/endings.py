"""What the reason for which a reply ended makes of that reply."""

from msgspec.structs import replace

from promptdiff.contracts.reply import Reply
from promptdiff.runners.http.exchange import Exchange
from promptdiff.runners.http.failures import excerpt
from promptdiff.runners.outcomes import outcome_of_reason
from promptdiff.runners.protocol import RunnerError

TOKEN_CAPS = ("max_output_tokens", "max_completion_tokens", "max_tokens")
_NESTED_CAPS = {"inferenceConfig": "maxTokens", "parameters": "max_new_tokens"}


def ended(reply: Reply, reason: str | None, exchange: Exchange) -> Reply:
    """Raises RunnerError if the provider did not finish it."""
    outcome = outcome_of_reason(reason)
    match outcome.effect:
        case "whole":
            return reply
        case "capped":
            return replace(reply, truncated=_cap(exchange))
        case "paused":
            return replace(reply, paused=True)
    shown = excerpt(reason or "", exchange.call)
    if outcome.effect == "rejected":
        return replace(reply, rejected=f"{outcome.meaning} ({shown})")
    raise RunnerError(
        f'{exchange.place} ended its reply with "{shown}": {outcome.meaning}', outcome.effect
    )


def _cap(exchange: Exchange) -> str:
    for name in TOKEN_CAPS:
        if exchange.sent.get(name) is not None:
            return f"{name} ({exchange.sent[name]})"
    for group, name in _NESTED_CAPS.items():
        if isinstance(settings := exchange.sent.get(group), dict) and name in settings:
            return f"{name} ({settings[name]})"
    return "the endpoint's own token limit"

"""One sample may take several requests: after function calls, or after a turn was paused."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any

import msgspec

from promptdiff.contracts.reply import Reply, Usage
from promptdiff.contracts.request import Message, as_text
from promptdiff.runners.protocol import Call

USUAL_MAX_TURNS = 5


async def converse(
    send: Callable[[Call], Awaitable[Reply]], call: Call, results: Mapping[str, Any]
) -> Reply:
    reply = last = await send(call)
    max_turns = call.max_turns or USUAL_MAX_TURNS
    while turns := _turns_to_add(last, results):
        if reply.turns >= max_turns:
            return msgspec.structs.replace(reply, truncated=f"maxTurns ({max_turns})")
        call = replace(call, messages=[*call.messages, *turns])
        last = await send(call)
        reply = _joined(reply, last)
    return reply


def _turns_to_add(last: Reply, results: Mapping[str, Any]) -> list[Message]:
    if last.rejected or not last.message:
        return []
    if last.tool_calls and all(made.name in results for made in last.tool_calls):
        returned = [
            {"role": "tool", "tool_call_id": made.id, "content": as_text(results[made.name])}
            for made in last.tool_calls
        ]
        return [last.message, *returned]
    return [last.message] if last.paused else []


def _joined(earlier: Reply, last: Reply) -> Reply:
    usages = (*earlier.usage_by_request, last.usage) if earlier.usage and last.usage else ()
    costs = [each.cost_usd for each in (earlier, last) if each.cost_usd is not None]
    return msgspec.structs.replace(
        last,
        output=earlier.output + last.output if earlier.paused else last.output,
        latency_ms=earlier.latency_ms + last.latency_ms,
        tool_calls=earlier.tool_calls + last.tool_calls,
        usage=_total(usages) if usages else None,
        usages=usages,
        cost_usd=sum(costs) if len(costs) == 2 else None,
        turns=earlier.turns + 1,
        truncated=earlier.truncated or last.truncated,
        models=last.models or earlier.models,
    )


def _total(usages: tuple[Usage, ...]) -> Usage:
    columns = zip(*map(msgspec.structs.astuple, usages), strict=True)
    totals: list[Any] = [each[-1] if isinstance(each[0], str) else sum(each) for each in columns]
    return Usage(*totals)

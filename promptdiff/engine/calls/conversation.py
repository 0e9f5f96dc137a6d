"""One sample may take several requests: after function calls, a paused turn or a follow-up."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any

import msgspec

from promptdiff.contracts.reply import Reply, Usage
from promptdiff.contracts.request import Message, as_text, user_turn
from promptdiff.runners.messages import with_images
from promptdiff.runners.protocol import Call

USUAL_MAX_TURNS = 5

Send = Callable[[Call], Awaitable[Reply]]


async def converse(send: Send, call: Call, results: Mapping[str, Any]) -> Reply:
    if call.follow_ups:  # or the images would move on to each new user turn
        call = replace(call, messages=with_images(call.messages, call.images), images=())
    reply, call, last = await _answer(send, call, results)
    for text in call.follow_ups:
        if reply.rejected:
            break
        if last.open_calls or last.paused:
            names = ", ".join(made.name for made in last.open_calls if made.name not in results)
            why = f"called {names}, which has no `toolResults`" if names else "reached maxTurns"
            failure = f"it {why}, so a follow-up could not be sent"
            return msgspec.structs.replace(reply, rejected=failure)
        said = last.message if last.output and last.message else None
        turns = [said or {"role": "assistant", "content": last.output}, user_turn(text)]
        earlier = (*reply.earlier, reply.output)
        call = replace(call, messages=[*call.messages, *turns])
        following, call, last = await _answer(send, call, results)
        reply = msgspec.structs.replace(_joined(reply, following), earlier=earlier)
    return reply


async def _answer(send: Send, call: Call, results: Mapping[str, Any]) -> tuple[Reply, Call, Reply]:
    """The answer to one user turn, and the last request and reply that it took."""
    reply = last = await send(call)
    max_turns = call.max_turns or USUAL_MAX_TURNS
    while turns := _turns_to_add(last, results):
        if reply.turns >= max_turns:
            return msgspec.structs.replace(reply, truncated=f"maxTurns ({max_turns})"), call, last
        call = replace(call, messages=[*call.messages, *turns])
        last = await send(call)
        reply = _joined(reply, last)
    return reply, call, last


def _turns_to_add(last: Reply, results: Mapping[str, Any]) -> list[Message]:
    if last.rejected or not last.message:
        return []
    if last.open_calls and all(made.name in results for made in last.open_calls):
        returned = [
            {"role": "tool", "tool_call_id": made.id, "content": as_text(results[made.name])}
            for made in last.open_calls
        ]
        return [last.message, *returned]
    return [last.message] if last.paused else []


def _joined(earlier: Reply, last: Reply) -> Reply:
    usages = (
        earlier.usage_by_request + last.usage_by_request if earlier.usage and last.usage else ()
    )
    costs = [each.cost_usd for each in (earlier, last) if each.cost_usd is not None]
    return msgspec.structs.replace(
        last,
        output=earlier.output + last.output if earlier.paused else last.output,
        latency_ms=earlier.latency_ms + last.latency_ms,
        tool_calls=earlier.tool_calls + last.tool_calls,
        usage=total_usage(usages) if usages else None,
        usages=usages,
        cost_usd=sum(costs) if len(costs) == 2 else None,
        turns=earlier.turns + last.turns,
        truncated=earlier.truncated or last.truncated,
        models=last.models or earlier.models,
    )


def total_usage(usages: tuple[Usage, ...]) -> Usage:
    columns = zip(*map(msgspec.structs.astuple, usages), strict=True)
    totals: list[Any] = [each[-1] if isinstance(each[0], str) else sum(each) for each in columns]
    return Usage(*totals)

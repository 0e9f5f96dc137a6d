"""Gets a request answered: queues, retries, budgets, and turns that return function results."""

import asyncio
import random
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import msgspec

from promptdiff.contracts.job import Transport
from promptdiff.contracts.order import Progress
from promptdiff.contracts.reply import Reply, Usage
from promptdiff.contracts.request import as_text
from promptdiff.engine.calls.budget import Budget
from promptdiff.engine.calls.cancellation import Cancellation
from promptdiff.engine.calls.resources import Resources
from promptdiff.engine.calls.routes import Route
from promptdiff.runners.protocol import Call, RunnerError

USUAL_MAX_TURNS = 5
FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.5, 8.0
LONGEST_RETRY_AFTER_S = 120.0
FREE_RETRIES = 10
MOST_FAILURES_IN_A_ROW = 20
_SHORTEST_SECRET = 12  # masked in an answer; a short key such as "ollama" is also a word


class Caller:
    """Makes one job's calls, and counts them."""

    def __init__(
        self,
        resources: Resources,
        transport: Transport,
        budget: Budget,
        cancellation: Cancellation,
        progress: Progress,
    ) -> None:
        self.calls = 0
        self.cost_usd = 0.0
        self._resources = resources
        self._transport = transport
        self._budget = budget
        self._cancellation = cancellation
        self._progress = progress
        self._failure_streak = 0

    async def answer(self, route: Route, call: Call, tool_results: Mapping[str, Any]) -> Reply:
        """Raises RunnerError, or Halted."""
        if route.lacking:
            self._cancellation.stop(route.lacking)
        call = replace(
            call,
            base_url=route.endpoint.url if route.kind.takes_endpoint else None,
            params={**call.optional_params, **call.params},
            timeout_ms=self._transport.timeout_ms,
            max_budget_usd=self._transport.max_budget_usd,
            api_key=route.api_key,
            headers=route.headers,
        )
        try:
            reply = await self._converse(route, call, tool_results)
        except RunnerError as error:
            error.args = (_redacted(str(error), route, 4),)
            self._note_failure(error)
            raise
        self._failure_streak = 0
        reply = msgspec.structs.replace(reply, message=None, raw=None)
        if route.secrets:
            text = _redacted(msgspec.json.encode(reply).decode(), route, _SHORTEST_SECRET)
            reply = msgspec.json.decode(text, type=Reply)
        return reply

    async def _converse(self, route: Route, call: Call, results: Mapping[str, Any]) -> Reply:
        reply = last = await self._with_retries(route, call)
        max_turns = call.max_turns or USUAL_MAX_TURNS
        while last.message and last.tool_calls and all(c.name in results for c in last.tool_calls):
            if reply.turns >= max_turns:
                return msgspec.structs.replace(reply, truncated=f"maxTurns ({max_turns})")
            returned = [
                {"role": "tool", "tool_call_id": made.id, "content": as_text(results[made.name])}
                for made in last.tool_calls
            ]
            call = replace(call, messages=[*call.messages, last.message, *returned])
            last = await self._with_retries(route, call)
            reply = _joined(reply, last)
        return reply

    async def _with_retries(self, route: Route, call: Call) -> Reply:
        retries = self._transport.retries if route.kind.retried else 0
        throttle = self._resources.throttle(route.endpoint)
        attempts, uncounted, answered = 0, 0, throttle.answered
        while True:
            attempts += 1
            try:
                return await self._attempt(route, call)
            except RunnerError as error:
                # A 429 from an endpoint that answers other calls only means that we send too many.
                if retries and error.failure == "throttled" and throttle.answered > answered:
                    uncounted = min(uncounted + 1, FREE_RETRIES)
                answered = throttle.answered
                if attempts - uncounted > retries or not _is_worth_retrying(error):
                    raise
                async with self._cancellation.watching():
                    await asyncio.sleep(_pause(error, attempts))

    async def _attempt(self, route: Route, call: Call) -> Reply:
        throttle = self._resources.throttle(route.endpoint)
        async with throttle.slot(route.concurrency, self._cancellation) as epoch:
            if self._budget.exhausted and not route.free:
                self._cancellation.stop(self._budget.complaint())
            try:
                async with self._cancellation.watching(in_flight=True):
                    reply = await self._resources.runner(route.endpoint.runner).call(call)
            except RunnerError as error:
                self._spend(error.cost_usd)
                if error.failure == "throttled":
                    throttle.slow_down(epoch)
                raise
            throttle.speed_up()
            self.calls += 1
            self._spend(cost := route.cost(reply))
        if route.needs_usage and reply.usage is None:
            raise RunnerError(
                f"The reply from {route.model} has no `usage`, so it cannot be priced. "
                "Remove its `pricing`, and set gate: {cost_per_run: false}.",
                "fatal",
            )
        if route.tariff and cost > call.max_budget_usd:
            # Stop the job: its other calls would also be paid for, and then rejected.
            cap = f"the maxBudgetUsd of ${call.max_budget_usd:g}"
            self._cancellation.stop(
                message := f"A call cost ${cost:.4f}, over {cap}. Raise that cap."
            )
            raise RunnerError(message, "permanent")
        return reply

    def _spend(self, usd: float) -> None:
        if usd:
            self.cost_usd += usd
            self._budget.spent_usd += usd
            self._progress.cost_usd += usd
            self._resources.cache.record_spend(usd)

    def _note_failure(self, error: RunnerError) -> None:
        self._failure_streak += 1
        if error.failure in ("fatal", "unreachable"):
            self._cancellation.stop(str(error), abandon=True)
        elif self._failure_streak >= MOST_FAILURES_IN_A_ROW:
            self._cancellation.stop(
                f"Stopped after {MOST_FAILURES_IN_A_ROW} calls in a row had failed."
            )


def _is_worth_retrying(error: RunnerError) -> bool:
    may_pass = error.failure not in ("permanent", "fatal")
    return may_pass and (error.retry_after_s or 0) <= LONGEST_RETRY_AFTER_S


def _pause(error: RunnerError, attempts: int) -> float:
    if error.retry_after_s is not None:
        return error.retry_after_s + random.uniform(0, 0.1)
    doubled = FIRST_PAUSE_S * 2.0 ** min(attempts - 1, 10)
    return min(doubled, LONGEST_PAUSE_S) * random.uniform(0.5, 1)


def _joined(earlier: Reply, last: Reply) -> Reply:
    usage = None
    if earlier.usage and last.usage:
        counts = zip(*map(msgspec.structs.astuple, (earlier.usage, last.usage)), strict=True)
        usage = Usage(*map(sum, counts))
    return msgspec.structs.replace(
        last,
        latency_ms=earlier.latency_ms + last.latency_ms,
        tool_calls=earlier.tool_calls + last.tool_calls,
        usage=usage,
        turns=earlier.turns + 1,
        truncated=earlier.truncated or last.truncated,
    )


def _redacted(text: str, route: Route, shortest: int) -> str:
    for secret in route.secrets:
        if len(secret) >= shortest:
            text = text.replace(secret, "[redacted]")
    return text

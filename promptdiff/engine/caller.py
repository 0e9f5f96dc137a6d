"""Gets a request answered: queues, retries, budgets, and turns that return function results."""

import asyncio
import random
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import msgspec
from tenacity import AsyncRetrying, RetryCallState

from promptdiff.engine.budget import Budget
from promptdiff.engine.halt import Halt
from promptdiff.engine.order import Progress
from promptdiff.engine.routes import Route
from promptdiff.engine.shared import Shared
from promptdiff.runners.protocol import Call, RunnerError
from promptdiff.suite.job import Transport
from promptdiff.suite.reply import Reply, Usage
from promptdiff.suite.templates import as_text

USUAL_MAX_TURNS = 5
FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.5, 8.0
LONGEST_RETRY_AFTER_S = 120.0
FREE_RETRIES = 10
HOPELESS_STREAK = 20
_SHORTEST_SECRET = 12  # in an answer; local servers take keys like "ollama", which are also words


class Caller:
    """Makes one job's calls, and counts them."""

    def __init__(
        self, shared: Shared, transport: Transport, budget: Budget, halt: Halt, progress: Progress
    ) -> None:
        self.calls = 0
        self.cost_usd = 0.0
        self._shared = shared
        self._transport = transport
        self._budget = budget
        self._halt = halt
        self._progress = progress
        self._failure_streak = 0

    async def answer(self, route: Route, call: Call, tool_results: Mapping[str, Any]) -> Reply:
        """Raises RunnerError, or Halted."""
        if route.lacking:
            self._halt.stop(route.lacking)
        call = replace(
            call,
            base_url=route.endpoint.url if route.kind.billed_by_token else None,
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
        retries = self._transport.retries if route.kind.billed_by_token else 0
        throttle = self._shared.throttle(route.endpoint)
        answered, forgiven = throttle.answered, 0

        def worth_retrying(state: RetryCallState) -> bool:
            nonlocal answered, forgiven
            error = state.outcome and state.outcome.exception()
            if not isinstance(error, RunnerError) or error.failure in ("permanent", "fatal"):
                return False
            # A 429 from an endpoint that is answering other calls only says that we send too many.
            if retries and error.failure == "throttled" and throttle.answered > answered:
                forgiven = min(forgiven + 1, FREE_RETRIES)
            answered = throttle.answered
            patient = (error.retry_after_s or 0) <= LONGEST_RETRY_AFTER_S
            return patient and state.attempt_number - forgiven <= retries

        retrying = AsyncRetrying(retry=worth_retrying, wait=_pause, sleep=self._sleep)
        reply: Reply = await retrying(self._attempt, route, call)
        return reply

    async def _sleep(self, seconds: float) -> None:
        async with self._halt.watching():
            await asyncio.sleep(seconds)

    async def _attempt(self, route: Route, call: Call) -> Reply:
        throttle = self._shared.throttle(route.endpoint)
        async with throttle.slot(route.concurrency, self._halt) as epoch:
            if self._budget.exhausted and not route.free:
                self._halt.stop(self._budget.complaint())
            try:
                async with self._halt.watching(in_flight=True):
                    reply = await self._shared.runner(route.endpoint.runner).call(call)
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
            # Its like would be paid for and thrown away too.
            cap = f"the maxBudgetUsd of ${call.max_budget_usd:g}"
            self._halt.stop(message := f"A call cost ${cost:.4f}, over {cap}. Raise that cap.")
            raise RunnerError(message, "permanent")
        return reply

    def _spend(self, usd: float) -> None:
        if usd:
            self.cost_usd += usd
            self._budget.spent_usd += usd
            self._progress.cost_usd += usd
            self._shared.cache.record_spend(usd)

    def _note_failure(self, error: RunnerError) -> None:
        self._failure_streak += 1
        if error.failure in ("fatal", "unreachable"):
            self._halt.stop(str(error), abandon=True)
        elif self._failure_streak >= HOPELESS_STREAK:
            self._halt.stop(f"Stopped after {HOPELESS_STREAK} calls in a row had failed.")


def _pause(state: RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    if isinstance(error, RunnerError) and error.retry_after_s is not None:
        return error.retry_after_s + random.uniform(0, 0.1)
    doubled = FIRST_PAUSE_S * 2.0 ** min(state.attempt_number - 1, 10)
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

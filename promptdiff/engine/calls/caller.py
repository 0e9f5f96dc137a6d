"""Gets a request answered: queues, retries and budgets."""

import asyncio
import random
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec

from promptdiff.contracts.job import Transport
from promptdiff.contracts.order import Progress
from promptdiff.contracts.reply import Reply
from promptdiff.engine.calls.budget import Budget
from promptdiff.engine.calls.cancellation import Cancellation
from promptdiff.engine.calls.conversation import converse
from promptdiff.engine.calls.resources import Resources
from promptdiff.engine.calls.routes import Route
from promptdiff.masking import SHORTEST_IN_ANSWERS, Secrets, masked
from promptdiff.runners.messages import parse_arguments
from promptdiff.runners.protocol import Call, RunnerError
from promptdiff.runners.registry import APP

FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.5, 8.0
LONGEST_RETRY_AFTER_S = 120.0
FREE_RETRIES = 10
MOST_FAILURES_IN_A_ROW = 20
EARLIER_TRY = "an earlier try was refused"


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
        self._charged: set[Route] = set()  # a route with no price may still report costs

    async def answer(self, route: Route, call: Call, tool_results: Mapping[str, Any]) -> Reply:
        """Raises RunnerError, or Cancelled."""
        if route.lacking:
            self._cancellation.stop(route.lacking)
        call = replace(
            call,
            base_url=route.endpoint.url if route.kind.takes_endpoint else None,
            optional_params={**route.optional_params, **call.optional_params},
            timeout_ms=self._transport.timeout_ms,
            max_budget_usd=self._transport.max_budget_usd,
            api_key=route.api_key,
            headers=route.headers,
        )
        try:
            reply = await converse(partial(self._send, route), call, tool_results)
        except RunnerError as error:
            error.args = (masked(str(error), route.secrets),)
            self._note_failure(error)
            raise
        self._failure_streak = 0
        return _for_storing(reply, route.secrets)

    async def _send(self, route: Route, call: Call) -> Reply:
        """Sends it again without an optional setting that the model's error names."""
        unsupported = self._resources.unsupported[route.endpoint, route.model]
        while True:
            optional = {
                name: value
                for name, value in call.optional_params.items()
                if name not in unsupported and name not in call.params
            }
            try:
                return await self._with_retries(
                    route, replace(call, params={**optional, **call.params})
                )
            except RunnerError as error:
                named = {name for name in optional if name in str(error).lower()}
                if not named or error.failure not in ("unexplained", "permanent", "fatal"):
                    raise
                unsupported |= named

    async def _with_retries(self, route: Route, call: Call) -> Reply:
        retries = self._transport.retries if route.kind.retried else 0
        throttle = self._resources.throttle(route.endpoint)
        attempts, uncounted, answered = 0, 0, throttle.answered
        refusal = None
        while True:
            attempts += 1
            try:
                reply = await self._attempt(route, call)
                return msgspec.structs.replace(reply, rejected=refusal) if refusal else reply
            except RunnerError as error:
                # A request that is refused only at times was refused for what the model wrote.
                # To count the try that is answered would let an edit that often breaks pass.
                if error.failure == "unexplained" and not call.is_for_grader:
                    refusal = f"{EARLIER_TRY}: {error}"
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
        rate = self._transport.requests_per_minute
        async with throttle.slot(route.concurrency, rate, self._cancellation) as epoch:
            if self._budget.exhausted and (not route.free or route in self._charged):
                self._cancellation.stop(self._budget.complaint())
            try:
                async with self._cancellation.watching(in_flight=True):
                    runner = APP if call.forwarded else route.endpoint.runner
                    reply = await self._resources.runner(runner).call(call)
            except RunnerError as error:
                if error.failure == "throttled":
                    throttle.slow_down(epoch)
                if error.failure != "rejected":
                    self._spend(route, error.cost_usd)
                    raise
                reply = Reply(
                    output=error.output,
                    latency_ms=0,
                    cost_usd=error.cost_usd or None,
                    rejected=str(error),
                )
            throttle.speed_up()
            self.calls += 1
            self._spend(route, cost := route.cost(reply))
        call.on_reply(reply)
        if route.needs_usage and not (reply.usage or reply.rejected) and reply.cost_usd is None:
            raise RunnerError(
                f"The reply from {route.model} has no `usage`, so it cannot be priced. "
                "Remove its `pricing`, and set gate: {cost_per_run: false}.",
                "fatal",
            )
        if route.kind.billing == "tokens" and cost > call.max_budget_usd:
            # Stop the job: its other calls would also be paid for, and then rejected.
            cap = f"the maxBudgetUsd of ${call.max_budget_usd:g}"
            self._cancellation.stop(
                message := f"A call cost ${cost:.4f}, over {cap}. Raise that cap."
            )
            raise RunnerError(message, "permanent")
        return reply

    def _spend(self, route: Route, usd: float) -> None:
        if usd:
            self._charged.add(route)
            self.cost_usd += usd
            self._budget.spent_usd += usd
            self._progress.cost_usd += usd
            self._resources.record_spend(usd)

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
    if error.failure == "unexplained":
        return 0.0
    if error.retry_after_s is not None:
        return error.retry_after_s + random.uniform(0, 0.1)
    doubled = FIRST_PAUSE_S * 2.0 ** min(attempts - 1, 10)
    return min(doubled, LONGEST_PAUSE_S) * random.uniform(0.5, 1)


def _for_storing(reply: Reply, secrets: Secrets) -> Reply:
    return msgspec.structs.replace(
        reply,
        output=_masked_answer(reply.output, secrets),
        earlier=tuple(_masked_answer(text, secrets) for text in reply.earlier),
        tool_calls=tuple(
            msgspec.structs.replace(
                made,
                arguments=_masked_answer(made.arguments, secrets),
                result=_masked_answer(made.result, secrets),
            )
            for made in reply.tool_calls
        ),
        rejected=reply.rejected and masked(reply.rejected, secrets),
        paused=False,
        message=None,
        raw=None,
    )


def _masked_answer(value: Any, secrets: Secrets) -> Any:
    if isinstance(value, str):
        return masked(value, secrets, SHORTEST_IN_ANSWERS)
    text = msgspec.json.encode(value).decode()
    if (shown := _masked_answer(text, secrets)) == text:
        return value
    return parse_arguments(shown)

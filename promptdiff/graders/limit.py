"""The `limit` grader."""

from promptdiff.contracts.checks import LimitCheck
from promptdiff.contracts.reply import Reply
from promptdiff.errors import Refusal
from promptdiff.graders.protocol import Grade, GradingContext


class LimitGrader:
    def __init__(self, check: LimitCheck) -> None:
        if check.latency_ms is None and check.cost_usd is None:
            raise Refusal("a limit grader needs `latencyMs` or `costUsd`")
        self._check = check

    async def grade(self, reply: Reply, context: GradingContext) -> Grade:
        latency, cost, failures = self._check.latency_ms, self._check.cost_usd, []
        if latency is not None and reply.latency_ms > latency:
            failures.append(f"expected at most {latency:g} ms, took {reply.latency_ms:.0f} ms")
        if cost is not None and context.cost_usd > cost:
            failures.append(f"expected at most ${cost:g}, cost ${context.cost_usd:.3g}")
        return Grade(failures=tuple(failures))

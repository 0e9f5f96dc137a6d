"""What a `python` or `command` grader is told about a sample."""

from typing import Any

from promptdiff.contracts.reply import Reply, ToolCall
from promptdiff.contracts.request import last_user_text
from promptdiff.graders.protocol import GradingContext


def described(answer: str, reply: Reply, context: GradingContext) -> dict[str, Any]:
    steps = [
        {"model": s.model, "request": s.request, "output": s.reply.output} for s in reply.steps
    ]
    return {
        **({"steps": steps} if steps else {}),
        "output": answer,
        "input": last_user_text(tuple(context.messages)),
        "messages": list(context.messages),
        "vars": dict(context.variables),
        "toolCalls": list(map(_call, reply.tool_calls)),
    }


def _call(made: ToolCall) -> dict[str, Any]:
    outcome = {} if made.result is None else {"result": made.result, "failed": made.failed}
    return {"name": made.name, "arguments": made.arguments, **outcome}

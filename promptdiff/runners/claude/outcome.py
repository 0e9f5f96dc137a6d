"""Decides whether a finished run is a reply to grade or an error."""

import re

from promptdiff.contracts.reply import Reply, Usage
from promptdiff.runners.claude.transcript import ResultEvent, Transcript
from promptdiff.runners.keyless import KeylessError
from promptdiff.runners.messages import parts_of
from promptdiff.runners.outcomes import outcome_of_error, outcome_of_reason
from promptdiff.runners.protocol import Call, Failure, RunnerError

_LOG_IN = "Run `claude` and log in, or set ANTHROPIC_API_KEY"


def reply_from(call: Call, transcript: Transcript, result: ResultEvent) -> Reply:
    truncated = _cap_reached(call, result)
    ending = outcome_of_reason(result.stop_reason)
    rejected = f"{ending.meaning} ({result.stop_reason})" if ending.effect == "rejected" else None
    if result.is_error and not truncated and not rejected:
        raise _error(call, result)
    if not result.model_usage:
        raise RunnerError(
            "Claude Code ran the prompt as a command of its own and asked no model. "
            "Start the prompt with something other than that /command",
            "permanent",
        )
    usages = result.model_usage.values()
    return Reply(
        output=transcript.cut_text + (transcript.last_text if result.is_error else result.result),
        latency_ms=result.duration_ms,
        tool_calls=tuple(transcript.tool_calls),
        skills_used=tuple(dict.fromkeys(_skill_named(call, transcript) + transcript.skills_used)),
        denied_tools=tuple(dict.fromkeys(each.tool_name for each in result.permission_denials)),
        usage=Usage(
            input=sum(each.input_tokens for each in usages),
            output=sum(each.output_tokens for each in usages),
            cached_input=sum(each.cache_read_input_tokens for each in usages),
            cache_write=sum(each.cache_creation_input_tokens for each in usages),
        ),
        cost_usd=result.total_cost_usd,
        turns=min(
            result.num_turns, call.max_turns or result.num_turns
        ),  # it counts the refused one
        models=tuple(sorted(result.model_usage, key=lambda name: name != transcript.model)),
        truncated=truncated,
        rejected=rejected,
        id=str(transcript.message_id or ""),
        raw=transcript.raw_result,
    )


def _cap_reached(call: Call, result: ResultEvent) -> str | None:
    if result.subtype == "error_max_turns":
        return f"maxTurns ({call.max_turns})"
    return "Claude Code's output token cap" if result.api_error == "max_output_tokens" else None


def _skill_named(call: Call, transcript: Transcript) -> list[str]:
    """A prompt that starts with /NAME loads that skill with no tool call."""
    text = "".join(part.get("text", "") for part in parts_of(call.messages[0].get("content")))
    command = re.match(r"/(\S+)", text)
    return (
        [command[1]]
        if call.installed and command and command[1] in transcript.skills_offered
        else []
    )


def _error(call: Call, result: ResultEvent) -> RunnerError:
    cost = result.total_cost_usd
    if result.subtype == "error_max_budget_usd":
        return RunnerError(
            f"Claude Code stopped at the cap of ${call.max_budget_usd:g} for one run, having "
            f"spent ${cost:.4g}. Raise maxBudgetUsd",
            "permanent",
            cost_usd=cost,
        )
    status = result.api_error_status
    said = brief(result.result or "; ".join(result.errors) or result.subtype)
    message = f"Claude Code failed{f' (HTTP {status})' if status else ''}: {said}"
    if status == 401 or result.api_error == "no_credential":
        kind = KeylessError if result.api_error == "no_credential" else RunnerError
        return kind(f"{message.rstrip('.')}. {_LOG_IN}", "fatal", cost_usd=cost)
    return RunnerError(message, _failure(result), cost_usd=cost)


def _failure(result: ResultEvent) -> Failure:
    if result.api_error == "connection_failed":
        return "unreachable"
    return outcome_of_error(result.api_error_status or 0, (), result.result).failure


def brief(text: str) -> str:
    """Another program's words, on one line and with no control characters."""
    line = "".join(filter(str.isprintable, " ".join(text.split())))
    return line if len(line) <= 500 else f"{line[:250]} … {line[-250:]}"

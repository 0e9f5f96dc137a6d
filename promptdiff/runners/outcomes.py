"""What each finish reason and error of the providers means, sorted by its cause.

The prompt's doing is a failed sample. The provider's is retried and never stored. A fault in the
setup stops the evaluation.
"""

import re
from collections.abc import Collection
from typing import Literal, NamedTuple, cast

from promptdiff.runners.protocol import Failure

Effect = Failure | Literal["whole", "capped", "paused"]


class Outcome(NamedTuple):
    effect: Effect
    meaning: str
    reasons: tuple[str, ...] = ()  # why a reply ended
    codes: tuple[str, ...] = ()  # an error's code or type
    phrases: tuple[str, ...] = ()  # in an error's message, where a provider has no code for it
    statuses: Collection[int] = ()
    advice: str = ""

    @property
    def failure(self) -> Failure:
        """For the outcome of an error, which is never an answer."""
        return cast(Failure, self.effect)


# The first row that fits applies, so the rows that go by HTTP status come last. All in lower case.
OUTCOMES = (
    # Answers.
    Outcome(
        "whole",
        "the reply is complete",
        reasons=(
            *("stop", "tool_calls", "function_call", "completed"),  # OpenAI
            *("end_turn", "stop_sequence", "tool_use"),  # Anthropic, Bedrock
            *("eos", "eos_token", "complete", "tool_call"),  # Together, TGI, Cohere
        ),
    ),
    Outcome("capped", "the token cap", reasons=("length", "max_tokens", "max_output_tokens")),
    Outcome("paused", "the provider paused a long turn", reasons=("pause_turn",)),  # Anthropic
    # The prompt.
    Outcome(
        "rejected",
        "the model's function call or structured output was not valid",
        reasons=(
            "schema_enforcement_failed",  # Anthropic
            *("malformed_function_call", "unexpected_tool_call", "too_many_tool_calls"),  # Gemini
            "function_call_filter",
            *("malformed_tool_use", "malformed_model_output"),  # Bedrock
        ),
        codes=("tool_use_failed", "json_validate_failed", "output_parse_failed"),  # Groq
        phrases=(
            "model produced invalid content",  # OpenAI and Azure, under 500
            "model produced invalid sequence",  # Bedrock, under 424
            "error parsing tool call",  # ollama, under 500
            *("failed to parse input at pos", "failed to parse tool call"),  # llama.cpp, under 500
            "model produced output that does not match",
        ),
    ),
    Outcome(
        "rejected",
        "the provider's content filter stopped it",
        reasons=(
            "content_filter",  # OpenAI, Azure, DeepSeek, OpenRouter
            "refusal",  # Anthropic
            *("safety", "recitation", "blocklist", "prohibited_content", "spii"),  # Gemini
            *("guardrail_intervened", "content_filtered"),  # Bedrock
        ),
        codes=(
            *("content_filter", "responsibleaipolicyviolation"),  # Azure
            *("content_policy_violation", "invalid_prompt", "bio_policy"),  # OpenAI, OpenRouter
            *("misalignment_policy_violation", "image_content_policy_violation"),
        ),
        phrases=(
            "content management policy",  # Azure, through a gateway
            "blocked by content filtering policy",  # Anthropic
            "requires moderation",  # OpenRouter, under 403
            "content exists risk",  # DeepSeek
        ),
    ),
    Outcome(
        "rejected",
        "it did not fit the model's context",
        reasons=("model_context_window_exceeded", "model_length"),  # Anthropic, Bedrock; Mistral
        codes=(
            *("context_length_exceeded", "string_above_max_length"),  # OpenAI, Azure, Groq
            "string_too_long",  # OpenRouter
            "exceed_context_size_error",  # llama.cpp
        ),
        phrases=(
            "maximum context length",  # vLLM, DeepSeek, Mistral, OpenRouter
            "exceeds the context window",  # OpenAI
            *("prompt is too long", "request exceeds the maximum"),  # Anthropic
            "and `max_tokens` exceed context limit",
            *("input is too long", "too many input tokens"),  # Bedrock
            "number of input tokens exceeds maximum length",
            *("tokens + `max_new_tokens` must be", "`inputs` must have less than"),  # TGI
            "exceeds the maximum number of tokens",  # Gemini
            "reduce the length of the messages",  # Groq
            "longer than the maximum model length",  # vLLM
            "exceeds the context length",  # ollama
        ),
    ),
    Outcome(
        "rejected",
        "the model ran on until the provider stopped it",
        reasons=("max_messages", "reasoning_deadline_exceeded", "repetition"),  # OpenAI; vLLM
        phrases=("could not finish the message because max_tokens",),  # OpenAI, Azure, under 400
    ),
    # The setup.
    Outcome(
        "fatal",
        "the model needs the Responses API",
        phrases=("use /v1/responses", "only supported in v1/responses", "use the responses api"),
        advice="Set `api: responses` beside its `model`",
    ),
    Outcome(
        "fatal",
        "the account's credit or quota is spent",
        codes=(
            *("insufficient_quota", "billing_hard_limit_reached", "billing_not_active"),  # OpenAI
            *("credit_balance_exhausted", "api_key_spend_limit_exceeded"),
            *("project_spend_limit_exceeded", "organization_spend_limit_exceeded"),
            "organization_usage_limit_exceeded",
            *("billing_error", "enforced_spend_limit_reached"),  # Anthropic
        ),
        phrases=(
            *("credit balance is too low", "api usage limits"),  # Anthropic, under 400
            "request too large for",  # OpenAI, Groq: over the account's tokens for a whole minute
            "too many tokens per day",  # Bedrock, under 429
        ),
    ),
    Outcome(
        "fatal",
        "the key, the model or a setting is wrong",
        codes=(
            *("invalid_api_key", "model_not_found", "data_residency_mismatch"),  # OpenAI
            *("unsupported_parameter", "unsupported_value", "unknown_parameter"),
            "operationnotsupported",  # Azure
            "model_decommissioned",  # Groq
            "invalid_model",  # Mistral
        ),
        phrases=(
            "api key not valid",  # Gemini, under 400
            "is not a valid model id",  # OpenRouter
            "model not exist",  # DeepSeek
            *("model identifier is invalid", "with on-demand throughput"),  # Bedrock
            *("this model doesn't support", "action doesn't support the model", "extraneous key"),
            "maximum tokens you requested exceed",
            *("validationerror: endpoint", "validationerror: inference component"),  # SageMaker
            "role 'system' is not supported",  # Anthropic's older models, in mid-conversation
            *("is deprecated for this model", "cannot both be specified"),  # Anthropic's sampling
            "requires --enable-auto-tool-choice",  # vLLM
            "does not support tools",  # ollama
            "image input is not supported",  # llama.cpp, under 500
        ),
    ),
    Outcome("fatal", "access is refused", statuses=(*range(300, 400), *range(401, 406), 407)),
    # The provider.
    Outcome(
        "throttled",
        "the provider is busy",
        codes=(
            *("rate_limit_exceeded", "overloaded_error"),
            *("throttlingexception", "servicequotaexceededexception"),  # AWS, also under 400
        ),
        statuses=(429, 498, 529),  # 498: Groq's flex tier is full
    ),
    Outcome(
        "transient",
        "the provider failed",
        reasons=(
            "insufficient_system_resource",  # DeepSeek
            "error",  # OpenRouter, Mistral, vLLM
            "abort",  # vLLM
            *("failed", "cancelled"),  # OpenAI's Responses API
        ),
        codes=("server_error", "vector_store_timeout"),
        phrases=("internalserverexception",),  # Hugging Face's SageMaker container, under 400
        statuses=(408, 409, 424, 499, *range(500, 600)),  # 424: Bedrock's model failed
    ),
)

UNKNOWN_REASON = Outcome("transient", "it is not known to be a whole answer")
UNKNOWN_ERROR = Outcome("unexplained", "the request was refused")

_BY_REASON = {reason: outcome for outcome in OUTCOMES for reason in outcome.reasons}


def outcome_of_reason(reason: str | None) -> Outcome:
    """Some gateways give no reason. Gemini gives two, as in "content_filter: RECITATION"."""
    return _BY_REASON.get((reason or "stop").partition(":")[0].lower(), UNKNOWN_REASON)


def outcome_of_error(status: int, codes: Collection[str], message: str) -> Outcome:
    message = message.lower()
    # A gateway quotes the provider's error, code and all, in a message of its own.
    named = {*map(str.lower, codes), *(word for word in re.findall(r"\w+", message) if "_" in word)}
    for outcome in OUTCOMES:
        if (
            named.intersection(outcome.codes)
            or any(phrase in message for phrase in outcome.phrases)
            or status in outcome.statuses
        ):
            return outcome
    return UNKNOWN_ERROR

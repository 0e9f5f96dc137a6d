"""The finish reasons and errors as each provider sends them, and what comes of each."""

import json

import pytest

from promptdiff.runners import outcomes
from promptdiff.runners.protocol import RunnerError
from tests.support.calls import ask, exchange, failure_on
from tests.support.endpoint import Answer, Endpoint

REASONS = {
    "whole": "stop tool_calls function_call completed end_turn stop_sequence tool_use eos "
    "eos_token COMPLETE tool_call",
    "capped": "length max_tokens max_output_tokens",
    "paused": "pause_turn",
    "rejected": "schema_enforcement_failed MALFORMED_FUNCTION_CALL UNEXPECTED_TOOL_CALL "
    "TOO_MANY_TOOL_CALLS function_call_filter malformed_tool_use malformed_model_output "
    "content_filter refusal SAFETY RECITATION BLOCKLIST PROHIBITED_CONTENT SPII "
    "guardrail_intervened content_filtered model_context_window_exceeded model_length "
    "max_messages reasoning_deadline_exceeded repetition",
    "transient": "insufficient_system_resource error abort failed cancelled never_heard_of",
}
# Each is sent under a status that would mean something else.
CODES = {
    "rejected": "tool_use_failed json_validate_failed output_parse_failed content_filter "
    "ResponsibleAIPolicyViolation content_policy_violation invalid_prompt bio_policy "
    "misalignment_policy_violation image_content_policy_violation context_length_exceeded "
    "string_above_max_length string_too_long exceed_context_size_error",
    "fatal": "insufficient_quota billing_hard_limit_reached billing_not_active billing_error "
    "credit_balance_exhausted api_key_spend_limit_exceeded project_spend_limit_exceeded "
    "organization_spend_limit_exceeded organization_usage_limit_exceeded invalid_api_key "
    "enforced_spend_limit_reached model_not_found data_residency_mismatch unsupported_parameter "
    "unsupported_value unknown_parameter OperationNotSupported model_decommissioned invalid_model",
    "throttled": "rate_limit_exceeded overloaded_error ThrottlingException"
    " ServiceQuotaExceededException",
    "transient": "server_error vector_store_timeout",
}
MESSAGES = [
    (500, "The model produced invalid content. Consider modifying your prompt", "rejected"),
    (424, "Model produced invalid sequence as part of ToolUse.", "rejected"),
    (500, "error parsing tool call: raw='{', err=unexpected end of JSON input", "rejected"),
    (500, "Failed to parse input at pos 12: <tool_call>", "rejected"),
    (500, "Failed to parse tool call arguments as JSON", "rejected"),
    (500, "The model produced output that does not match the expected format", "rejected"),
    (400, "filtered due to Azure OpenAI's content management policy", "rejected"),
    (400, "Output blocked by content filtering policy", "rejected"),
    (403, 'm requires moderation on OpenAI. Your input was flagged for "violence"', "rejected"),
    (400, "Could not finish the message because max_tokens or model output limit", "rejected"),
    (400, "`temperature` is deprecated for this model.", "fatal"),
    (400, "`temperature` and `top_p` cannot both be specified for this model.", "fatal"),
    (400, "Content Exists Risk", "rejected"),
    (400, "This model's maximum context length is 8192 tokens.", "rejected"),
    (400, "Your input exceeds the context window of this model.", "rejected"),
    (400, "prompt is too long: 210000 tokens > 200000 maximum", "rejected"),
    (413, "Request exceeds the maximum size", "rejected"),
    (400, "Input is too long for requested model.", "rejected"),
    (400, "The input token count (9) exceeds the maximum number of tokens allowed (8)", "rejected"),
    (400, "Please reduce the length of the messages or completion.", "rejected"),
    (400, "The decoder prompt (length 9) is longer than the maximum model length", "rejected"),
    (400, "the input length exceeds the context length", "rejected"),
    (400, 'GroqException - {"error":{"code":"tool_use_failed"}}', "rejected"),
    (400, "To use function tools, use /v1/responses or set reasoning_effort to 'none'.", "fatal"),
    (404, "This model is only supported in v1/responses and not in v1/chat/completions.", "fatal"),
    (400, "This model is not a chat model. Use the Responses API instead.", "fatal"),
    (400, "Your credit balance is too low to access the API.", "fatal"),
    (400, "You have reached your specified API usage limits.", "fatal"),
    (413, "Request too large for model `m` on tokens per minute (TPM)", "fatal"),
    (400, "API key not valid. Please pass a valid API key.", "fatal"),
    (400, "m is not a valid model ID", "fatal"),
    (400, "Model Not Exist", "fatal"),
    (400, "The provided model identifier is invalid.", "fatal"),
    (400, "role 'system' is not supported on this model", "fatal"),
    (400, '"auto" tool choice requires --enable-auto-tool-choice', "fatal"),
    (400, "library/m:latest does not support tools", "fatal"),
    (500, "image input is not supported", "fatal"),
    (400, "Too many input tokens. Max input tokens: 8192", "rejected"),
    (400, "Input Tokens Exceeded: Number of input tokens exceeds maximum length.", "rejected"),
    (400, "input length and `max_tokens` exceed context limit: 9 + 8 > 16", "rejected"),
    (400, "The maximum tokens you requested exceeds the model limit of 8192.", "fatal"),
    (400, '{"type": "InternalServerException", "message": "CUDA out of memory"}', "transient"),
    (422, "`inputs` tokens + `max_new_tokens` must be <= 4096.", "rejected"),
    (422, "Input validation error: `inputs` must have less than 1024 tokens.", "rejected"),
    (400, "Invocation of model ID m with on-demand throughput isn't supported.", "fatal"),
    (400, "This model doesn't support tool use.", "fatal"),
    (400, "This action doesn't support the model that you provided.", "fatal"),
    (400, "Malformed input request: #: extraneous key [seed] is not permitted", "fatal"),
    (400, "ValidationError: Endpoint m of account 1 not found.", "fatal"),
    (400, "ValidationError: Inference Component Name header is required.", "fatal"),
    (429, "Too many tokens per day, please wait before trying again.", "fatal"),
    (429, "Too many tokens, please wait before trying again.", "throttled"),
    *((status, "No", "fatal") for status in (308, 401, 402, 403, 404, 405, 407)),
    *((status, "No", "throttled") for status in (429, 498, 529)),
    *((status, "No", "transient") for status in (408, 409, 424, 499, 500, 502, 503, 504)),
    *((status, "No", "unexplained") for status in (400, 413, 422)),
]


def listed(table):
    return [(name, effect) for effect, names in table.items() for name in names.split()]


@pytest.fixture(scope="module")
def effect_of():
    def effect(answer, runner="openai", **fields):
        endpoint.script = lambda request: answer
        try:
            reply = ask(runner, base_url=endpoint.url, **fields)
        except RunnerError as error:
            return error.failure
        marks = {"rejected": reply.rejected, "capped": reply.truncated, "paused": reply.paused}
        return next((name for name, mark in marks.items() if mark), "whole")

    with Endpoint() as endpoint:
        yield effect


@pytest.mark.parametrize(("reason", "effect"), listed(REASONS))
def test_a_finish_reason_has_the_same_effect_in_every_api(effect_of, reason, effect):
    answer = Answer("Half", finish_reason=reason)
    found = effect_of(answer), effect_of(answer, "anthropic"), effect_of(answer, api="responses")
    assert found == (effect,) * 3


@pytest.mark.parametrize(("code", "effect"), listed(CODES))
def test_an_error_is_sorted_by_its_code(effect_of, code, effect):
    assert effect_of(Answer(status=400, body={"error": {"message": "No", "code": code}})) == effect


@pytest.mark.parametrize(("status", "message", "effect"), MESSAGES)
def test_an_error_with_no_code_is_sorted_by_its_words_or_status(effect_of, status, message, effect):
    assert effect_of(Answer(message, status=status)) == effect


def test_every_entry_of_the_table_is_tested_above():
    named = {name.lower() for name, _ in listed(REASONS) + listed(CODES)}
    said = " ".join(message.lower() for _, message, _ in MESSAGES)
    for row in outcomes.OUTCOMES:
        assert {*row.reasons, *row.codes} <= named
        assert [phrase for phrase in row.phrases if phrase not in said] == []
        assert not row.statuses or any(status in row.statuses for status, _, _ in MESSAGES)


def wrapped(**metadata):
    return {"error": {"code": 400, "message": "Provider returned error", "metadata": metadata}}


def choice(**fields):
    return {"choices": [fields]}


@pytest.mark.parametrize(
    ("status", "body", "effect"),
    [
        (400, {"error": {"innererror": {"code": "ResponsibleAIPolicyViolation"}}}, "rejected"),
        (400, {"object": "error", "message": "No", "type": "invalid_model"}, "fatal"),
        (400, {"errors": [{"message": "use /v1/responses", "code": 7003}]}, "fatal"),
        (400, wrapped(error_type="context_length_exceeded"), "rejected"),
        (400, wrapped(raw=json.dumps({"error": {"code": "tool_use_failed"}})), "rejected"),
        (200, choice(finish_reason="content_filter: PROHIBITED_CONTENT"), "rejected"),
        (200, choice(finish_reason="function_call_filter: MALFORMED_FUNCTION_CALL"), "rejected"),
        (200, choice(finish_reason="error", native_finish_reason="SAFETY"), "rejected"),
        (200, choice(message={"content": "Ha"}, error={"code": 429, "message": "No"}), "throttled"),
        (200, choice(message={"content": "Hi"}, native_finish_reason="unheard_of"), "whole"),
    ],
)
def test_the_cause_is_found_wherever_a_provider_puts_it(effect_of, status, body, effect):
    assert effect_of(Answer(status=status, body=body)) == effect


def test_a_rejected_reply_keeps_its_text_and_usage_and_names_the_reason():
    _, reply = exchange("anthropic", Answer("{", finish_reason="schema_enforcement_failed"))
    assert (reply.output, reply.usage.output) == ("{", 5)
    assert reply.rejected.endswith("not valid (schema_enforcement_failed)")


def test_an_endpoint_that_wants_the_responses_api_gets_the_key_to_set():
    error = failure_on("openai", Answer("Please use /v1/responses instead.", status=400))
    assert "Set `api: responses`" in str(error)

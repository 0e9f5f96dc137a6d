"""A chat file's parameters, in the words of the API that they are sent to."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from promptdiff.errors import Refusal

Api = Literal["chat", "responses", "anthropic"]

# Those of chat completions, Responses, Messages, Converse and the usual local servers.
PARAMETERS = frozenset(
    (
        *("temperature", "top_p", "top_k", "min_p", "seed", "stop", "stop_sequences", "n"),
        *("max_tokens", "max_completion_tokens", "max_output_tokens", "logit_bias", "logprobs"),
        *("frequency_penalty", "presence_penalty", "repetition_penalty", "top_logprobs"),
        *("response_format", "tool_choice", "parallel_tool_calls", "service_tier", "verbosity"),
        *("reasoning_effort", "reasoning", "thinking", "output_config", "web_search_options"),
        *("additional_model_request_fields", "guardrail_config", "performance_config"),
    )
)
# Other APIs' and libraries' settings, which shape the answer but which no runner can spell.
FOREIGN_PARAMETERS = frozenset(
    (
        *("max_new_tokens", "do_sample", "num_beams", "num_predict", "num_ctx", "repeat_penalty"),
        *("output_schema", "response_schema", "response_json_schema", "response_mime_type"),
        *("safety_settings", "thinking_config", "thinking_budget", "function_call"),
    )
)
SYNONYMS = (
    ("max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens", "num_predict"),
    ("stop", "stop_sequences"),
    ("reasoning_effort", "reasoning", "output_config"),
    ("response_format", "text", "output_config", "output_schema", "response_schema"),
)
MODEL_KEYS = ("model", "model_name", "model_id")
# Keys under which a file gathers its parameters.
GROUPS = re.compile(
    r"(model_|generation_|llm_)?(parameters|params|settings|config|options|kwargs)|llm|model"
    r"|extra_body|(inference|tool)_config"
)
_SPELLINGS: dict[Api, dict[str, str]] = {
    "chat": {"max_output_tokens": "max_tokens", "stop_sequences": "stop"},
    "responses": dict.fromkeys(("max_tokens", "max_completion_tokens"), "max_output_tokens"),
    "anthropic": dict.fromkeys(("max_output_tokens", "max_completion_tokens"), "max_tokens")
    | {"stop": "stop_sequences"},
}


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()


def for_api(parameters: Mapping[str, Any], api: Api) -> dict[str, Any]:
    sent = {_SPELLINGS[api].get(name, name): value for name, value in parameters.items()}
    if api == "chat":
        return sent
    is_anthropic = api == "anthropic"
    if effort := sent.pop("reasoning_effort", None):
        _put(sent, "output_config" if is_anthropic else "reasoning", "effort", effort)
    if isinstance(sent.get("stop_sequences"), str):
        sent["stop_sequences"] = [sent["stop_sequences"]]
    match sent.pop("response_format", None):
        case None | {"type": "text"}:
            pass
        case {"json_schema": {"schema": schema} as named}:
            shape = {"schema": schema} if is_anthropic else named
            key = "output_config" if is_anthropic else "text"
            _put(sent, key, "format", {"type": "json_schema", **shape})
        case _ if is_anthropic:
            raise Refusal("the Messages API takes JSON output only with a schema. Give it one.")
        case other:
            _put(sent, "text", "format", other)
    return sent


def _put(sent: dict[str, Any], group: str, name: str, value: Any) -> None:
    others = sent.get(group)
    sent[group] = (others if isinstance(others, dict) else {}) | {name: value}

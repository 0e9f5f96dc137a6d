"""Bedrock and SageMaker providers, restated in the settings that other providers have."""

import re
from typing import Any, NamedTuple

from promptdiff.authoring.importing.draft import Draft, Keys, NotCarried
from promptdiff.authoring.importing.promptfoo.clouds import setting
from promptdiff.runners.registry import RUNNERS

VENDORS = ("bedrock", "sagemaker")
_LOGIN = ("accessKeyId", "secretAccessKey", "sessionToken", "profile")
_GROUPS = ("interfaceConfig", "textGenerationConfig")
_CAPS = ("maxTokenCount", "max_gen_len", "max_tokens_to_sample", "max_completion_tokens")
_RENAMED = dict.fromkeys(_CAPS, "max_tokens") | {"p": "top_p", "topK": "top_k"}
_RENAMED |= {"toolChoice": "tool_choice"}
_FOR_THE_MODEL = "additionalModelRequestFields"
_SENT_AS_THEY_ARE = (
    *(_FOR_THE_MODEL, "performanceConfig", "serviceTier", "requestMetadata"),
    *("reasoningConfig", "outputConfig"),
)
# What promptfoo sends to each family of models, except through Converse. The first that fits.
_DEFAULTS: dict[str, Keys] = {
    "claude": {"max_tokens": 1024, "temperature": 0},
    "llama|mistral|titan": {"max_tokens": 1024, "temperature": 0, "top_p": 1},
    "nova": {"temperature": 0},
    "ai21|deepseek": {"temperature": 0, "top_p": 1},
    "gpt-oss": {"temperature": 0.1, "top_p": 1},
    "qwen": {"temperature": 0.7},
}
_TAKES_NO_TEMPERATURE = re.compile(r"claude-(opus-4-[7-9]|[a-z]+-[5-9])")
_NOT_IN_CONVERSE = re.compile(r"openai\.(?!gpt-oss)|xai\.")  # and under another path of Mantle
_USUAL_PATH = re.compile(
    r"(json\??\.?)?(\[0\]\??\.)?generated_text|json\.choices\[0\]\.message\.content"
)


class Restated(NamedTuple):
    keys: Keys  # the runner, the model and the endpoint
    config: Keys
    notes: list[str]


def restated(identifier: str, config: Keys) -> Restated:
    """`config` has promptfoo's usual names already, such as max_tokens for maxTokens."""
    vendor, _, rest = identifier.partition(":")
    if not rest:
        raise NotCarried(f"{identifier} names no model")
    own = {_RENAMED.get(key, key): value for key, value in config.items() if key not in _LOGIN}
    keys = (_bedrock if vendor == "bedrock" else _sagemaker)(rest, own)
    notes = []
    if own.pop("inferenceConfig", None):
        notes.append("`inferenceConfig` was not written, since promptfoo does not send it either.")
    if keys["runner"] in VENDORS and config.keys() & set(_LOGIN):
        notes.append("The config's AWS login was not written. Set AWS_PROFILE, or AWS's keys.")
    return Restated(keys, own, notes)


def ungrouped(config: Keys) -> Keys:
    groups = [name for name in _GROUPS if isinstance(config.get(name), dict)]
    inner = {key: value for name in groups for key, value in config[name].items()}
    return {key: value for key, value in config.items() if key not in groups} | inner


def _bedrock(rest: str, config: Keys) -> Keys:
    """Takes what it has read out of `config`, and restates the rest in place."""
    found = re.fullmatch(r"((?:runtime:)?[a-z0-9-]+(?<!^arn):)?(.+)", rest, re.DOTALL)
    assert found
    kind, name = (found[1] or "").removesuffix(":"), found[2]
    if "sonic" in name or "sonic" in kind or "embed" in name:
        raise NotCarried(f"{rest} is not a chat model")
    region = setting(config, "region", "AWS_BEDROCK_REGION") or "us-east-1"
    address = config.pop("endpoint", None) or RUNNERS["bedrock"].url_in(region)
    if kind not in ("", "converse", "completion"):
        return _in_another_api(kind, name, region)
    if _NOT_IN_CONVERSE.match(name):
        return _in_another_api("responses", name, region)
    family = f"{config.pop('inferenceModelType', '')} {name}"
    defaults = next((each for word, each in _DEFAULTS.items() if re.search(word, family)), {})
    for key, value in defaults.items() if kind != "converse" else ():
        config.setdefault(key, value)
    _leave_out_what_promptfoo_does(config, name)
    _restate_tools(config)
    passed = {key: config.pop(key) for key in _SENT_AS_THEY_ARE if key in config}
    if "nova" in family and "top_k" in config:  # it refuses the usual name
        own = _mapping(passed.get(_FOR_THE_MODEL))
        passed[_FOR_THE_MODEL] = {"inferenceConfig": {"topK": config.pop("top_k")}} | own
    if guardrail := config.pop("guardrailIdentifier", None):
        passed["guardrailConfig"] = {
            "guardrailIdentifier": str(guardrail),
            "guardrailVersion": str(config.pop("guardrailVersion", "DRAFT")),
        }
    config["extra_body"] = passed | _mapping(config.get("extra_body"))
    return {"runner": "bedrock", "model": name, "baseUrl": address}


def _in_another_api(kind: str, name: str, region: str) -> Keys:
    runtime, mantle = RUNNERS["bedrock"].url_in(region), f"https://bedrock-mantle.{region}.api.aws"
    mantle += "/openai/v1" if _NOT_IN_CONVERSE.match(name) else "/v1"
    addresses = {"messages": f"{runtime}/anthropic", "responses": mantle, "mantle": mantle}
    addresses |= dict.fromkeys(("runtime:chat", "runtime:responses"), f"{runtime}/openai/v1")
    if kind not in addresses:
        raise NotCarried(f"no runner calls bedrock:{kind}")
    return {
        "runner": "anthropic" if kind == "messages" else "openai",
        "model": name,
        "baseUrl": addresses[kind],
        "apiKeyEnv": RUNNERS["bedrock"].key_variable,
    } | ({"api": "responses"} if kind.endswith("responses") else {})


def _leave_out_what_promptfoo_does(config: Keys, name: str) -> None:
    """These models refuse such settings."""
    reasoning, thinking = _mapping(config.get("reasoningConfig")), _mapping(config.get("thinking"))
    reasons = {reasoning.get("type"), thinking.get("type")} & {"enabled", "adaptive"}
    refused = ["temperature", "top_p"] if reasons or _TAKES_NO_TEMPERATURE.search(name) else []
    refused += ["temperature"] if "claude" in name and "top_p" in config else []
    refused += ["max_tokens"] if reasons and reasoning.get("maxReasoningEffort") == "high" else []
    refused += ["stop"] if not config.get("stop") else []
    for key in refused:
        config.pop(key, None)


def _restate_tools(config: Keys) -> None:
    if isinstance(config.get("toolConfig"), dict):
        config |= {_RENAMED.get(key, key): each for key, each in config.pop("toolConfig").items()}
    if config.get("tool_choice") == "none":  # Converse has no such choice
        del config["tool_choice"]
        config.pop("tools", None)


def _sagemaker(rest: str, config: Keys) -> Keys:
    named, _, name = rest.rpartition(":")
    written = config.pop("modelType", None)
    if not (kind := named or written):
        raise NotCarried("it has no `modelType`, which says what its container takes")
    if kind not in ("openai", "llama", "huggingface", "jumpstart"):
        raise NotCarried(f"no runner calls sagemaker:{kind}")
    region = setting(config, "region", "AWS_REGION", "AWS_DEFAULT_REGION")
    keys = {"runner": "sagemaker", "model": str(config.pop("endpoint", name))}
    keys |= {"baseUrl": str(RUNNERS["sagemaker"].url_in(region))}
    keys |= {} if kind == "openai" else {"api": "generate"}
    config.setdefault("max_tokens", 1024)
    if config.setdefault("temperature", 0.7) and kind in ("huggingface", "jumpstart"):
        config["extra_body"] = {"do_sample": True} | _mapping(config.get("extra_body"))
    for key in ("contentType", "acceptType"):
        if config.get(key) == "application/json":
            del config[key]
    if _USUAL_PATH.fullmatch(str(_mapping(config.get("responseFormat")).get("path"))):
        del config["responseFormat"]
    return keys


def cost_keys(draft: Draft, keys: Keys) -> Keys:
    """A SageMaker endpoint has no price for a token, and a gate on cost would refuse it."""
    model = draft.options.model or keys.get("model")
    if (draft.options.runner or keys["runner"]) != "sagemaker" or not model:
        return {}
    if keys.get("api") == "generate":
        draft.note("Cost is not gated, since this container may not count the prompt's tokens.")
        return {"gate": {"cost_per_run": False}}
    draft.note("SageMaker bills by time, so `pricing` is 0, and cost is judged on tokens.")
    return {"pricing": {model: {"input": 0, "output": 0}}}


def _mapping(value: Any) -> Keys:
    return value if isinstance(value, dict) else {}

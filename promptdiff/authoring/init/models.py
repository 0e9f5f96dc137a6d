"""Picks the runner, model and endpoint: from the flags, then the prompt's file, then a guess."""

import os
import re
import shutil
from typing import NamedTuple

from promptdiff.authoring.init.draft import Draft, scalar
from promptdiff.runners.registry import RUNNER_NAMES, RUNNERS
from promptdiff.suite.arm.chat.parameters import for_api
from promptdiff.suite.arm.chat.plain import CLOSED, GITHUB_MODELS
from promptdiff.suite.arm.chat.roles import Role
from promptdiff.suite.guessed_model import GUESS


class Choices(NamedTuple):
    """What the user asked for."""

    runner: str | None = None
    model: str | None = None
    base_url: str | None = None
    role: Role | None = None


class Service(NamedTuple):
    runner: str
    base_url: str | None = None
    key_variable: str | None = None
    remark: str = ""


_GEMINI = Service(
    "openai", "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY"
)
_AZURE = Service("openai", remark="The file is for Azure. Set `baseUrl` to your endpoint.")
_UNKNOWN = Service("openai", remark="Set `baseUrl` to the endpoint that serves this model.")
_SERVICES = {
    "openai": Service("openai"),
    "anthropic": Service("anthropic"),
    "claude-p": Service("claude-p"),
    "bedrock": Service("bedrock"),
    "googleai": _GEMINI,
    "vertexai": _GEMINI._replace(remark="The file is for Vertex AI. The suite calls Gemini's API."),
    "ollama": Service("openai", "http://localhost:11434/v1"),
    GITHUB_MODELS: _UNKNOWN._replace(remark=f"{CLOSED} {_UNKNOWN.remark}"),
    **dict.fromkeys(("azure", "azure_openai", "foundry"), _AZURE),
}
_ON_AWS = (".amazonaws.com", ".api.aws")
_FAMILIES = {
    r"(chat)?gpt-(?!oss)|o\d": "openai",
    "claude-": "anthropic",
    "(haiku|sonnet|opus)$": "claude-p",
    "gemini-": "googleai",
    # An ARN, or a name such as eu.amazon.nova-pro-v1:0.
    r"arn:[\w-]+:bedrock:|([a-z-]+\.)?(ai21|[a-z]+)\.[a-z][\w.-]*\d[\w:-]*$": "bedrock",
}


def model_lines(draft: Draft, choices: Choices) -> tuple[list[str], list[str]]:
    """The suite's lines, and what the user must still see to."""
    service = _in_a_region(_service(draft, choices))
    lines, remarks = [f"runner: {service.runner}"], [service.remark] if service.remark else []
    if choices.model:
        lines.append(f"model: {scalar(choices.model)}")
    elif draft.model_source:
        lines.append(f"model: {draft.model_source}")
    elif not draft.model:
        lines.append(f"model: {RUNNERS[service.runner].usual_model}  {GUESS}")
        remarks.append("Its `model` is a guess. Change it to the one that production uses.")
    lines += [f"baseUrl: {scalar(service.base_url)}"] if service.base_url else []
    lines += [f"apiKeyEnv: {service.key_variable}"] if service.key_variable else []
    lines += [f"# {service.remark}"] if service.remark else []
    if draft.parameters:
        lines.append("requestParams:")
        for name, selector in draft.parameters.items():
            spelled = for_api(
                {name: None}, "anthropic" if service.runner == "anthropic" else "chat"
            )
            lines.append(f"  {next(iter(spelled), name)}: {{from: {scalar(selector)}}}")
    elif service.runner == "local" and not draft.needs_api:
        lines.append("requestParams: {max_tokens: 32}")
    lines += ["gate: {p95_latency_ms: false}  # CPU timing"] if service.runner == "local" else []
    return lines, remarks + _missing_key(service)


def _service(draft: Draft, choices: Choices) -> Service:
    name = choices.model or draft.model or ""
    family = next((each for start, each in _FAMILIES.items() if re.match(start, name)), None)
    provider = (not choices.model and draft.provider) or family or draft.provider
    service = _SERVICES.get(provider or "", _UNKNOWN)
    if provider == GITHUB_MODELS and name.startswith("openai/"):
        service = Service("openai", remark=f"{CLOSED} The suite calls OpenAI's API.")
    if choices.base_url:
        kind = RUNNERS[service.runner]
        # Gateways, and Bedrock under /openai, take Bedrock's names in OpenAI's API.
        is_gateway = kind.regional_url and not choices.base_url.rstrip("/").endswith(_ON_AWS)
        usual = service.runner if kind.takes_endpoint and not is_gateway else "openai"
        return Service(choices.runner or usual, choices.base_url)
    if choices.runner:
        return service if provider and service.runner == choices.runner else Service(choices.runner)
    if provider or name:
        return service
    able = (each for each in RUNNER_NAMES if RUNNERS[each].functions or not draft.needs_api)
    return Service(next(filter(_is_set_up, able), "openai"))


def _in_a_region(service: Service) -> Service:
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    if service.base_url or not (url := RUNNERS[service.runner].url_in(region)):
        return service
    return service._replace(base_url=url, remark="Check the region in `baseUrl`.")


def _missing_key(service: Service) -> list[str]:
    kind = RUNNERS[service.runner]
    if service.key_variable:
        is_missing = not os.environ.get(service.key_variable)
    else:
        is_missing = bool(kind.key_variable) and not (
            service.base_url or _is_set_up(service.runner)
        )
    variable = service.key_variable or kind.key_variable
    return [f"No key was found here. Set {variable}, or change `runner`."] if is_missing else []


def _is_set_up(runner: str) -> bool:
    kind = RUNNERS[runner]
    return bool(
        any(map(os.environ.get, kind.set_up_by))
        or (kind.program and shutil.which(kind.program))
        or (kind.library and kind.is_installed())
    )

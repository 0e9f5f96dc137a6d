"""The runners by name. Loading this costs nothing: each runner is imported when first used."""

from importlib import import_module
from typing import NamedTuple

from promptdiff.runners.protocol import Runner


class RunnerKind(NamedTuple):
    module: str
    factory: str
    concurrency: int
    sandbox_tools: bool = False
    skill_registry: bool = False
    images: bool = False
    functions: bool = False
    conversations: bool = False
    request_params: bool = False
    billed_by_token: bool = False  # reports usage for the engine to price, and may be retried
    key_variable: str | None = None
    url_variable: str | None = None

    def create(self) -> Runner:
        module = import_module(f"promptdiff.runners.{self.module}")
        runner: Runner = getattr(module, self.factory)()
        return runner


def _http(module: str, factory: str, provider: str) -> RunnerKind:
    return RunnerKind(
        module,
        factory,
        concurrency=16,
        images=True,
        functions=True,
        conversations=True,
        request_params=True,
        billed_by_token=True,
        key_variable=f"{provider}_API_KEY",
        url_variable=f"{provider}_BASE_URL",
    )


RUNNERS = {
    "claude-p": RunnerKind(
        "claude.runner",
        "ClaudeRunner",
        concurrency=4,
        sandbox_tools=True,
        skill_registry=True,
        images=True,
        url_variable="ANTHROPIC_BASE_URL",
    ),
    "openai": _http("openai", "OpenAIRunner", "OPENAI"),
    "anthropic": _http("anthropic", "AnthropicRunner", "ANTHROPIC"),
    "local": RunnerKind(
        "local.runner", "LocalRunner", concurrency=32, conversations=True, request_params=True
    ),
}

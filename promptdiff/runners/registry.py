"""The runners by name. Each is imported on first use, so that hooks can read this table cheaply."""

from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from promptdiff.masking import Secrets
    from promptdiff.runners.protocol import Runner


class RunnerKind(NamedTuple):
    """All that the rest of promptdiff knows about a runner."""

    module: str
    class_name: str
    concurrency: int
    usual_model: str  # what `init` writes
    # "tokens": the engine prices the usage. "reported": the reply gives its own cost.
    billing: Literal["tokens", "reported", "free"]
    retried: bool = False  # by the engine; some programs retry on their own

    # What it can be asked for.
    sandbox_tools: bool = False
    skill_registry: bool = False
    images: bool = False
    functions: bool = False
    conversations: bool = False
    request_params: bool = False
    streams_events: bool = False  # it passes each one to `Call.on_event`
    apis: tuple[str, ...] = ()  # what `api` may name, besides the runner's usual one
    judge_params: Mapping[str, Any] = {}  # to steady a judge's verdicts, if its model takes them

    # How it is reached.
    takes_endpoint: bool = False  # `baseUrl`, `apiKeyEnv` and `headers` apply to it
    key_variable: str | None = None
    url_variable: str | None = None

    # What it needs on this machine.
    program: str | None = None
    library: str | None = None
    prepares_models: bool = False  # its `prepare` must run before a job is sent
    set_up_by: tuple[str, ...] = ()  # variables that show `init` that the user has this provider

    def create(self) -> "Runner":
        module = import_module(f"promptdiff.runners.{self.module}")
        runner: Runner = getattr(module, self.class_name)()
        return runner

    def api_for(self, named: str | None) -> str | None:
        """None for its usual one. Arms share `api`, so it may be meant for the other's runner."""
        return named if named in self.apis else None

    def secrets(
        self,
        environment: Mapping[str, str],
        base_url: str | None,
        api_key_env: str | None,
        headers: Mapping[str, str],
    ) -> "Secrets":
        """Those that these keys of a suite bring in, with the runner's defaults for the rest."""
        from promptdiff.masking import of_endpoint

        url = base_url or environment.get(self.url_variable or "")
        return of_endpoint(environment, url, api_key_env or self.key_variable, headers)

    def is_installed(self) -> bool:
        return self.library is None or find_spec(self.library) is not None


_HTTP: dict[str, Any] = {
    "concurrency": 16,
    "billing": "tokens",
    "retried": True,
    "images": True,
    "functions": True,
    "conversations": True,
    "request_params": True,
    "takes_endpoint": True,
}

# In the order that `init` prefers them.
RUNNERS = {
    "openai": RunnerKind(
        "http.openai",
        "OpenAIRunner",
        usual_model="gpt-6-luna",
        apis=("responses",),
        judge_params={"temperature": 0},
        key_variable="OPENAI_API_KEY",
        url_variable="OPENAI_BASE_URL",
        set_up_by=("OPENAI_API_KEY", "OPENAI_BASE_URL"),
        **_HTTP,
    ),
    "anthropic": RunnerKind(  # no judge_params: newer Claude models reject a temperature
        "http.anthropic",
        "AnthropicRunner",
        usual_model="claude-haiku-5-5",
        key_variable="ANTHROPIC_API_KEY",
        url_variable="ANTHROPIC_BASE_URL",
        set_up_by=("ANTHROPIC_API_KEY",),
        **_HTTP,
    ),
    "claude-p": RunnerKind(
        "claude.runner",
        "ClaudeRunner",
        concurrency=4,
        usual_model="haiku",
        billing="reported",
        sandbox_tools=True,
        skill_registry=True,
        streams_events=True,
        images=True,
        url_variable="ANTHROPIC_BASE_URL",
        program="claude",
    ),
    "local": RunnerKind(
        "local.runner",
        "LocalRunner",
        concurrency=32,
        usual_model="HuggingFaceTB/SmolLM2-360M-Instruct",
        billing="free",
        conversations=True,
        request_params=True,
        judge_params={"temperature": 0},
        library="ctranslate2",
        prepares_models=True,
    ),
}

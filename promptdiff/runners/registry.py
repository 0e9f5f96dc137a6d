"""The runners by name. Each is imported on first use, so that hooks can read this table cheaply."""

from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from promptdiff.masking import Secrets
    from promptdiff.runners.protocol import Runner


class Provider(NamedTuple):
    """An API that the gateway speaks to an application. The variables are those that SDKs read."""

    url: str
    url_variables: tuple[str, ...]
    key_variables: tuple[str, ...]  # the first that is set counts
    key_header: str


PROVIDERS = {
    "openai": Provider(
        "https://api.openai.com/v1",
        ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
        ("OPENAI_API_KEY",),
        "authorization",
    ),
    "anthropic": Provider(
        "https://api.anthropic.com",
        ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"),
        ("ANTHROPIC_API_KEY",),
        "x-api-key",
    ),
    "gemini": Provider(
        "https://generativelanguage.googleapis.com",
        ("GOOGLE_GEMINI_BASE_URL",),
        ("GOOGLE_API_KEY", "GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
        "x-goog-api-key",
    ),
}


class RunnerKind(NamedTuple):
    """All that the rest of promptdiff knows about a runner."""

    module: str
    class_name: str
    concurrency: int
    usual_model: str  # what `init` writes
    # "tokens": the engine prices the usage. "reported": the reply gives its own cost.
    billing: Literal["tokens", "reported", "free"]
    sold_by: str | None = None  # whose prices apply at any address, as genai-prices names them
    has_known_models: bool = True  # False if `model` is a name of the user's choice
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
    regional_url: str | None = None  # with {region}. Such a runner has no address by default
    providers: Mapping[str, Provider] = {}  # whose calls it passes on

    # What it needs on this machine.
    program: str | None = None
    library: str | None = None
    prepares_models: bool = False  # its `prepare` must run before a job is sent
    set_up_by: tuple[str, ...] = ()  # variables that show `init` that the user has this provider

    def create(self) -> "Runner":
        module = import_module(f"promptdiff.runners.{self.module}")
        runner: Runner = getattr(module, self.class_name)()
        return runner

    @property
    def url_variables(self) -> list[str]:
        passed_on = (name for each in self.providers.values() for name in each.url_variables)
        return list(filter(None, [self.url_variable, *passed_on]))

    def url_in(self, region: str | None) -> str | None:
        return self.regional_url and self.regional_url.format(region=region or "us-east-1")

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

APP = "app"  # the runner of a suite that has the key of that name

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
    "bedrock": RunnerKind(
        "aws.bedrock",
        "BedrockRunner",
        usual_model="global.anthropic.claude-haiku-5-5",
        sold_by="aws",
        judge_params={"temperature": 0},
        key_variable="AWS_BEARER_TOKEN_BEDROCK",
        url_variable="AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
        regional_url="https://bedrock-runtime.{region}.amazonaws.com",
        set_up_by=("AWS_BEARER_TOKEN_BEDROCK",),
        **_HTTP,
    ),
    "sagemaker": RunnerKind(
        "aws.sagemaker",
        "SageMakerRunner",
        usual_model="your-endpoint",
        has_known_models=False,
        apis=("generate",),
        judge_params={"temperature": 0},
        url_variable="AWS_ENDPOINT_URL_SAGEMAKER_RUNTIME",
        regional_url="https://runtime.sagemaker.{region}.amazonaws.com",
        **_HTTP,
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
    APP: RunnerKind(
        "app.runner",
        "ForwardingRunner",
        concurrency=8,
        usual_model="",
        billing="tokens",
        retried=True,
        conversations=True,
        takes_endpoint=True,
        providers=PROVIDERS,
    ),
}
RUNNER_NAMES = tuple(name for name in RUNNERS if name != APP)  # what `runner` may say

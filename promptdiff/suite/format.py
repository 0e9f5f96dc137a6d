"""The suite file format. docs/suites.md describes each key."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from promptdiff import limits
from promptdiff.suite.job import Kind

SUITE_SUFFIXES = (".promptdiff.yaml", ".promptdiff.yml", ".promptdiff.json", ".promptdiff.toml")

# The roles tell `conform` which values are paths, to be moved along with an extended file.
FilePath = Annotated[str, Meta(min_length=1, extra={"role": "path"})]
Binding = Annotated[Any, Meta(extra={"role": "binding"})]
Turn = Annotated[dict[str, Any], Meta(extra={"role": "turn"})]
Schema = Annotated[Any, Meta(extra={"role": "schema"})]

Name = Annotated[str, Meta(min_length=1)]
Positive = Annotated[int, Meta(gt=0)]
Runs = Annotated[int, Meta(gt=0, le=limits.RUNS)]
Amount = Annotated[float, Meta(ge=0)]
Share = Annotated[float, Meta(ge=0, le=1)]
RunnerName = Literal["claude-p", "openai", "anthropic", "local"]
Mode = Literal["text", "artifact"]


class Keys(Struct, frozen=True, kw_only=True, rename="camel"):
    pass


class Grader(Struct, frozen=True, kw_only=True, rename="camel", tag_field="type"):
    pass


class TextGrader(Grader, frozen=True, tag="text"):
    """Looks for text in the output."""

    contains: list[str] = []
    not_contains: list[str] = []
    regex: list[str] = []
    equals: str | None = None
    ignore_case: bool = False


class JsonGrader(Grader, frozen=True, tag="json"):
    """Checks the JSON value in the output."""

    assertions: list[str] = field(default_factory=list, name="assert")
    schema: Schema = None
    strict: bool = False


class ToolGrader(Grader, frozen=True, tag="tool"):
    """Checks which functions or tools were called, and with what."""

    called: list[str] = []
    not_called: list[str] = []
    assertions: list[str] = field(default_factory=list, name="assert")


class SkillGrader(Grader, frozen=True, tag="skill"):
    """Checks which installed skills were invoked."""

    used: list[str] = []
    not_used: list[str] = []


class CommandGrader(Grader, frozen=True, tag="command"):
    """Runs a shell command in the sandbox."""

    command: Name
    cwd: str = "."
    expect_exit_code: int = 0
    timeout_ms: Positive = 120_000


class JudgeGrader(Grader, frozen=True, tag="judge"):
    """Asks a calibrated model."""

    rubric: FilePath
    model: Name
    runner: RunnerName = "claude-p"
    base_url: Name | None = None
    min_accuracy: Share = 0.9
    api_key_env: Name | None = None
    headers: dict[str, str] = {}


AnyGrader = TextGrader | JsonGrader | ToolGrader | SkillGrader | CommandGrader | JudgeGrader


class From(Keys, frozen=True):
    """A setting read from another file, as FILE#KEY."""

    selector: FilePath = field(name="from")


class Bindings(Keys, frozen=True):
    vars: dict[str, Binding] = {}


class Render(Bindings, frozen=True):
    """Turns placeholders on, and binds them."""

    syntax: Literal["default", "jinja", "format"] = "default"
    trim_blocks: bool = False
    lstrip_blocks: bool = False


class Sandbox(Keys, frozen=True):
    root: FilePath | None = None
    seed: FilePath | None = None
    keep: bool = False


class Build(Keys, frozen=True):
    """A command that prints each scenario's request."""

    command: Name
    inputs: Annotated[list[FilePath], Meta(min_length=1)]


class Pricing(Keys, frozen=True):
    """USD per million tokens."""

    input: Amount
    output: Amount
    cached_input: Amount | None = None
    cache_write: Amount | None = None


class Allowance(Keys, frozen=True):
    """How far a metric may move: a number in its own unit, or a percentage of the baseline."""

    tolerance: Amount | str | None = None
    relative: Amount | str | None = None
    noise: Amount | None = None


class Gate(Struct, frozen=True, kw_only=True):
    """The policy. `false` leaves a metric unjudged."""

    task_success: Allowance | bool | None = None
    schema_validity: Allowance | bool | None = None
    judge_score: Allowance | bool | None = None
    p95_latency_ms: Allowance | bool | None = None
    cost_per_run: Allowance | bool | None = None
    repeats: Annotated[int, Meta(ge=0, le=limits.REPEATS)] = 3
    strict: bool = False


class ArmKeys(Keys, frozen=True):
    """One arm of `compare`. What it leaves out comes from the top level."""

    agent: FilePath | None = None
    skills: list[FilePath] | None = None
    model: Name | From | None = None
    runner: RunnerName | None = None
    base_url: Name | None = None
    api_key_env: Name | None = None


class ScenarioKeys(Keys, frozen=True):
    """One test of the prompt or, with `dataset`, one for each row."""

    name: Name | None = None
    kind: Kind | None = None
    prompt: str | None = None
    prompt_file: FilePath | None = None
    messages: list[Turn] = []
    tool_results: dict[str, Any] = {}
    max_turns: Positive | None = None
    dataset: FilePath | None = None
    grader: AnyGrader | list[AnyGrader] | None = None
    images: list[FilePath] = []
    render: Bindings | None = None
    runs: Runs | None = None
    seed: FilePath | None = None
    add_dirs: list[FilePath] = []
    mode: Mode | None = None
    tools: str | None = None
    min_pass_rate: Share | None = None


class Suite(Keys, frozen=True):
    """A promptdiff suite: a prompt, the model it runs on, and the scenarios that test it."""

    extends: list[Name] = []
    name: Name | None = None
    agent: FilePath | None = None
    skills: list[FilePath] | None = None
    baseline_skills: list[FilePath] | None = None
    proposed_skills: list[FilePath] | None = None
    baseline: list[FilePath] | ArmKeys | None = None
    proposed: list[FilePath] | ArmKeys | None = None
    template: FilePath | None = None
    functions: FilePath | None = None
    files: dict[str, FilePath] = {}
    build: Build | None = None
    render: Render | None = None
    delivery: Literal["inline", "install"] = "inline"
    runner: RunnerName = "claude-p"
    model: Name | From | None = None
    base_url: Name | None = None
    request_params: Annotated[dict[str, Any], Meta(extra={"role": "setting"})] = {}
    mode: Mode | None = None
    tools: str | None = None
    add_dirs: list[FilePath] = []

    scenarios: list[ScenarioKeys] | None = None
    prompt: str | None = None
    prompt_file: FilePath | None = None
    grader: AnyGrader | list[AnyGrader] | None = None
    images: list[FilePath] = []
    runs: Runs = 5
    max_turns: Positive | None = None
    sandbox: Sandbox = Sandbox()
    gate: Gate = Gate()

    timeout_ms: Positive = 600_000
    max_budget_usd: Annotated[float, Meta(gt=0)] = 1.0
    max_total_usd: Amount | None = None
    retries: Annotated[int, Meta(ge=0)] = 2
    concurrency: Annotated[int, Meta(gt=0, le=limits.CONCURRENCY)] | None = None
    api_key_env: Name | None = None
    headers: dict[str, str] = {}
    pricing: dict[str, Pricing] | None = None
    production_model: Name | None = None

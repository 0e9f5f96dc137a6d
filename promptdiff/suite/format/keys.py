"""The suite file format. docs/suites.md describes each key."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, TypeVar

from msgspec import Meta, Struct, field

from promptdiff import limits
from promptdiff.contracts.job import Kind
from promptdiff.runners.registry import RUNNER_NAMES

# The roles tell the decoder which values are paths, to be moved along with an extended file.
FilePath = Annotated[str, Meta(min_length=1, extra={"role": "path"})]
Binding = Annotated[Any, Meta(extra={"role": "binding"})]
Turn = Annotated[dict[str, Any], Meta(extra={"role": "turn"})]
Schema = Annotated[Any, Meta(extra={"role": "schema"})]
Inputs = Annotated[list[FilePath] | dict[str, FilePath], Meta(extra={"role": "inputs"})]

Name = Annotated[str, Meta(min_length=1)]
Positive = Annotated[int, Meta(gt=0)]
Runs = Annotated[int, Meta(gt=0, le=limits.RUNS)]
Amount = Annotated[float, Meta(ge=0)]
Share = Annotated[float, Meta(ge=0, le=1)]
if TYPE_CHECKING:
    RunnerName = str
else:
    RunnerName = Literal[RUNNER_NAMES]
Mode = Literal["text", "artifact"]
Api = Literal["chat", "responses", "generate"]
NAMED_METRICS = "named metrics"


# Each key is declared as one of these, or belongs to the same part as the key that holds it.
T = TypeVar("T")
OfArm = Annotated[T, "arm"]  # it ships, so it is in the arm's digest
OfBench = Annotated[T, "bench"]  # it tests the arm, so it is in the bench's digest
OfTransport = Annotated[T, "transport"]  # it changes no answer and no grade


class Keys(Struct, frozen=True, kw_only=True, rename="camel"):
    pass


class GraderKeys(Struct, frozen=True, kw_only=True, rename="camel", tag_field="type"):
    """A key fills the field of the same name in the check that has the same tag."""

    text_files: ClassVar[tuple[str, ...]] = ()  # keys that name a file; the check gets its text
    data_files: ClassVar[tuple[str, ...]] = ()  # the same for data, which may also be inline

    metric: Name | None = None
    min_score: Share | None = None


class TextKeys(GraderKeys, frozen=True, tag="text"):
    """Looks for text in the output."""

    contains: list[str] = []
    not_contains: list[str] = []
    regex: list[str] = []
    equals: str | None = None
    ignore_case: bool = False
    any_of: list[str] = []


class JsonKeys(GraderKeys, frozen=True, tag="json"):
    """Checks the JSON value in the output."""

    data_files = ("schema",)

    assertions: list[str] = field(default_factory=list, name="assert")
    schema: Schema = None
    strict: bool = False


class ToolKeys(GraderKeys, frozen=True, tag="tool"):
    """Checks which functions or tools were called, and with what."""

    called: list[str] = []
    not_called: list[str] = []
    assertions: list[str] = field(default_factory=list, name="assert")


class SkillKeys(GraderKeys, frozen=True, tag="skill"):
    """Checks which installed skills were invoked."""

    used: list[str] = []
    not_used: list[str] = []


class LimitKeys(GraderKeys, frozen=True, tag="limit"):
    """Caps what one answer may take and cost."""

    latency_ms: Amount | None = None
    cost_usd: Amount | None = None


class CommandKeys(GraderKeys, frozen=True, tag="command"):
    """Runs a shell command in the sandbox."""

    command: Name
    cwd: str = "."
    expect_exit_code: int = 0
    timeout_ms: Positive = 120_000
    inputs: Inputs = []


class PythonKeys(GraderKeys, frozen=True, tag="python", kw_only=True):
    """Calls a function of yours, given as FILE#NAME."""

    function: FilePath
    inputs: Inputs = []
    timeout_ms: Positive = 30_000


class ModelKeys(GraderKeys, frozen=True, kw_only=True):
    """Of a grader that calls a model."""

    model: Name | None = None
    runner: RunnerName = "claude-p"
    base_url: Name | None = None
    api_key_env: OfTransport[Name | None] = None
    headers: dict[str, str] = {}  # but a value with a ${VAR} is transport
    params: dict[str, Any] = field(default_factory=dict, name="requestParams")


class JudgingKeys(ModelKeys, frozen=True, kw_only=True):
    text_files = ("rubric",)

    rubric: FilePath | None = None
    criteria: Name | None = None
    reference: Name | None = None
    context: Name | None = None
    fixtures: FilePath | None = None
    min_accuracy: OfTransport[Share] = 0.9
    api: Api | None = None


class JudgeKeys(JudgingKeys, frozen=True, tag="judge", kw_only=True):
    """Asks a calibrated model."""

    scale: Annotated[int, Meta(ge=2, le=100)] | None = None
    path: Name | None = None


class PairwiseKeys(JudgingKeys, frozen=True, tag="pairwise", kw_only=True):
    """Asks a calibrated model whether the old or the new output is better."""

    metric: Name | None = "preference"


class SimilarKeys(ModelKeys, frozen=True, tag="similar", kw_only=True):
    """Scores the cosine similarity of the output's embedding to the reference's."""

    reference: Annotated[list[str], Meta(min_length=1)]
    runner: Literal["openai"] = "openai"
    metric: Name | None = "similarity"
    path: Name | None = None


AnyGraderKeys = (
    TextKeys
    | JsonKeys
    | ToolKeys
    | SkillKeys
    | LimitKeys
    | CommandKeys
    | PythonKeys
    | JudgeKeys
    | PairwiseKeys
    | SimilarKeys
)


class JudgeDefaults(Keys, frozen=True):
    """What the suite's judges use unless they say otherwise."""

    model: Name | None = None
    runner: RunnerName = "claude-p"
    base_url: Name | None = None
    api_key_env: Name | None = None
    headers: dict[str, str] = {}
    params: dict[str, Any] = field(default_factory=dict, name="requestParams")
    min_accuracy: Share = 0.9
    api: Api | None = None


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
    strip: bool = False
    input: Name = "input"  # the variable of `chat` or `template` that a scenario's prompt fills


class Sandbox(Keys, frozen=True):
    root: OfTransport[FilePath | None] = None
    seed: OfBench[FilePath | None] = None
    keep: OfTransport[bool] = False


class Build(Keys, frozen=True):
    """A command that prints each scenario's request."""

    command: Name
    inputs: Annotated[list[FilePath], Meta(min_length=1)]


class App(Keys, frozen=True, kw_only=True):
    """The application itself: a Python function, given as FILE#NAME, or a command."""

    function: FilePath | None = None
    command: Name | None = None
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
    # Graders' metrics. A suite writes them beside the rest, and the decoder gathers them here.
    named: dict[str, Allowance | bool] = field(default_factory=dict, name=NAMED_METRICS)


class ArmKeys(Keys, frozen=True):
    """One arm of `compare`. What it leaves out comes from the top level."""

    agent: FilePath | None = None
    chat: FilePath | None = None
    skills: list[FilePath] | None = None
    model: Name | From | None = None
    runner: RunnerName | None = None
    base_url: Name | None = None
    api: Api | None = None
    api_key_env: OfTransport[Name | None] = None


class ScenarioKeys(Keys, frozen=True):
    """One test of the prompt or, with `dataset`, many rows that are judged together."""

    name: Name | None = None
    kind: Kind | None = None
    prompt: str | None = None
    prompt_file: FilePath | None = None
    messages: list[Turn] = []
    follow_ups: list[Name] = []
    tool_results: dict[str, Any] = {}
    max_turns: Positive | None = None
    dataset: FilePath | None = None
    each: bool = False
    group_by: Name | None = None
    grader: AnyGraderKeys | list[AnyGraderKeys] | None = None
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

    extends: OfTransport[list[Name]] = []
    name: OfTransport[Name | None] = None
    agent: OfArm[FilePath | None] = None
    chat: OfArm[FilePath | None] = None
    skills: OfArm[list[FilePath] | None] = None
    baseline_skills: OfArm[list[FilePath] | None] = None
    proposed_skills: OfArm[list[FilePath] | None] = None
    baseline: OfArm[list[FilePath] | ArmKeys | None] = None
    proposed: OfArm[list[FilePath] | ArmKeys | None] = None
    template: OfArm[FilePath | None] = None
    functions: OfArm[FilePath | None] = None
    files: OfArm[dict[str, FilePath]] = {}
    build: OfArm[Build | None] = None
    app: OfArm[App | None] = None
    render: OfArm[Render | None] = None
    delivery: OfArm[Literal["inline", "install"]] = "inline"
    runner: OfArm[RunnerName] = "claude-p"
    model: OfArm[Name | From | None] = None
    base_url: OfArm[Name | None] = None
    api: OfArm[Api | None] = None
    headers: OfArm[dict[str, str]] = {}  # but a value with a ${VAR} is transport
    request_params: OfArm[Annotated[dict[str, Any], Meta(extra={"role": "setting"})]] = {}
    mode: OfArm[Mode | None] = None
    tools: OfArm[str | None] = None
    add_dirs: OfArm[list[FilePath]] = []

    scenarios: OfBench[list[ScenarioKeys] | None] = None
    prompt: OfBench[str | None] = None
    prompt_file: OfBench[FilePath | None] = None
    grader: OfBench[AnyGraderKeys | list[AnyGraderKeys] | None] = None
    judge: OfBench[JudgeDefaults | None] = None
    images: OfBench[list[FilePath]] = []
    runs: OfBench[Runs] = 5
    max_turns: OfBench[Positive | None] = None
    sandbox: Sandbox = Sandbox()
    gate: OfBench[Gate] = Gate()

    timeout_ms: OfTransport[Positive] = 600_000
    max_budget_usd: OfTransport[Annotated[float, Meta(gt=0)]] = 1.0
    max_total_usd: OfTransport[Amount | None] = None
    retries: OfTransport[Annotated[int, Meta(ge=0)]] = 2
    concurrency: OfTransport[Annotated[int, Meta(gt=0, le=limits.CONCURRENCY)] | None] = None
    requests_per_minute: OfTransport[Positive | None] = None
    api_key_env: OfTransport[Name | None] = None
    pricing: OfTransport[dict[str, Pricing] | None] = None
    production_model: OfTransport[Name | None] = None

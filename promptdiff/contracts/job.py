"""A job: everything the engine needs to evaluate one suite, with no file left to read."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from promptdiff.contracts.checks import Check, ModelCheck
from promptdiff.contracts.folders import Folder
from promptdiff.contracts.recording import Recording
from promptdiff.contracts.request import Request
from promptdiff.gating import GatePolicy
from promptdiff.gating.evidence import Count, History
from promptdiff.gating.evidence import Kind as Kind

ArmName = Literal["baseline", "proposed"]
Role = Literal["baseline", "proposed", "judge"]
Rules = Literal["gate", "literal", "measure"]


class Scenario(Struct, frozen=True, kw_only=True):
    name: str
    kind: Kind = "regression"
    runs: int = 1
    min_pass_rate: float | None = None
    checks: tuple[Check, ...] = ()
    baseline: Request | None = None
    proposed: Request
    variables: dict[str, Any] = {}  # its bindings and its dataset row, for graders
    judge_names: tuple[str, ...] = ()  # by check, for failures to name one of several judges
    must_finish: bool = False  # a run that hits the turn cap fails, whatever it wrote
    # The gate reads the rest. Without a gate, a row is a scenario like any other.
    dataset: str | None = None  # the name that a row is judged under, along with the others
    group: str | None = None
    content: str = ""
    history: History = History()

    @property
    def asking_checks(self) -> list[ModelCheck]:
        return [asking for check in self.checks if (asking := check.asks_model())]


class Price(Struct, frozen=True, rename="camel", omit_defaults=True):
    """USD per million tokens."""

    input: float
    output: float
    cached_input: float | None = None
    cache_write: float | None = None


class Access(Struct, frozen=True, kw_only=True):
    """The key and headers for one endpoint. They are never sent to another."""

    runner: str
    role: Role | None = None  # whom it is for, where several share the endpoint
    base_url: str | None = None
    api_key_env: str | None = None
    headers: dict[str, str] = {}  # ${VAR} is expanded only when a call is made


class Transport(Struct, frozen=True, kw_only=True):
    """Settings that change no answer."""

    timeout_ms: int = 600_000
    max_budget_usd: float = 1.0
    max_total_usd: float | None = None
    spent_usd: float = 0.0  # of that, by the evaluation that this job follows
    retries: int = 2
    concurrency: int | None = None
    requests_per_minute: int | None = None
    access: tuple[Access, ...] = ()
    pricing: dict[str, Price] | None = None
    sandbox_root: str | None = None
    keep_sandbox: bool = False
    suite_folder: str | None = None  # where the search for the project's Python starts
    checkout: str = ""  # the repository's top, which has an application's dependencies
    edited_inputs: dict[str, str] = {}  # by their places there, where it must not read them


CANNOT_RUN = "The old prompt cannot run"


class Job(Struct, frozen=True, kw_only=True):
    name: str
    path: str = ""  # of the suite file, for messages
    rules: Rules
    scenarios: tuple[Scenario, ...]
    transport: Transport = Transport()
    policy: GatePolicy | None = None
    strict: bool = False
    full: bool = False  # datasets do not stop early
    suites: int = 1  # how many the commit changes
    bypass: tuple[str, ...] = ()
    failed_before: tuple[str, ...] = ()  # under other edits of the same baseline
    best_of: int = 0  # if the baseline is an earlier arm, picked as the best of this many
    may_look_back: bool = False  # for a dry run: comparisons with earlier arms may follow
    probe: bool = False  # it draws each scenario's `runs` as a gate would, and decides nothing
    recorded: dict[str, Count] | None = None  # for a recheck: these stand in for a baseline
    baseline_optional: bool = False  # if it cannot run at all, the job goes on without it
    stand_in: "Job | None" = None  # for that case: the old prompt's text, on the new model
    cached_arms: tuple[ArmName, ...] = ()  # the others are drawn afresh and not stored
    retest: bool = False
    blobs: dict[str, bytes] = {}
    folders: dict[str, Folder] = {}
    warnings: tuple[str, ...] = ()
    recording: Recording | None = None

    def without_baseline(self, why: str) -> "Job":
        if self.stand_in:
            scenarios, instead = self.stand_in.scenarios, "its text is run on the new model"
        else:
            scenarios = tuple(replace(scenario, baseline=None) for scenario in self.scenarios)
            instead = "the new one is measured on its own"
        return replace(
            self,
            scenarios=scenarios,
            blobs={**self.blobs, **(self.stand_in.blobs if self.stand_in else {})},
            baseline_optional=False,
            stand_in=None,
            warnings=(*self.warnings, f"{CANNOT_RUN}, so {instead}. {why}"),
        )

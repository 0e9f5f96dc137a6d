"""What an evaluation found. Encoded as JSON, a Report is the output of `--json`."""

from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from promptdiff.contracts.job import Kind
from promptdiff.contracts.trace import Trace
from promptdiff.gating.evidence import Observation
from promptdiff.gating.findings import Decline, Ground, Interval, ScenarioStatus

REPORT_FORMAT = 1

Verdict = Literal["pass", "fail", "incomplete", "measured", "waived"]


class Output(Struct, kw_only=True, rename="camel", omit_defaults=True):
    """One distinct outcome of an arm, and the runs that had it."""

    text: str
    passed: bool
    runs: list[int]  # counted from 1
    failures: tuple[str, ...] = ()
    detail: str = ""  # the tail of a command grader's output
    tool_calls: tuple[str, ...] = ()  # each as name(arguments)
    truncated: str | None = None
    sandbox: str | None = None  # if it was kept
    notes: tuple[str, ...] = ()  # scores and preferences, with their reasons


class ArmResult(Struct, kw_only=True, rename="camel"):
    passes: int
    total_runs: int  # scored samples
    cost_usd: float = 0.0  # what these samples and their judging cost when they were drawn
    cached: int = 0
    recorded: int = 0  # of `total_runs`, those that are counted from the baseline's receipt
    unscored: int = 0
    no_artifact: int = 0  # runs that are not in `total_runs`, as they left nothing to grade
    judge_invalid: int = 0
    mean_latency_ms: float = 0.0
    mean_turns: float = 0.0
    scores: dict[str, float] = {}  # the mean of each, by metric
    outputs: list[Output] = []  # empty when the result comes from a receipt alone

    @property
    def pass_rate(self) -> float:
        return self.passes / self.total_runs if self.total_runs else 0.0


class DatasetResult(Struct, kw_only=True, rename="camel"):
    rows: int
    rows_drawn: int
    down: int = 0  # rows that flipped from passing to failing
    up: int = 0
    smallest_loss: float | None = None  # that these rows could have shown
    group_of: str | None = None  # the dataset's name, if this is one group of it
    flipped: list["ScenarioResult"] = []  # those that went down first
    others: list["ScenarioResult"] = []  # the rest of the rows drawn. A group leaves them out


class ScenarioResult(Struct, kw_only=True, rename="camel"):
    """A named scenario, a dataset, a group, or one row inside those."""

    name: str
    kind: Kind
    baseline: ArmResult | None
    proposed: ArmResult
    # "none" is for kind compare, and for an evaluation that did not finish.
    verdict: Literal["pass", "fail", "none"] = "none"
    status: ScenarioStatus | None = None
    p: float | None = None  # Fisher's exact test, two-tailed
    interval: Interval | None = None
    min_pass_rate: float | None = None
    bypassed: bool = False  # the verdict stays "fail"
    input: str = ""  # the last user message
    history: tuple[float, float] | None = None  # the passes and runs that the next edit expects
    dataset: DatasetResult | None = None
    graded: bool = True  # False if it has no grader, so that its passes mean nothing
    metric: str | None = None  # shown in place of its passes, if it is scored and no sample failed
    trace: Trace | None = None  # of an application
    decided_by: Ground | None = None  # if it regressed

    @property
    def is_group(self) -> bool:
        return bool(self.dataset and self.dataset.group_of)


class MetricResult(Struct, kw_only=True, rename="camel"):
    before: float | None
    after: float | None
    verdict: Literal["pass", "fail"]
    tolerance: float | None = None  # None when the metric is not judged
    interval: Interval | None = None
    unresolved: bool = False  # worse than the tolerance allows, but still inside the noise
    bypassed: bool = False  # the verdict stays "fail"
    note: str = ""
    tokens: tuple[float, float] | None = None  # a run, before and after, where they stand for cost


class ArmLabel(Struct, frozen=True, kw_only=True, rename="camel"):
    runner: str
    model: str
    reported_models: tuple[str, ...] = ()


class Override(Struct, frozen=True, kw_only=True, rename="camel"):
    """A bypass, retest or waiver: who, why and, for a bypass, what."""

    by: str
    reason: str
    names: tuple[str, ...] = ()


class PromptChange(Struct, frozen=True, kw_only=True):
    path: str
    before: str | None  # None when that side has no such text, or it is no longer at hand
    after: str | None


class NextStep(Struct, frozen=True):
    label: str
    command: str


class Plan(Struct, kw_only=True, rename="camel"):
    """The least and the most that an evaluation can take, as `--dry-run` sees it."""

    calls_needed: int
    calls_cached: int
    estimated_cost_usd: float | None  # None when nothing is known to estimate from
    calls_at_most: int
    cost_at_most_usd: float | None  # no more than the budget allows
    counts_runs: bool = False  # a run of an application stands as one call, however many it makes


class ProductionLoss(Struct, frozen=True, kw_only=True):
    """The old prompt passes less often than it used to, which is no fault of the edit."""

    names: tuple[str, ...]
    was: float
    now: float

    @classmethod
    def of(cls, decline: Decline) -> "ProductionLoss":
        return cls(names=tuple(decline.names), was=decline.was, now=decline.now)


class CommitLabel(Struct, frozen=True):
    commit: str
    subject: str = ""  # a receipt has none


class EarlierComparison(Struct, kw_only=True, rename="camel"):
    """With a prompt from before the baseline, whose receipts suggested that it was better."""

    commit: str  # that brought that prompt in
    arm_digest: str
    metric: str
    since: list[CommitLabel]  # the commits that have changed it, oldest first
    result: "Result"


class Result(Struct, kw_only=True, rename="camel"):
    """One suite's evaluation."""

    name: str
    path: str = ""
    verdict: Verdict
    baseline: ArmLabel | None = None
    proposed: ArmLabel | None = None
    metrics: dict[str, MetricResult] = {}
    scenarios: list[ScenarioResult] = []
    calls: int = 0
    cached_calls: int = 0
    cost_usd: float = 0.0
    errors: list[str] = []  # why it is incomplete
    nothing_passed: bool = False  # it is incomplete because no gated sample passed
    lacks_key: bool = False  # it is incomplete because there is no key or login here
    warnings: list[str] = []
    notes: list[str] = []  # why no call was needed, and hints
    bench_changes: list[str] = []  # scenarios removed, graders edited, policy loosened
    to_excuse: list[str] = []
    production_got_worse: list[ProductionLoss] = []
    could_miss: float | None = None  # a drop in one named scenario that may have left no trace
    plan: Plan | None = None
    samples: list[list[Observation]] | UnsetType = UNSET  # of a probe, by scenario
    # Git mode fills in the rest.
    against: str | None = None  # its baseline's name, if that is not the report's
    prompts: list[PromptChange] = []
    earlier: list[EarlierComparison] = []
    rechecked: list[str] = []  # for `recheck`: the receipts that stand in for a baseline
    baseline_on_record: dict[str, float] = {}  # for `--model`: its metrics, if it cannot run
    receipt: str | None = None
    recorded: str | None = None  # who wrote the receipt and when, if it was there already
    bypass: Override | None = None
    retest: Override | None = None
    waiver: Override | None = None
    rollback: str | None = None  # the commit whose arm it goes back to, with no evaluation
    next_steps: list[NextStep] = []

    @property
    def excuses_something(self) -> bool:
        return (
            any(each.bypassed for each in self.scenarios)
            or any(each.bypassed for each in self.metrics.values())
            or any(each.result.excuses_something for each in self.earlier)
        )


class Report(Struct, kw_only=True, rename="camel"):
    """All that one command evaluated."""

    version: int = REPORT_FORMAT
    verdict: Literal["pass", "fail", "incomplete"]
    baseline: str = ""  # the sides as the user knows them: HEAD, staged, worktree, a revision
    proposed: str = ""
    calls: int = 0
    cached_calls: int = 0
    cost_usd: float = 0.0
    duration_ms: float = 0.0
    plan: Plan | None = None
    notes: list[str] = []  # about no suite in particular
    suites: list[Result] = []


class HistoryEntry(Struct, kw_only=True, rename="camel"):
    """A commit that changed a suite's arm or weakened its tests, as `log` shows it."""

    commit: str
    date: str  # ISO 8601
    author: str
    subject: str
    suite: str
    verdict: Literal["pass", "fail", "measured", "waived", "none"]  # "none": it has no receipt
    pass_rate: float | None = None
    cost_per_run: float | None = None
    receipt: str | None = None
    bypass: Override | None = None
    waiver: Override | None = None
    rollback: str | None = None  # the commit whose arm it went back to
    since: str | None = None  # the oldest commit that the receipt covers, if it covers several
    prompt_changed: bool = True
    bench_changes: list[str] = []  # how it weakened the tests
    metrics: dict[str, float] = {}  # those that the suite's graders name
    pass_rate_interval: Interval | None = None  # of the rate itself
    change_interval: Interval | None = None  # of its change from the old prompt's
    calls: int | None = None  # that the evaluation made. None if its receipt does not say
    cost_usd: float | None = None


class ScenarioRun(Struct, kw_only=True, rename="camel"):
    """How one commit's prompt did on one scenario."""

    commit: str
    date: str
    receipt: str
    passes: int
    total_runs: int
    status: ScenarioStatus | None
    score: float | None = None  # shown in place of the passes


Trait = Literal["flaky", "never_passes", "never_failed"]


class ScenarioHistory(Struct, kw_only=True, rename="camel"):
    suite: str
    name: str
    trait: Trait | None
    evaluations: list[ScenarioRun]  # newest first


def report_of(results: list[Result]) -> Report:
    """A failure is certain, so it outweighs another suite's being incomplete."""
    verdicts = {result.verdict for result in results}
    return Report(
        verdict="fail"
        if "fail" in verdicts
        else "incomplete"
        if "incomplete" in verdicts
        else "pass",
        calls=sum(result.calls for result in results),
        cached_calls=sum(result.cached_calls for result in results),
        cost_usd=sum(result.cost_usd for result in results),
        suites=results,
    )


def total_plan(results: list[Result]) -> Plan:
    plans = [result.plan for result in results if result.plan]

    def total(costs: list[float | None]) -> float | None:
        return None if None in costs else sum(filter(None, costs))

    return Plan(
        calls_needed=sum(plan.calls_needed for plan in plans),
        calls_cached=sum(plan.calls_cached for plan in plans),
        estimated_cost_usd=total([plan.estimated_cost_usd for plan in plans]),
        calls_at_most=sum(plan.calls_at_most for plan in plans),
        cost_at_most_usd=total([plan.cost_at_most_usd for plan in plans]),
        counts_runs=any(plan.counts_runs for plan in plans),
    )

"""A receipt: one line of JSON. This is a stored format, which docs/receipts.md describes."""

import hashlib
import json
import math
from typing import Any, Literal

import msgspec
from msgspec import Struct

from promptdiff.changes.matching import Comparison
from promptdiff.contracts.job import Kind
from promptdiff.contracts.result import (
    ArmLabel,
    ArmResult,
    CommitLabel,
    DatasetResult,
    EarlierComparison,
    MetricResult,
    Override,
    ProductionLoss,
    Result,
    ScenarioResult,
)
from promptdiff.gating.findings import Ground, Interval, ScenarioStatus

RECEIPT_FORMAT = 1

Bounds = tuple[float | None, float | None]  # None where there is no bound


class Record(Struct, kw_only=True, rename="camel", omit_defaults=True):
    pass


class PromptRecord(Record, kw_only=True):
    path: str
    blob: str
    sha256: str
    baseline_blob: str | None = None


class Count(Record, kw_only=True):
    passes: int
    total_runs: int
    scores: dict[str, float] = {}  # only the one that is shown in place of the passes


class DatasetRecord(Record, kw_only=True):
    rows: int
    rows_drawn: int
    down: int = 0
    up: int = 0
    smallest_loss: float | None = None
    group_of: str | None = None


class ScenarioRecord(Record, kw_only=True):
    name: str
    kind: Kind
    baseline: Count | None = None
    proposed: Count
    verdict: Literal["pass", "fail", "none"]
    status: ScenarioStatus | None = None
    p: float | None = None
    interval: Bounds | None = None
    min_pass_rate: float | None = None
    bypassed: bool = False
    content: str | None = None  # a hash of its input and graders, by which `history` is found
    rows_content: str | None = None  # a hash of the rows that a dataset's counts are of
    history: tuple[float, float] | None = None
    dataset: DatasetRecord | None = None
    graded: bool = True
    metric: str | None = None
    decided_by: Ground | None = None

    @property
    def is_group(self) -> bool:
        return bool(self.dataset and self.dataset.group_of)


class MetricRecord(Record, kw_only=True):
    before: float | None
    after: float | None
    verdict: Literal["pass", "fail"]
    tolerance: float | None = None
    interval: Bounds | None = None
    unresolved: bool = False
    bypassed: bool = False
    note: str = ""
    tokens: tuple[float, float] | None = None


class EarlierRecord(Record, kw_only=True):
    """A comparison with an arm from before the baseline."""

    commit: str
    arm_digest: str
    metric: str
    since: list[str] = []
    verdict: Literal["pass", "fail"]
    scenarios: list[ScenarioRecord] = []
    metrics: dict[str, MetricRecord] = {}


class JudgeRecord(Record, kw_only=True):
    runner: str
    model: str
    rubric_sha256: str


class Receipt(Record, kw_only=True):
    version: int
    at: str
    id: str
    by: str
    suite: str
    path: str
    verdict: Literal["pass", "fail", "measured", "waived"]
    baseline_digest: str | None
    proposed_digest: str
    bench_digest: str
    prompts: list[PromptRecord] = []
    baseline: ArmLabel | None = None
    proposed: ArmLabel | None = None
    judges: list[JudgeRecord] = []
    scenarios: list[ScenarioRecord] = []
    metrics: dict[str, MetricRecord] = {}
    policy: dict[str, Any] = {}
    bench_changes: list[str] = []
    notes: list[str] = []
    to_excuse: list[str] = []
    bypass: Override | None = None
    retest: Override | None = None
    waiver: Override | None = None
    supersedes: list[str] = []
    production_got_worse: list[ProductionLoss] = []
    earlier: list[EarlierRecord] = []
    suites: int = 1  # that shared the chance of a false block
    endpoint: str | None = None  # a fingerprint of the proposed arm's URL
    environment: dict[str, str] = {}  # the variables that chose an endpoint, with fingerprints
    calls: int | None = None  # made by the run that wrote this receipt, the cached ones aside
    cost_usd: float | None = None
    against_production: bool = False  # production had the baseline then, and no stricter tests

    @property
    def comparison(self) -> Comparison:
        return Comparison(self.baseline_digest, self.proposed_digest, self.bench_digest)

    def sealed(self) -> "Receipt":
        fields = msgspec.json.decode(msgspec.json.encode(self))
        return msgspec.structs.replace(self, id=_checksum(fields))

    def as_result(self) -> Result:
        """All but the outputs, which are never in a receipt."""
        return Result(
            name=self.suite,
            path=self.path,
            verdict=self.verdict,
            baseline=self.baseline,
            proposed=self.proposed,
            metrics=_metric_results(self.metrics),
            scenarios=[_scenario_result(scenario) for scenario in self.scenarios],
            notes=list(self.notes),
            production_got_worse=self.production_got_worse,
            earlier=[_earlier_comparison(self.suite, each) for each in self.earlier],
            bench_changes=self.bench_changes,
            to_excuse=self.to_excuse,
            receipt=self.id,
            recorded=f"by {self.by} at {self.at[:16].replace('T', ' ')} UTC",
            bypass=self.bypass,
            retest=self.retest,
            waiver=self.waiver,
        )


class Unreadable(Exception):
    pass


def parse_receipt(line: bytes) -> Receipt:
    try:
        fields = msgspec.json.decode(line, type=dict[str, Any])
        version = fields.get("version")
        if isinstance(version, int) and version > RECEIPT_FORMAT:
            raise Unreadable(f"has format version {version}, so it needs a later promptdiff")
        if version == RECEIPT_FORMAT and fields.get("id") == _checksum(fields):
            return msgspec.convert(fields, Receipt)
    except (ValueError, RecursionError, msgspec.MsgspecError):
        pass
    raise Unreadable("is garbled")


def scenario_record(found: ScenarioResult, label: str, content: str | None) -> ScenarioRecord:
    """Totals only, under a label that holds no cell of a dataset."""

    def count(arm: ArmResult) -> Count:
        scores = {found.metric: round(arm.scores[found.metric], 4)} if found.metric else {}
        return Count(passes=arm.passes, total_runs=arm.total_runs, scores=scores)

    return ScenarioRecord(
        name=label,
        kind=found.kind,
        baseline=count(found.baseline) if found.baseline else None,
        proposed=count(found.proposed),
        verdict=found.verdict,
        status=found.status,
        p=found.p and float(f"{found.p:.4g}"),
        interval=_bounds(found.interval),
        min_pass_rate=found.min_pass_rate,
        bypassed=found.bypassed,
        content=content,
        history=found.history and (round(found.history[0], 2), round(found.history[1], 2)),
        dataset=msgspec.convert(found.dataset, DatasetRecord | None, from_attributes=True),
        graded=found.graded,
        metric=found.metric,
        decided_by=found.decided_by,
    )


def metric_record(metric: MetricResult) -> MetricRecord:
    return MetricRecord(**_fields(metric, interval=_bounds(metric.interval)))


def _scenario_result(record: ScenarioRecord) -> ScenarioResult:
    baseline = record.baseline and ArmResult(**_fields(record.baseline))
    proposed, interval = ArmResult(**_fields(record.proposed)), interval_of(record.interval)
    dataset = record.dataset and DatasetResult(**_fields(record.dataset))
    fields = _fields(
        record, baseline=baseline, proposed=proposed, interval=interval, dataset=dataset
    )
    del fields["content"], fields["rows_content"]
    return ScenarioResult(**fields)


def _metric_results(records: dict[str, MetricRecord]) -> dict[str, MetricResult]:
    return {
        name: MetricResult(**_fields(metric, interval=interval_of(metric.interval)))
        for name, metric in records.items()
    }


def _earlier_comparison(suite: str, record: EarlierRecord) -> EarlierComparison:
    return EarlierComparison(
        commit=record.commit,
        arm_digest=record.arm_digest,
        metric=record.metric,
        since=[CommitLabel(commit) for commit in record.since],
        result=Result(
            name=suite,
            verdict=record.verdict,
            scenarios=[_scenario_result(scenario) for scenario in record.scenarios],
            metrics=_metric_results(record.metrics),
        ),
    )


def _fields(struct: Struct, **replaced: Any) -> dict[str, Any]:
    return msgspec.structs.asdict(struct) | replaced


def _checksum(fields: dict[str, Any]) -> str:
    """The id is a hash of the rest, so a damaged line cannot pass for a sound one."""
    rest = {name: value for name, value in fields.items() if name != "id"}
    return hashlib.sha256(json.dumps(rest, sort_keys=True).encode()).hexdigest()[:16]


def _bounds(interval: Interval | None) -> Bounds | None:
    def bound(value: float) -> float | None:
        return float(f"{value:.4g}") if math.isfinite(value) else None

    return (bound(interval.low), bound(interval.high)) if interval else None


def interval_of(bounds: Bounds | None) -> Interval | None:
    if bounds is None:
        return None
    low, high = bounds
    return Interval(low=-math.inf if low is None else low, high=math.inf if high is None else high)

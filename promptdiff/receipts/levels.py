"""Writes a scenario's or dataset's record, and finds it again for today's bench."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Literal

import msgspec

from promptdiff.contracts.result import EarlierComparison, ScenarioResult
from promptdiff.gating.evidence import COST, TOKENS, Count
from promptdiff.gating.sequential.levels import Level
from promptdiff.receipts.receipt import (
    EarlierRecord,
    MetricRecord,
    Receipt,
    ScenarioRecord,
    metric_record,
    scenario_record,
)
from promptdiff.suite.bench.bench import Bench, BenchScenario
from promptdiff.suite.bench.names import labels
from promptdiff.suite.manifest import manifest_bytes

Side = Literal["baseline", "proposed"]


class Contents:
    """The hashes by which a record is known to be of one of this bench's scenarios or datasets."""

    def __init__(self, bench: Bench, digest: str) -> None:
        self._bench, self._digest = bench, digest
        self._named = {each.name: each for each in bench.scenarios if each.dataset is None}
        self._row_hashes: dict[BenchScenario, bytes] = {}

    @cached_property
    def gated(self) -> list[str]:
        scenarios = (each for each in self._bench.scenarios if each.keys.kind != "compare")
        return list(dict.fromkeys(each.dataset or each.name for each in scenarios if each.checks))

    def record_of(self, found: ScenarioResult) -> ScenarioRecord:
        named, dataset = self._named.get(found.name), found.dataset
        record = scenario_record(found, self._labels[found.name], named.content if named else None)
        if dataset and not dataset.group_of:
            drawn = {row.name for row in (*dataset.flipped, *dataset.others)}
            rows = [row for row in self._rows[found.name] if row.name in drawn]
            record.rows_content = self._hash(rows[: dataset.rows_drawn])
        return record

    def earlier_record(self, earlier: EarlierComparison) -> EarlierRecord:
        """Without the commits' subjects, which may never be pushed."""
        found = earlier.result
        return EarlierRecord(
            commit=earlier.commit,
            arm_digest=earlier.arm_digest,
            metric=earlier.metric,
            since=[each.commit for each in earlier.since],
            verdict="fail" if found.verdict == "fail" else "pass",
            scenarios=[] if earlier.metric == COST else list(map(self.record_of, found.scenarios)),
            metrics={name: metric_record(metric) for name, metric in found.metrics.items()},
        )

    def level(self, receipt: Receipt, side: Side) -> Level:
        same_bench = receipt.bench_digest == self._digest
        counts = self._counts(receipt.scenarios, side, same_bench)
        if same_bench:
            counts = self._summed_rows(receipt.scenarios, side) | counts
        tests = [
            each for each in receipt.scenarios if not (each.kind == "compare" or each.is_group)
        ]
        # A mean over other scenarios is another figure.
        alike = same_bench or len(tests) == len(counts) == len(self.gated)
        return Level(counts, _figures(receipt.metrics, side) if alike else {})

    def second_look(self, receipt: Receipt, record: EarlierRecord) -> Level:
        """What a later edit's comparison with an arm found of that arm."""
        counts = self._counts(record.scenarios, "baseline", receipt.bench_digest == self._digest)
        before, after = (_figures(record.metrics, side) for side in ("baseline", "proposed"))
        # It may have drawn only some rows, so only its ratio carries over.
        whole = self.level(receipt, "proposed").metrics
        names = {record.metric, *[TOKENS] * (record.metric == COST)} & whole.keys() & before.keys()
        return Level(counts, {n: whole[n] * before[n] / after[n] for n in names if after.get(n)})

    def _counts(
        self, records: Iterable[ScenarioRecord], side: Side, same_bench: bool
    ) -> dict[str, Count]:
        counts, gated = {}, set(self.gated)
        for record in (each for each in records if not each.is_group):
            arm = getattr(record, side)
            for name in self._names_of(record, same_bench) if arm and arm.total_runs else ():
                counts[name] = Count(
                    arm.passes,
                    arm.total_runs,
                    rows=record.dataset.rows_drawn if record.dataset else 0,
                    history=record.history if side == "proposed" else None,
                    metric=record.metric or "",
                    score=arm.scores.get(record.metric, 0.0),
                )
        return {name: count for name, count in counts.items() if name in gated}

    def _summed_rows(self, records: Sequence[ScenarioRecord], side: Side) -> dict[str, Count]:
        """The first release recorded each row as a scenario, and nothing of its dataset."""
        arms = {e.name: getattr(e, side) for e in records if not (e.content or e.dataset)}
        counts = {}
        for name in self._rows.keys() & self.gated if arms else ():
            rows = [arm for row in self._rows[name] if (arm := arms.get(row.name))]
            if len(rows) == len(self._rows[name]) and all(arm.total_runs for arm in rows):
                # Some rows got more runs because they failed, and rows count equally.
                runs = min(arm.total_runs for arm in rows)
                passes = runs * sum(arm.passes / arm.total_runs for arm in rows)
                counts[name] = Count(round(passes), runs * len(rows), rows=len(rows))
        return counts

    def _names_of(self, record: ScenarioRecord, same_bench: bool) -> list[str]:
        if not (record.content or record.rows_content):  # then only the whole bench can tell
            name = self._by_label.get(record.name) if same_bench else None
            return [name] if name and (name in self._rows) == bool(record.dataset) else []
        if (dataset := record.dataset) is None:
            return self._by_content.get(record.content or "", [])
        return [
            name
            for name, rows in self._rows.items()
            if len(rows) == dataset.rows
            and self._hash(rows[: dataset.rows_drawn]) == record.rows_content
        ]

    @cached_property
    def _by_label(self) -> dict[str, str]:
        return {label: name for name, label in self._labels.items()}

    @cached_property
    def _labels(self) -> dict[str, str]:
        return labels(self._bench)

    @cached_property
    def _by_content(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name, each in self._named.items():
            names.setdefault(each.content, []).append(name)
        return names

    @cached_property
    def _rows(self) -> dict[str, list[BenchScenario]]:
        """In the order in which they are drawn."""
        rows: dict[str, list[BenchScenario]] = {}
        for each in sorted(self._bench.scenarios, key=lambda each: each.content):
            if each.dataset is not None:
                rows.setdefault(each.dataset, []).append(each)
        return rows

    def _hash(self, rows: Sequence[BenchScenario]) -> str:
        """A row's own `content` leaves out its graders."""
        for row in rows:
            if row not in self._row_hashes:
                settings = row.stimulus() | {"graders": msgspec.to_builtins(row.checks)}
                self._row_hashes[row] = hashlib.sha256(manifest_bytes("row", settings)).digest()
        return hashlib.sha256(b"".join(self._row_hashes[row] for row in rows)).hexdigest()[:16]


def _figures(metrics: Mapping[str, MetricRecord], side: Side) -> dict[str, float]:
    at = int(side == "proposed")
    figures = {name: (metric.before, metric.after)[at] for name, metric in metrics.items()}
    if COST in metrics and (tokens := metrics[COST].tokens):
        figures[TOKENS] = tokens[at]
    return {name: value for name, value in figures.items() if value is not None}

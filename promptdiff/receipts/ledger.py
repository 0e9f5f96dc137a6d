"""Writes receipts, and says which of them stand."""

from datetime import UTC, datetime
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from promptdiff.changes.matching import Change, Comparison
from promptdiff.contracts.result import Result
from promptdiff.git.notes import NOTES_REF, Notes
from promptdiff.git.objects import Objects, digest
from promptdiff.receipts.endpoints import chosen_by_environment, endpoint_of
from promptdiff.receipts.prompt_files import prompt_records
from promptdiff.receipts.receipt import (
    RECEIPT_FORMAT,
    JudgeRecord,
    Receipt,
    Unreadable,
    metric_record,
    parse_receipt,
)
from promptdiff.suite.bench.calibration import calibrated_text, rubric_sha256
from promptdiff.suite.bench.names import labelled, labels


class Standing(NamedTuple):
    live: list[Receipt]  # for one comparison, not superseded, oldest first
    problems: list[str]  # lines that could not be read

    @property
    def decisive(self) -> Receipt | None:
        """A failure outweighs a pass, so that rerunning until it passes does not work."""
        failures = [receipt for receipt in self.live if receipt.verdict == "fail"]
        return next(reversed(failures or self.live), None)

    @property
    def ships(self) -> bool:
        return self.decisive is not None and self.decisive.verdict != "fail"

    @property
    def failed(self) -> bool:
        return self.decisive is not None and self.decisive.verdict == "fail"


class Finding(NamedTuple):
    change: Change
    result: Result
    supersedes: list[str]
    suites: int
    against_production: bool = False


class Ledger:
    def __init__(self, objects: Objects) -> None:
        self.notes = Notes(objects)
        self._repository = objects.repository

    def standing(self, comparison: Comparison) -> Standing:
        standings, problems = self._standings(comparison.proposed)
        return standings.get(comparison, Standing([], problems))

    def decisive_for(self, arm_digest: str) -> list[Receipt]:
        """One receipt for each comparison in which this arm was the proposed one, oldest first."""
        receipts = (standing.decisive for standing in self._standings(arm_digest)[0].values())
        return sorted(filter(None, receipts), key=lambda receipt: receipt.at)

    def every_one_for(self, arm_digest: str) -> list[Receipt]:
        """Superseded or not, oldest first."""
        receipts = _parse(self.notes.lines(arm_digest), arm_digest)[0]
        return [receipt for receipt in receipts if receipt.proposed_digest == arm_digest]

    def failures_against(self, baseline_digest: str) -> list[Receipt]:
        return _parse(self.notes.lines(_failures_key(baseline_digest)), "")[0]

    def was_inside_a_push(self, commit: str, arm_digest: str) -> bool:
        receipts = _parse(self.notes.lines(_inside_key(commit)), "")[0]
        return any(receipt.proposed_digest == arm_digest for receipt in receipts)

    def note_inside_a_push(self, arms: list[tuple[str, Receipt]]) -> None:
        """Each is a commit that production never stood at, with a receipt of its arm."""
        lines: dict[str, set[bytes]] = {}
        for commit, receipt in arms:
            stored = self.notes.lines(receipt.proposed_digest)
            own = {line for line in stored if receipt in _parse({line}, "")[0]}
            lines.setdefault(_inside_key(commit), set()).update(own)
        if lines:
            self.notes.add(lines)

    def every_receipt(self) -> list[Receipt]:
        return _parse(self.notes.every_line(), "")[0]

    def record(self, findings: list[Finding]) -> None:
        """Each finding's result gets the id of its new receipt."""
        at = datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
        lines: dict[str, set[bytes]] = {}
        for finding in findings:
            receipt = self.draft(finding, at)
            changed = [each.blob for each in receipt.prompts if each.blob != each.baseline_blob]
            failed = receipt.verdict == "fail" and receipt.baseline_digest
            for key in (
                receipt.proposed_digest,
                *changed,
                *([_failures_key(failed)] if failed else []),
            ):
                lines.setdefault(key, set()).add(msgspec.json.encode(receipt))
            finding.result.receipt = receipt.id
        if lines:
            self.notes.add(lines)

    def _standings(self, arm_digest: str) -> tuple[dict[Comparison, Standing], list[str]]:
        receipts, problems = _parse(self.notes.lines(arm_digest), arm_digest)
        superseded = {
            superseded
            for receipt in receipts
            if receipt.bypass or receipt.retest or receipt.waiver
            for superseded in receipt.supersedes
        }
        standings: dict[Comparison, Standing] = {}
        for each in receipts:
            if each.id not in superseded and each.proposed_digest == arm_digest:
                standings.setdefault(each.comparison, Standing([], problems)).live.append(each)
        return standings, problems

    def draft(self, finding: Finding, at: str = "") -> Receipt:
        """The receipt that `record` would write."""
        from promptdiff.receipts.levels import Contents

        change, result, supersedes, suites, against_production = finding
        bench, comparison = change.bench, change.comparison
        label = labels(bench)
        contents = Contents(bench, comparison.bench)
        # Groups that found nothing are left out, so that a receipt does not grow with the rows.
        listed = [each for each in result.scenarios if not each.is_group or each.verdict == "fail"]
        judges = dict.fromkeys(
            (judge.check.runner, judge.check.model, calibrated_text(judge.check))
            for judge in bench.judges
        )
        assert result.verdict != "incomplete"
        return Receipt(
            version=RECEIPT_FORMAT,
            at=at,
            id="",
            by=self._repository.identity or "unknown",
            suite=result.name,
            path=result.path,
            verdict=result.verdict,
            baseline_digest=comparison.baseline,
            proposed_digest=comparison.proposed,
            bench_digest=comparison.bench,
            prompts=prompt_records(change),
            baseline=result.baseline,
            proposed=result.proposed,
            judges=[
                JudgeRecord(runner=runner, model=model, rubric_sha256=rubric_sha256(rubric))
                for runner, model, rubric in judges
            ],
            scenarios=list(map(contents.record_of, listed)),
            metrics={name: metric_record(metric) for name, metric in result.metrics.items()},
            policy=msgspec.to_builtins(bench.policy) | {"strict": bench.gate.strict},
            bench_changes=result.bench_changes,
            notes=result.notes,
            to_excuse=[label.get(name, name) for name in result.to_excuse],
            bypass=labelled(result.bypass, bench),
            retest=result.retest,
            waiver=result.waiver,
            supersedes=supersedes,
            production_got_worse=[
                replace(loss, names=tuple(label[name] for name in loss.names))
                for loss in result.production_got_worse
            ],
            earlier=list(map(contents.earlier_record, result.earlier)),
            suites=suites,
            endpoint=endpoint_of(change),
            environment=chosen_by_environment(change) if result.scenarios else {},
            calls=result.calls,
            cost_usd=round(result.cost_usd, 9),
            against_production=against_production,
        ).sealed()


def without_excused(receipts: list[Receipt]) -> list[Receipt]:
    """Of one pair of arms. A failure may be excused later, when the tests have changed."""

    def excuses(later: Receipt, failure: Receipt) -> bool:
        names = set(later.bypass.names if later.bypass else ())
        covers = later.waiver or (failure.to_excuse and names.issuperset(failure.to_excuse))
        return bool(covers) and later.at > failure.at

    return [
        each
        for each in receipts
        if each.verdict != "fail" or not any(excuses(other, each) for other in receipts)
    ]


def _failures_key(baseline_digest: str) -> str:
    """Failures are also noted under this, so that the next try can find them."""
    return digest(f"failed against {baseline_digest}".encode())


def _inside_key(commit: str) -> str:
    return digest(f"inside a push at {commit}".encode())


def _parse(lines: set[bytes], key: str) -> tuple[list[Receipt], list[str]]:
    receipts, problems = [], []
    for line in sorted(lines):
        try:
            receipts.append(parse_receipt(line))
        except Unreadable as problem:
            problems.append(f"A line of the note on {key} in {NOTES_REF} {problem}. It is ignored.")
    return sorted(receipts, key=lambda receipt: receipt.at), problems

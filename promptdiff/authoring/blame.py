"""What `blame` does: finds the hunks of an edit that cause its failure."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import cache
from typing import cast

from promptdiff.authoring.search.asking import Answers, Ask, run
from promptdiff.authoring.search.causes import Causes, Hunks, find_causes, most_samples
from promptdiff.authoring.spending import Session, Spending
from promptdiff.authoring.symptoms import OF_PASSES, symptoms_of
from promptdiff.authoring.variants import JobMaker, Prober, part_of, probe_job
from promptdiff.changes.edits import Edit, Part
from promptdiff.changes.matching import Change, SuiteChanges
from promptdiff.changes.sides import Sides
from promptdiff.changes.trust import distrust
from promptdiff.contracts.job import Job
from promptdiff.contracts.probes import Blame, Hunk, ProbeReport, probe_report
from promptdiff.contracts.result import Result
from promptdiff.errors import Refusal
from promptdiff.git.objects import digest
from promptdiff.masking import masked
from promptdiff.receipts.ledger import Ledger
from promptdiff.receipts.outputs import with_outputs
from promptdiff.suite.arm.arm import Arm
from promptdiff.suite.arm.secrets import secrets_of
from promptdiff.workflow.jobs import job_for

_SYMPTOMS_PLANNED = 3  # by a dry run that does not know yet what fails

Files = dict[str, bytes | None]


def blame(
    sides: Sides, paths: list[str], session: Session, *, trust: bool
) -> tuple[ProbeReport[Blame], Files]:
    """The report, and the files as they are with the guilty hunks undone."""
    suite_changes = SuiteChanges(sides.baseline.suites, sides.proposed.suites, paths)
    if suite_changes.faults:
        raise suite_changes.faults[0]
    if paths and not suite_changes.selected:
        raise Refusal(f"No suite reads {', '.join(paths)}. Write one with `git promptdiff init`.")
    changes = [each for each in suite_changes.changes if each.arm_changed and each.baseline]
    for change in () if trust else changes:
        if refusal := distrust(sides, change):
            raise refusal
    ledger = Ledger(sides.proposed.suites.source.objects)
    cases = [_Case(change, session) for change in changes]
    comparisons = [_comparison(sides, ledger, each, suite_changes.touched) for each in changes]
    for case, comparison in zip(cases, comparisons, strict=True):
        case.investigate(comparison)
    report = probe_report([case.report for case in cases])
    report.baseline, report.proposed = sides.baseline.label, sides.proposed.label
    if not changes:
        report.notes.append(f"No prompt differs between {report.baseline} and {report.proposed}.")
    return report, _reverted(cases)


def _comparison(sides: Sides, ledger: Ledger, change: Change, suites: int) -> Job | Result:
    """A receipt saves evaluating it, unless the rows or amounts behind its failure are missing."""
    if receipt := ledger.standing(change.comparison).decisive:
        result = with_outputs(receipt)
        failed = [each for each in result.scenarios if each.verdict == "fail"]
        has_outputs = any(each.proposed.outputs or each.dataset for each in result.scenarios)
        has_rows = all(each.dataset.flipped for each in failed if each.dataset)
        needs_amounts = any(
            metric.verdict == "fail" and name not in OF_PASSES
            for name, metric in result.metrics.items()
        )
        if (result.prompts and has_outputs) or (failed and has_rows and not needs_amounts):
            return result
    return job_for(sides, ledger, change, change.bench, suites)


class _HunkProber(Prober):
    """Half of a rename crashes an application. That is a variant that cannot be built."""

    def __init__(self, spending: Spending, make_job: JobMaker, every_hunk: Hunks) -> None:
        super().__init__(spending, make_job)
        self._sides = (frozenset[int](), every_hunk)

    def __call__(self, asks: list[Ask]) -> Answers:
        for (variant, case, _), samples in zip(asks, super().__call__(asks), strict=True):
            on_sides = (each for side in self._sides for each in self.samples.get((side, case), ()))
            always_crashes = samples and all(each.crashed for each in samples)
            if always_crashes and not any(each.crashed for each in on_sides):
                self.refusals[variant, case] = self.outputs[variant, case][0].failures[0]
        return super().__call__(asks)


class _Case:
    def __init__(self, change: Change, session: Session) -> None:
        self.change, self.edit = change, Edit(change)
        self.report = Blame(name=change.suite.file.name, path=change.suite.path)
        self.causes = Causes(len(self.edit.hunks))
        self._spending = Spending(session, self.report, change.suite.file.keys.max_total_usd)
        self._arm_with = cache(self._read_arm)

    def investigate(self, comparison: Job | Result) -> None:
        causes, spending = self.causes, self._spending
        prober = _HunkProber(spending, self._job, frozenset(range(causes.hunks)))
        with spending.until_stopped():
            if isinstance(comparison, Job):
                spending.most_samples = most_samples(causes.hunks, _SYMPTOMS_PLANNED)
                (comparison,) = spending.evaluate([comparison])
            symptoms = symptoms_of(comparison, self.change.bench, self.report.notes)
            cases = sum(len(symptom.cases) for symptom in symptoms)
            spending.most_samples = most_samples(causes.hunks, cases)
            run(find_causes(causes, symptoms), prober)
        if prober.refusals:
            why = next(iter(prober.refusals.values())).splitlines()[0]
            self.report.notes.append(f"Some parts of the edit cannot run alone: {why}")
        self._conclude()

    def _job(self, applied: Hashable, cases: Sequence[int]) -> Job:
        change, arm = self.change, self._arm_with(cast(Hunks, applied))
        return probe_job(change.suite, part_of(change.bench, cases), arm, change.baseline)

    def _read_arm(self, applied: Hunks) -> Arm:
        hunks = enumerate(self.edit.hunks)
        return self.edit.arm_without(hunk for number, hunk in hunks if number not in applied)

    def _conclude(self) -> None:
        report, causes = self.report, self.causes
        for number, hunk in enumerate(self.edit.hunks):
            for shown in map(self._shown, hunk):
                for position, (cause, names) in enumerate(causes.found.items(), 1):
                    if number in cause:
                        shown.guilty, shown.cause, shown.scenarios = True, position, names
                report.hunks.append(shown)
        report.cured = causes.cured
        if causes.not_reproduced:
            report.notes.append(
                f"No worse with every hunk than with none: {', '.join(causes.not_reproduced)}."
            )
            with suppress(Refusal):
                if digest(self._arm_with(frozenset()).manifest()) != self.change.baseline_digest:
                    report.notes.append("The cause may be a setting that could not be undone.")
        if causes.unexplained:
            report.errors.append(
                f"No cause could be confirmed for {', '.join(causes.unexplained)}. Either many "
                "hunks each cost a little, or the edit cannot be built in parts."
            )

    def _shown(self, part: Part) -> Hunk:
        file, (old, new) = part
        if file.texts is None:
            sizes = (file.old, file.new)
            before, after = ("" if n is None else f"(a file of {len(n):,} bytes)" for n in sizes)
            end = max(len((file.new or b"").splitlines()), 1)
            return Hunk(path=file.path, start=1, end=end, before=before, after=after)
        before, after = file.texts[0][slice(*old)], file.texts[1][slice(*new)]
        # A deleted line begins with the line break before it.
        lead = len(after) - len(after.lstrip()) if after.strip() else before.startswith("\n")
        last_line = file.texts[1].rstrip("\n").count("\n") + 1
        start = min(file.texts[1].count("\n", 0, new.start + lead) + 1, last_line)
        secrets = secrets_of(self.change.suite.file.keys, {})
        secrets |= secrets_of(self.change.baseline.keys, {}) if self.change.baseline else {}
        if before.split() != after.split():
            before, after = before.strip(), after.strip()
        return Hunk(
            path=file.path,
            start=start,
            end=start + after.strip().count("\n"),
            before=masked(before, secrets),
            after=masked(after, secrets),
        )


def _reverted(cases: list[_Case]) -> Files:
    """Suites that share a file may each find a hunk of it guilty."""
    guilty = {
        (part.file.path, part.hunk)
        for case in cases
        for number in case.causes.guilty
        for part in case.edit.hunks[number]
    }
    files: Files = {}
    for case in cases:
        if case.causes.guilty:
            hunks = [h for h in case.edit.hunks if (h[0].file.path, h[0].hunk) in guilty]
            files |= case.edit.revert(hunks)
    return files

"""Puts the suites' results into one report."""

from promptdiff.changes.matching import Change, SuiteChanges
from promptdiff.changes.sides import Sides
from promptdiff.contracts.result import Report, Result, report_of
from promptdiff.workflow.earlier_tests import folded


def report_on(
    sides: Sides, suite_changes: SuiteChanges, results: dict[Change, Result], unclaimed: list[str]
) -> Report:
    report = report_of(folded(results))
    report.baseline, report.proposed = sides.baseline.label, sides.proposed.label
    report.notes += sides.remarks
    report.notes += [f"Suite removed: {path}" for path in suite_changes.removed]
    report.notes += [
        f"A suite that this does not touch is broken. {f}" for f in suite_changes.faults
    ]
    report.notes += unclaimed
    if unclaimed:
        report.verdict = "fail"
    return report

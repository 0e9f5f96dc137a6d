"""Puts the suites' results into one report."""

from promptdiff.engine.result import Report, Result, report_of
from promptdiff.git.changes import Survey
from promptdiff.git.sides import Sides


def report_on(sides: Sides, survey: Survey, results: list[Result], unclaimed: list[str]) -> Report:
    report = report_of(results)
    report.baseline, report.proposed = sides.baseline.label, sides.proposed.label
    report.notes += sides.remarks
    report.notes += [f"Suite removed: {path}" for path in survey.removed]
    report.notes += [f"A suite that this does not touch is broken. {f}" for f in survey.faults]
    report.notes += unclaimed
    if unclaimed:
        report.verdict = "fail"
    return report

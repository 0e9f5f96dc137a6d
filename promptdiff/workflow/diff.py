"""What `git promptdiff` and `watch` decide."""

from promptdiff.changes.matching import SuiteChanges
from promptdiff.changes.sides import Sides
from promptdiff.contracts.result import Report, total_plan
from promptdiff.errors import Refusal
from promptdiff.receipts.ledger import Ledger
from promptdiff.workflow.reports import report_on
from promptdiff.workflow.verdicts import Evaluator, RunOptions, Verdicts


def compare_sides(
    sides: Sides, paths: list[str], options: RunOptions, evaluator: Evaluator
) -> Report:
    suite_changes = SuiteChanges(sides.baseline.suites, sides.proposed.suites, paths)
    if suite_changes.faults:
        raise suite_changes.faults[0]
    if paths and not suite_changes.selected:
        raise Refusal(f"No suite reads {', '.join(paths)}. Write one with `git promptdiff init`.")
    ledger = Ledger(sides.proposed.suites.source.objects)
    results = Verdicts(sides, ledger, options, suites=suite_changes.touched).of(
        suite_changes.changes, evaluator
    )
    report = report_on(sides, suite_changes, results, [])
    report.plan = total_plan(report.suites) if options.dry_run else None
    if not suite_changes.selected:
        report.notes.append("There is no suite here. Write one: git promptdiff init PROMPT")
    elif not results:
        labels = f"{sides.baseline.label} and {sides.proposed.label}"
        report.notes.append(f"No suite's inputs differ between {labels}.")
    return report

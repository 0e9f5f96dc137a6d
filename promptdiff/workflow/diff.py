"""What `git promptdiff` and `watch` decide."""

from functools import cache, partial

from promptdiff.changes.bench_changes import new_targets
from promptdiff.changes.matching import Change, SuiteChanges, matched
from promptdiff.changes.sides import Sides, side_at
from promptdiff.contracts.result import Report, Result, total_plan
from promptdiff.errors import Refusal
from promptdiff.receipts.ledger import Ledger
from promptdiff.workflow.fetching import fetch_receipts
from promptdiff.workflow.production import tracked_remote
from promptdiff.workflow.reports import report_on
from promptdiff.workflow.rollbacks import as_rollback
from promptdiff.workflow.status import needed_by_a_push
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
    results = _rollbacks(sides, ledger, suite_changes.changes, options)
    due = [change for change in suite_changes.changes if change not in results]
    results |= Verdicts(sides, ledger, options, suites=suite_changes.touched).of(due, evaluator)
    report = report_on(sides, suite_changes, results, [])
    report.plan = total_plan(report.suites) if options.dry_run else None
    if not suite_changes.selected:
        report.notes.append("There is no suite here. Write one: git promptdiff init PROMPT")
    elif not results:
        labels = f"{sides.baseline.label} and {sides.proposed.label}"
        report.notes.append(f"No suite's inputs differ between {labels}.")
        if sides.arguments in ((), ("--staged",)) and not paths:
            report.notes += needed_by_a_push(sides.proposed.suites.source.objects, ledger)
    return report


def _rollbacks(
    sides: Sides, ledger: Ledger, changes: list[Change], options: RunOptions
) -> dict[Change, Result]:
    """They get the verdict that the hooks give, unless a flag asks for an evaluation."""
    asked = options.full or options.only or options.retest or options.bypass or options.waiver
    unproven = [c for c in changes if c.arm_changed and not ledger.standing(c.comparison).ships]
    if sides.proposed.revision is None:  # a target that is being written is there to be measured
        unproven = [c for c in unproven if not new_targets(c.earlier_bench, c.suite.bench)]
    if asked or not unproven:
        return {}
    repository, baseline = sides.baseline.suites.source.objects.repository, sides.baseline.revision
    remote = tracked_remote(repository)
    tip = remote.production_tip
    production = repository.answer("merge-base", baseline, tip) if baseline and tip else baseline
    if not production:
        return {}
    if production != baseline:  # commits that are not pushed may have left the prompt alone
        shipped = side_at(sides.baseline.suites.source.objects, production).suites
        unproven = [
            c
            for c in unproven
            if matched(shipped, sides.proposed.suites, c.suite).baseline_digest == c.baseline_digest
        ]
    fetch = cache(partial(fetch_receipts, repository, ledger, remote))
    found = {c: result for c in unproven if (result := as_rollback(ledger, c, production, fetch))}
    for result in found.values():
        result.notes.append("To evaluate it all the same, add --full.")
    return found

"""What `status` reports: each suite's receipt, and what a push would say."""

from contextlib import suppress

from msgspec import Struct

from promptdiff.changes.matching import SuiteChanges, matched
from promptdiff.changes.sides import Sides, pick_sides
from promptdiff.changes.tracked_suites import TrackedSuite
from promptdiff.errors import PromptdiffError
from promptdiff.git.objects import Objects
from promptdiff.receipts.ledger import Ledger
from promptdiff.suite.format.loading import name_from_path
from promptdiff.workflow.production import current_branch, tracked_remote
from promptdiff.workflow.push import ShippingCheck, is_due, verified_sides

_NEXT_STEP = "For the next step: git promptdiff verify"


class SuiteStatus(Struct, kw_only=True):
    name: str
    path: str
    changed: bool = False  # its arm differs from HEAD's
    verdict: str | None = None
    receipt: str | None = None
    error: str | None = None


class PushStatus(Struct):
    verdict: str  # pass, fail, evaluate or unknown
    reasons: list[str] = []


def status_of(objects: Objects) -> tuple[list[SuiteStatus], PushStatus]:
    sides, ledger = pick_sides(objects, [], staged=False), Ledger(objects)
    suites = [_suite_status(sides, ledger, suite) for suite in sides.proposed.suites.all]
    try:
        return suites, _push_status(objects, ledger)
    except PromptdiffError as error:
        return suites, PushStatus("unknown", [str(error)])


def _suite_status(sides: Sides, ledger: Ledger, suite: TrackedSuite) -> SuiteStatus:
    if fault := suite.fault(bench=True):
        return SuiteStatus(name=name_from_path(suite.path), path=suite.path, error=str(fault))
    change = matched(sides.baseline.suites, sides.proposed.suites, suite)
    direct = ledger.standing(change.comparison).decisive
    latest = next(reversed(ledger.decisive_for(suite.arm_digest)), None)
    receipt = direct if change.arm_changed else latest
    return SuiteStatus(
        name=suite.file.name,
        path=suite.path,
        changed=change.arm_changed,
        verdict=receipt.verdict if receipt else None,
        receipt=receipt.id if receipt else None,
    )


def needed_by_a_push(objects: Objects, ledger: Ledger) -> list[str]:
    """What HEAD's commits still lack, each with its command. A rebase runs no commit hook."""
    remote = tracked_remote(objects.repository)
    if not (remote.name and remote.production_tip):
        return []
    notes = []
    with suppress(PromptdiffError):
        sides = verified_sides(objects, remote, "HEAD", None)
        for result in ShippingCheck(ledger, None, None).report(sides).suites:
            if result.verdict == "fail":
                step, against = result.next_steps[0], remote.production_name
                state = "failed" if result.receipt else "has no receipt"
                notes.append(
                    f"To ship, {result.name} must pass against {against}, and it {state}.\n"
                    f"{step.label}:\n  {step.command}"
                )
    return list(dict.fromkeys(notes))


def _push_status(objects: Objects, ledger: Ledger) -> PushStatus:
    """Uses the tracking refs, so that it needs no network."""
    remote = tracked_remote(objects.repository)
    sides = verified_sides(objects, remote, "HEAD", None)
    if (branch := current_branch(objects.repository)) and not remote.protects(branch):
        unchecked = "This branch is not protected, so it is left to CI."
        return PushStatus("pass", [unchecked, *needed_by_a_push(objects, ledger)])
    report = ShippingCheck(ledger, None, None).report(sides)
    changes = SuiteChanges(sides.baseline.suites, sides.proposed.suites).changes
    due_paths = {c.suite.path for c in changes if c.arm_changed and is_due(ledger, sides, c)}
    refused, due = list(report.notes) if report.verdict == "fail" else [], []
    for result in report.suites:
        if result.verdict == "fail":
            if result.receipt is None and result.path in due_paths:
                due.append(result.name)
            else:
                why = (
                    result.errors[0] if result.errors else f"Receipt {result.receipt} is a failure."
                )
                refused.append(f"{result.name}: {why}")
    if refused:
        return PushStatus("fail", [*refused, *remote.problems, _NEXT_STEP])
    return (
        PushStatus("evaluate", list(dict.fromkeys(due)))
        if due
        else PushStatus("pass", report.notes + remote.problems)
    )

"""Finds the receipts that an id, a commit or a path stands for."""

import os
from collections.abc import Iterator
from itertools import islice, takewhile

from promptdiff.changes.matching import Change, SuiteChanges
from promptdiff.changes.sides import from_top, side_at
from promptdiff.contracts.result import Result
from promptdiff.errors import Refusal
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from promptdiff.receipts.held_arms import LOOKBACK
from promptdiff.receipts.history import Step, covered_before, receipt_of, receipt_of_step, steps_of
from promptdiff.receipts.ledger import Ledger
from promptdiff.receipts.outputs import with_outputs
from promptdiff.receipts.receipt import Receipt
from promptdiff.report.content.highlights import sampled

_SHORTEST_ID = 4


def results_for(objects: Objects, subject: str | None) -> list[Result]:
    """With no subject, those of the latest evaluation."""
    ledger = Ledger(objects)
    if subject and (commit := objects.repository.resolve(subject)):
        changes = _edits_in(objects, commit)
        if not changes:
            raise Refusal(
                f"{subject} changes no prompt, so it has no receipt. "
                "`git promptdiff log` lists the commits that do."
            )
        results = [each for change in changes for each in _of_edit(ledger, change, commit)]
    else:
        results = list(map(with_outputs, _named(objects, ledger, subject)))
    if not results:
        which = f' for "{subject}"' if subject else " yet"
        raise Refusal(f"There is no receipt{which}. `git promptdiff sync` fetches the remote's.")
    for result in results:
        if result.scenarios and not any(each.proposed.outputs for each in sampled(result)):
            result.notes.append("The outputs are not in this machine's cache.")
    return results


def _named(objects: Objects, ledger: Ledger, subject: str | None) -> list[Receipt]:
    receipts = ledger.every_receipt()
    if subject and os.path.lexists(subject):
        path = from_top(objects.repository, subject)
        receipts = [r for r in receipts if path in (r.path, *(each.path for each in r.prompts))]
    elif subject:
        return [r for r in receipts if len(subject) >= _SHORTEST_ID and r.id.startswith(subject)]
    return [receipt for receipt in receipts if receipt.at == receipts[-1].at]


def _edits_in(objects: Objects, commit: str) -> list[Change]:
    before, after = side_at(objects, objects.first_parent(commit)), side_at(objects, commit)
    return [each for each in SuiteChanges(before.suites, after.suites).changes if each.arm_changed]


def _of_edit(ledger: Ledger, change: Change, commit: str) -> Iterator[Result]:
    """Its own receipt, and one for several commits if it has none or `log` shows that one."""
    if own := receipt_of(ledger, change):
        yield with_outputs(own)
    steps = [] if change.on_earlier_tests else _steps_around(change, commit, later=not own)
    own_position = next((at for at, step in enumerate(steps) if step.commit == commit), -1)
    for position in range(own_position, -1, -1):
        step, older = steps[position], steps[position + 1 :]
        others = [] if own else ledger.decisive_for(step.changes[0].suite.arm_digest)[::-1]
        for receipt in filter(None, (receipt_of_step(ledger, step, older), *others)):
            covered = covered_before(step, receipt, older)
            if covered and commit in (step.commit, *covered):
                result = with_outputs(receipt)
                result.notes.append(
                    f"This receipt is for the commits from {covered[-1][:7]} to "
                    f"{step.commit[:7]} together, and shows the prompt of the last."
                )
                yield result
                return


def _steps_around(change: Change, commit: str, *, later: bool) -> list[Step]:
    """The edits to its suite, newest first. Later ones are from a ref that has the commit."""
    objects = change.suite.source.objects

    def edits(tip: str) -> Iterator[Step]:
        return (step for step in steps_of(objects, change.suite, tip) if step.edited)

    steps = list(islice(edits(commit), LOOKBACK + 1))
    if later and steps and (tip := _tip_after(objects.repository, commit)):
        newer = takewhile(lambda step: step.commit != steps[0].commit, edits(tip))
        return [*list(newer)[-LOOKBACK:], *steps]
    return steps


def _tip_after(repository: Repository, commit: str) -> str:
    """HEAD, or else the newest ref that leads to the commit, as a pull request's branch does."""
    if repository.is_ancestor(commit, "HEAD"):
        return "HEAD"
    newest = ("--count=1", "--sort=-creatordate", "--format=%(refname)", "--contains", commit)
    return repository.text("for-each-ref", *newest).strip()

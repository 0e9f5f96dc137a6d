"""Finds the receipts that an id, a commit or a path stands for."""

import os

from promptdiff.changes.matching import SuiteChanges
from promptdiff.changes.sides import from_top, side_at
from promptdiff.contracts.result import Result
from promptdiff.errors import Refusal
from promptdiff.git.objects import Objects
from promptdiff.receipts.history import receipt_of
from promptdiff.receipts.ledger import Ledger
from promptdiff.receipts.outputs import with_outputs
from promptdiff.receipts.receipt import Receipt
from promptdiff.report.content.highlights import sampled

_SHORTEST_ID = 4


def results_for(objects: Objects, subject: str | None) -> list[Result]:
    """With no subject, those of the latest evaluation."""
    receipts = _find(objects, Ledger(objects), subject)
    if not receipts:
        which = f' for "{subject}"' if subject else " yet"
        raise Refusal(f"There is no receipt{which}. `git promptdiff sync` fetches the remote's.")
    results = [with_outputs(receipt) for receipt in receipts]
    for result in results:
        if result.scenarios and not any(each.proposed.outputs for each in sampled(result)):
            result.notes.append("The outputs are not in this machine's cache.")
    return results


def _find(objects: Objects, ledger: Ledger, subject: str | None) -> list[Receipt]:
    repository = objects.repository
    if subject and (commit := repository.resolve(subject)):
        before, after = side_at(objects, repository.resolve(f"{commit}^")), side_at(objects, commit)
        changes = SuiteChanges(before.suites, after.suites).changes
        return list(
            filter(None, (receipt_of(ledger, each) for each in changes if each.arm_changed))
        )
    receipts = ledger.every_receipt()
    if subject and os.path.lexists(subject):
        path = from_top(repository, subject)
        receipts = [r for r in receipts if path in (r.path, *(each.path for each in r.prompts))]
    elif subject:
        return [r for r in receipts if len(subject) >= _SHORTEST_ID and r.id.startswith(subject)]
    return [receipt for receipt in receipts if receipt.at == receipts[-1].at]

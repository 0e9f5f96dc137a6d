"""`git promptdiff show`."""

import os
from argparse import Namespace

from promptdiff.cli.parsing import Parser
from promptdiff.cli.reporting import Destination, add_report_flags
from promptdiff.engine.result import report_of
from promptdiff.errors import PASSED, Refusal
from promptdiff.git.changes import Survey
from promptdiff.git.history import receipt_of
from promptdiff.git.ledger import Ledger, with_outputs
from promptdiff.git.objects import Objects
from promptdiff.git.receipt import Receipt
from promptdiff.git.repository import Repository
from promptdiff.git.sides import from_top, side_at

_SHORTEST_ID = 4


def add_arguments(parser: Parser) -> None:
    what = "a receipt's id, a commit, or a suite or prompt file (default: the latest receipt)"
    parser.add_argument("subject", nargs="?", metavar="ID|REV|PATH", help=what)
    add_report_flags(parser)


def run(arguments: Namespace) -> int:
    destination, objects = Destination(arguments), Objects(Repository())
    receipts = _find(objects, Ledger(objects), arguments.subject)
    if not receipts:
        subject = f' for "{arguments.subject}"' if arguments.subject else " yet"
        raise Refusal(f"There is no receipt{subject}. `git promptdiff sync` fetches the remote's.")
    results = [with_outputs(receipt) for receipt in receipts]
    for result in results:
        if result.scenarios and not result.scenarios[0].proposed.outputs:
            result.notes.append("The outputs are not in this machine's cache.")
    destination.report(report_of(results), every_output=True)
    return PASSED


def _find(objects: Objects, ledger: Ledger, subject: str | None) -> list[Receipt]:
    repository = objects.repository
    if subject and (commit := repository.resolve(subject)):
        before, after = side_at(objects, repository.resolve(f"{commit}^")), side_at(objects, commit)
        changes = Survey(before.suites, after.suites).changes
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

"""Takes in the receipts that a check may need from the remotes."""

from promptdiff.errors import Unfinished
from promptdiff.git.notes_sync import fetch_notes
from promptdiff.git.repository import Repository
from promptdiff.receipts.ledger import Ledger
from promptdiff.workflow.production import Remote


def fetch_receipts(repository: Repository, ledger: Ledger, remote: Remote) -> list[str]:
    """Returns what went wrong. The check goes on with the receipts that it has."""
    # In a fork, the receipts for what was merged upstream are there.
    upstream = ["upstream"] if repository.setting("remote.upstream.url") else []
    problems = []
    for name in dict.fromkeys([remote.name, *upstream]) if remote.name else ():
        try:
            fetch_notes(repository, ledger.notes, name)
        except Unfinished as error:
            problems.append(str(error))
    return problems

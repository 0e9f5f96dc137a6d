"""What `log` reports."""

from itertools import islice

from promptdiff.changes.matching import selects
from promptdiff.changes.sides import from_top, named_side
from promptdiff.contracts.result import HistoryEntry
from promptdiff.errors import Refusal
from promptdiff.git.objects import Objects
from promptdiff.receipts.history import history_of
from promptdiff.receipts.ledger import Ledger


def log_entries(objects: Objects, written: str | None, most: int | None) -> list[HistoryEntry]:
    """Up to `most` entries for each suite that reads the path, or for every suite."""
    suites = [suite for suite in named_side(objects, "HEAD").suites.all if not suite.fault()]
    if written:
        path = from_top(objects.repository, written)
        if not (suites := [suite for suite in suites if selects(path, suite)]):
            raise Refusal(f"No suite in HEAD reads {written}.")
    ledger = Ledger(objects)
    names = [suite.file.name for suite in suites]
    histories = (
        history_of(objects, ledger, suite, suite.path if names.count(name) > 1 else name)
        for suite, name in zip(suites, names, strict=True)
    )
    return [entry for history in histories for entry in islice(history, most)]

"""What `log` reports."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from promptdiff.changes.matching import SuiteChanges, selects
from promptdiff.changes.sides import from_top, named_side, side_at
from promptdiff.changes.tracked_suites import TrackedSuite
from promptdiff.contracts.folders import SUITE_SUFFIXES
from promptdiff.contracts.result import HistoryEntry
from promptdiff.errors import Refusal
from promptdiff.git.objects import Objects
from promptdiff.git.repository import split_paths
from promptdiff.receipts.history import history_of, receipt_of, with_receipt
from promptdiff.receipts.ledger import Ledger


def log_entries(objects: Objects, written: str | None, most: int | None) -> list[HistoryEntry]:
    """Up to `most` entries for each suite that reads the path, or for every suite."""
    suites = [suite for suite in named_side(objects, "HEAD").suites.all if not suite.fault()]
    ledger = Ledger(objects)
    removals = list(_removals(objects, ledger))
    if written:
        path = from_top(objects.repository, written)
        suites = [suite for suite in suites if selects(path, suite)]
        removals = [(suite, entry) for suite, entry in removals if selects(path, suite)]
        if not (suites or removals):
            raise Refusal(f"No suite in HEAD reads {written}.")
    names = [suite.file.name for suite in suites]
    histories = (
        history_of(objects, ledger, suite, suite.path if names.count(name) > 1 else name)
        for suite, name in zip(suites, names, strict=True)
    )
    entries = [entry for history in histories for entry in islice(history, most)]
    return entries + [entry for _, entry in removals]


def _removals(objects: Objects, ledger: Ledger) -> Iterator[tuple[TrackedSuite, HistoryEntry]]:
    """Each suite that a commit took away, with that commit."""
    if objects.repository.resolve("HEAD") is None:
        return
    patterns = [f"*{suffix}" for suffix in SUITE_SUFFIXES]
    options = (
        "-z",
        "--no-show-signature",
        "--no-renames",
        "--diff-filter=D",
        "--format=%H%n%aI%n%an%n%s",
    )
    for line in split_paths(objects.run("log", "-s", *options, "HEAD", "--", *patterns)):
        commit, date, author, subject = line.split("\n", 3)
        before = side_at(objects, objects.repository.resolve(f"{commit}^")).suites
        with suppress(Refusal):
            found = SuiteChanges(before, side_at(objects, commit).suites)
            for path in found.removed:
                edit = next((each for each in found.changes if each.suite.path == path), None)
                entry = HistoryEntry(
                    commit=commit,
                    date=date,
                    author=author,
                    subject=subject,
                    suite=path,
                    verdict="none",
                    prompt_changed=edit is not None,
                    bench_changes=["suite removed"],
                )
                receipt = receipt_of(ledger, edit) if edit else None
                yield before.at(path), with_receipt(entry, receipt)

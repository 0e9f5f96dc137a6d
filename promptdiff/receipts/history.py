"""The commits that changed a suite's arm, each with its receipt."""

from collections.abc import Iterator

from promptdiff.changes.matching import Change, matched
from promptdiff.changes.sides import side_at
from promptdiff.changes.tracked_suites import TrackedSuite
from promptdiff.contracts.result import HistoryEntry
from promptdiff.git.objects import Objects
from promptdiff.git.repository import split_paths
from promptdiff.receipts.ledger import Ledger
from promptdiff.receipts.receipt import Receipt


def history_of(
    objects: Objects, ledger: Ledger, suite: TrackedSuite, label: str
) -> Iterator[HistoryEntry]:
    """Newest first, following renames of the suite and of its prompts."""
    names, inputs, seen = {suite.path}, {suite.path, *suite.file.extended, *suite.arm_inputs}, set()
    pending = _commits(objects, inputs)
    while pending:
        commit, parents, date, author, subject = pending.pop(0)
        seen.add(commit)
        then = side_at(objects, commit).suites
        path = next((name for name in then.paths if name in names), None)
        if path is None or then.at(path).fault(bench=True):
            continue
        befores = [side_at(objects, parent).suites for parent in parents.split(" ")]
        changes = [matched(before, then, then.at(path)) for before in befores]
        if (earlier := changes[0].earlier) and not {earlier.path, *earlier.arm_inputs} <= inputs:
            names.add(earlier.path)
            inputs |= {earlier.path, *earlier.arm_inputs}
            pending = [entry for entry in _commits(objects, inputs) if entry[0] not in seen]
        if all(change.arm_changed for change in changes):
            entry = HistoryEntry(
                commit=commit,
                date=date,
                author=author,
                subject=subject,
                suite=label,
                verdict="none",
            )
            yield _with_receipt(entry, receipt_of(ledger, changes[0]))


def receipt_of(ledger: Ledger, change: Change) -> Receipt | None:
    """A receipt against the same baseline, even if the tests have been edited since."""
    receipts = ledger.decisive_for(change.suite.arm_digest)
    others = [each for each in receipts if each.baseline_digest == change.baseline_digest]
    return ledger.standing(change.comparison).decisive or next(reversed(others), None)


def _commits(objects: Objects, paths: set[str]) -> list[list[str]]:
    fields = "--format=%H%n%P%n%aI%n%an%n%s"
    options = ("-z", "--topo-order", "--no-show-signature", "--no-follow", fields)
    listing = objects.run(
        "--literal-pathspecs", "log", *options, "HEAD", "--", *(p or "." for p in paths)
    )
    # %P holds the real parents, not those of the simplified history, unless --parents is given.
    return [entry.split("\n", 4) for entry in split_paths(listing)]


def _with_receipt(entry: HistoryEntry, receipt: Receipt | None) -> HistoryEntry:
    if receipt:
        entry.verdict, entry.receipt = receipt.verdict, receipt.id
        entry.bypass, entry.waiver = receipt.bypass, receipt.waiver
        after = {name: metric.after for name, metric in receipt.metrics.items()}
        entry.pass_rate, entry.cost_per_run = after.get("task_success"), after.get("cost_per_run")
    return entry

"""The commits that changed a suite, each with its receipt."""

from collections.abc import Iterator
from typing import NamedTuple

from promptdiff.changes.matching import Change, matched
from promptdiff.changes.sides import side_at
from promptdiff.changes.tracked_suites import TrackedSuite
from promptdiff.contracts.result import HistoryEntry
from promptdiff.git.objects import Objects
from promptdiff.git.repository import split_paths
from promptdiff.receipts.ledger import Ledger
from promptdiff.receipts.receipt import Receipt
from promptdiff.suite.bench.policy import METRICS


class Step(NamedTuple):
    """A commit that touches a suite."""

    commit: str
    parents: list[str]
    date: str
    author: str
    subject: str
    changes: list[Change]  # against each parent


def steps_of(objects: Objects, suite: TrackedSuite, tip: str = "HEAD") -> Iterator[Step]:
    """Newest first, following renames of the suite and of its prompts."""
    names, inputs, seen = {suite.path}, _inputs(suite), set()
    pending = _commits(objects, tip, inputs)
    while pending:
        commit, parents, date, author, subject = pending.pop(0)
        seen.add(commit)
        then = side_at(objects, commit).suites
        path = next((name for name in then.paths if name in names), None)
        if path is None or then.at(path).fault(bench=True):
            continue
        befores = [side_at(objects, parent).suites for parent in parents.split(" ")]
        changes = [matched(before, then, then.at(path)) for before in befores]
        if (earlier := changes[0].earlier) and not _inputs(earlier) <= inputs:
            names.add(earlier.path)
            inputs |= _inputs(earlier)
            pending = [entry for entry in _commits(objects, tip, inputs) if entry[0] not in seen]
        yield Step(commit, parents.split(), date, author, subject, changes)


def history_of(
    objects: Objects, ledger: Ledger, suite: TrackedSuite, label: str
) -> Iterator[HistoryEntry]:
    """The commits that changed the prompt, or weakened its tests."""
    for commit, _, date, author, subject, changes in steps_of(objects, suite):
        edited = all(change.arm_changed for change in changes)
        weakened = all(change.bench_changes for change in changes)
        if edited or weakened:
            entry = HistoryEntry(
                commit=commit,
                date=date,
                author=author,
                subject=subject,
                suite=label,
                verdict="none",
                prompt_changed=edited,
                bench_changes=changes[0].bench_changes if weakened else [],
            )
            yield with_receipt(entry, _gravest_receipt(ledger, changes[0]) if edited else None)


def _gravest_receipt(ledger: Ledger, change: Change) -> Receipt | None:
    """A pass on weakened tests must not hide how the edit did on the earlier ones."""
    earlier = change.with_earlier_tests
    receipt = earlier and ledger.standing(earlier.comparison).decisive
    if receipt and (receipt.verdict == "fail" or receipt.bypass):
        return receipt
    return receipt_of(ledger, change)


def _inputs(suite: TrackedSuite) -> set[str]:
    tests = () if suite.fault(bench=True) else (*suite.file.extended, *suite.bench.paths)
    return {suite.path, *suite.arm_inputs, *tests}


def receipt_of(ledger: Ledger, change: Change) -> Receipt | None:
    """A receipt against the same baseline, even if the tests have been edited since."""
    receipts = ledger.decisive_for(change.suite.arm_digest)
    others = [each for each in receipts if each.baseline_digest == change.baseline_digest]
    return ledger.standing(change.comparison).decisive or next(reversed(others), None)


def _commits(objects: Objects, tip: str, paths: set[str]) -> list[list[str]]:
    fields = "--format=%H%n%P%n%aI%n%an%n%s"
    options = ("-z", "--topo-order", "--no-show-signature", "--no-follow", fields)
    listing = objects.run(
        "--literal-pathspecs", "log", *options, tip, "--", *(p or "." for p in paths)
    )
    # %P holds the real parents, not those of the simplified history, unless --parents is given.
    return [entry.split("\n", 4) for entry in split_paths(listing)]


def with_receipt(entry: HistoryEntry, receipt: Receipt | None) -> HistoryEntry:
    if receipt:
        entry.verdict, entry.receipt = receipt.verdict, receipt.id
        entry.bypass, entry.waiver = receipt.bypass, receipt.waiver
        after = {name: metric.after for name, metric in receipt.metrics.items()}
        entry.pass_rate, entry.cost_per_run = after.get("task_success"), after.get("cost_per_run")
        named = ((name, value) for name, value in after.items() if name not in METRICS)
        entry.metrics = {name: value for name, value in named if value is not None}
    return entry

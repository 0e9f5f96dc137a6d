"""What earlier receipts tell an evaluation: what to expect, and where edits have failed before."""

from collections.abc import Iterator
from typing import NamedTuple

from promptdiff.changes.matching import Change
from promptdiff.gating.evidence import FADE, History
from promptdiff.receipts.endpoints import is_from_here
from promptdiff.receipts.ledger import Ledger
from promptdiff.receipts.receipt import Receipt, ScenarioRecord
from promptdiff.suite.bench.names import bypassable, resolved

MOST_ARMS_BACK = 10


class Recalled(NamedTuple):
    histories: dict[str, History]  # by the name of the scenario or dataset
    failed_before: tuple[str, ...]
    first: Receipt | None  # of this very comparison. Its terms hold for whoever asks again


def recall(ledger: Ledger, change: Change) -> Recalled:
    """Receipts that came after this comparison's first are left out, so that its rounds repeat."""
    comparison = change.comparison
    first = _first_receipt(ledger, change)
    if comparison.baseline is None:
        return Recalled({}, (), first)
    regressed = [name for each in other_failures(ledger, change) for name in _regressions(each)]
    histories: dict[str, History] = {}
    arm: str | None = comparison.baseline
    for edits_back in range(MOST_ARMS_BACK):
        receipts = _before(first, ledger.every_one_for(arm), change) if arm else []
        for receipt in receipts:
            histories |= _histories(receipt, change, edits_back)
        # A receipt carries the history before it, unless it has no samples, as a waiver has not.
        if not receipts or any(receipt.scenarios for receipt in receipts):
            break
        arm = receipts[-1].baseline_digest
    return Recalled(histories, resolved(dict.fromkeys(regressed), bypassable(change.bench)), first)


def other_failures(ledger: Ledger, change: Change) -> list[Receipt]:
    """Of the edits of the same baseline that were tried before this one."""
    failures = ledger.failures_against(change.baseline_digest or "")
    return _before(_first_receipt(ledger, change), failures, change) if failures else []


def _first_receipt(ledger: Ledger, change: Change) -> Receipt | None:
    own = (each for each in ledger.every_one_for(change.suite.arm_digest) if each.scenarios)
    return next((each for each in own if each.comparison == change.comparison), None)


def _before(first: Receipt | None, receipts: list[Receipt], change: Change) -> list[Receipt]:
    here = (each for each in receipts if is_from_here(each, change))
    return [each for each in here if first is None or each.at < first.at]


def _regressions(receipt: Receipt) -> Iterator[str]:
    if receipt.earlier:  # it passed against the baseline
        return
    named = [each.name for each in receipt.scenarios if each.verdict == "fail"]
    yield from named
    yield from (name for name in receipt.to_excuse if name in receipt.metrics and not named)


def _histories(receipt: Receipt, change: Change, edits_back: int) -> dict[str, History]:
    by_content = {each.content: each for each in receipt.scenarios if each.content}
    same_bench = receipt.bench_digest == change.tests.bench_digest
    # A record with no hash is of the same scenario only if the whole bench is the same.
    by_name = {each.name: each for each in receipt.scenarios if same_bench and not by_content}
    named = (each for each in change.bench.scenarios if each.dataset is None)
    records = {each.name: by_content.get(each.content) or by_name.get(each.name) for each in named}
    histories = {name: _history(record, edits_back) for name, record in records.items() if record}
    if same_bench and not edits_back:
        for each in receipt.scenarios:
            if each.dataset and not each.dataset.group_of and each.proposed.total_runs:
                rows = each.dataset.rows_drawn
                histories[each.name] = History(
                    rows * each.proposed.passes / each.proposed.total_runs, rows
                )
    return histories


def _history(record: ScenarioRecord, edits_back: int) -> History:
    own = record.proposed.passes, record.proposed.total_runs
    passes, runs = (count * FADE**edits_back for count in record.history or own)
    return History(passes, runs) if edits_back else History(passes, runs, *own)

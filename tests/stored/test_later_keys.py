"""Keys that were added to version 1 of the receipt, and receipts that were written without them."""

import msgspec
import pytest

from promptdiff.receipts.receipt import parse_receipt
from tests.stored.test_version_1 import STORED, old_cache, old_project  # noqa: F401
from tests.support.commands import promptdiff


def test_a_receipt_for_slow_decay_opens_whole():
    line = (STORED / "slow-decay-receipt.jsonl").read_bytes()
    receipt = parse_receipt(line)
    assert msgspec.json.decode(msgspec.json.encode(receipt)) == msgspec.json.decode(line)
    (earlier,) = receipt.as_result().earlier
    (rows,) = earlier.result.scenarios
    assert (len(earlier.since), rows.baseline.passes, rows.proposed.passes) == (3, 25, 21)


@pytest.mark.slow
@pytest.mark.usefixtures("old_cache")
def test_a_recheck_reads_receipts_that_have_no_hashes(old_project, model):  # noqa: F811
    model.script = lambda request: "nonsense"
    report = promptdiff(old_project, "recheck", "--json", "--", "orders.promptdiff.yaml", code=None)
    (suite,) = report.json["suites"]
    assert suite["rechecked"] and all(each["baseline"]["recorded"] for each in suite["scenarios"])

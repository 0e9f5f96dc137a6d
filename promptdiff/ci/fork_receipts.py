"""A fork's receipts. Its owner can write any, so they are read apart and never join ours."""

from functools import cached_property

from promptdiff.changes.matching import Change
from promptdiff.ci.pipeline import Fork
from promptdiff.contracts.result import ArmResult, Result, ScenarioResult
from promptdiff.errors import Unfinished
from promptdiff.git.notes_sync import remote_notes
from promptdiff.git.objects import Objects
from promptdiff.receipts.ledger import Ledger
from promptdiff.receipts.prompt_files import prompt_changes
from promptdiff.receipts.receipt import Count, Receipt
from promptdiff.suite.bench.names import labels
from promptdiff.workflow.jobs import unevaluated


class ForkReceipts:
    def __init__(self, objects: Objects, fork: Fork) -> None:
        self._objects, self._fork = objects, fork
        self.remarks: list[str] = []

    def result(self, change: Change) -> Result | None:
        """For a comparison that has no receipt of ours, so that a fork never outweighs one."""
        receipt = self._ledger.standing(change.comparison).decisive
        if receipt is None:
            return None
        if receipt.bypass or receipt.waiver:
            self.remarks.append(
                f"The fork's receipt for {change.suite.path} has a bypass or a waiver. "
                "Only someone who may push to this repository can take one."
            )
            return None
        result = unevaluated(change)
        result.verdict, result.prompts = receipt.verdict, prompt_changes(change)
        result.scenarios = _counts(receipt, change)
        claim = (
            f"This is the fork's word: receipt {receipt.id} in {self._fork.name}. "
            "Nothing was run here, and it does not count once this is merged."
        )
        # A pass on the earlier tests is folded into another result, and would lose its warning.
        (self.remarks if change.on_earlier_tests else result.warnings).append(claim)
        return result

    @cached_property
    def _ledger(self) -> Ledger:
        ledger, url = Ledger(self._objects), self._fork.url
        ledger.notes.tip = None
        try:
            ledger.notes.tip = remote_notes(self._objects.repository, url) if url else None
        except Unfinished as error:
            self.remarks.append(f"{self._fork.name}: {error}")
        return ledger


def _counts(receipt: Receipt, change: Change) -> list[ScenarioResult]:
    """Only numbers are taken, so that a receipt cannot put words into our report."""

    def arm(count: Count) -> ArmResult:
        return ArmResult(passes=count.passes, total_runs=count.total_runs)

    known = set(labels(change.bench).values())
    return [
        ScenarioResult(
            name=each.name,
            kind=each.kind,
            baseline=arm(each.baseline) if each.baseline else None,
            proposed=arm(each.proposed),
            verdict=each.verdict,
            status="regressed" if each.verdict == "fail" and each.baseline else None,
            graded=each.graded,
        )
        for each in receipt.scenarios
        if each.name in known
    ]

"""Going back to an arm that production held lately needs no call, no key and no receipt."""

from collections.abc import Callable

from msgspec.structs import replace

from promptdiff.changes.matching import Change, matched
from promptdiff.changes.sides import Sides, side_at
from promptdiff.contracts.result import Result
from promptdiff.receipts.held_arms import ArmHistory
from promptdiff.receipts.ledger import Ledger
from promptdiff.receipts.prompt_files import prompt_changes
from promptdiff.workflow.jobs import unevaluated
from promptdiff.workflow.production import tracked_remote


def as_rollback(
    ledger: Ledger,
    change: Change,
    production: str | None,
    fetch_receipts: Callable[[], object] | None = None,
) -> Result | None:
    """`change` is against the object `production`. Receipts are fetched only if they may help."""
    objects, digest = change.suite.source.objects, change.suite.arm_digest
    if not (
        production and objects.is_commit(production) and change.baseline and change.arm_changed
    ):
        return None
    suite = change.earlier if change.earlier and not change.earlier.fault() else change.suite
    history = ArmHistory(objects, ledger, suite, production)
    restored = history.restored_by(digest)
    if restored is None and fetch_receipts and history.has_met(digest):
        fetch_receipts()
        restored = ArmHistory(objects, ledger, suite, production).restored_by(digest)
    if restored is None:
        return None
    return replace(unevaluated(change), rollback=restored.commit, prompts=prompt_changes(change))


def is_against_production(sides: Sides, change: Change) -> bool:
    """A receipt records this, so that a later rollback can tell which arms production held."""
    objects = change.suite.source.objects
    tip = tracked_remote(objects.repository).production_tip
    if tip is None:
        return False
    shipped = matched(side_at(objects, tip).suites, sides.proposed.suites, change.suite)
    return shipped.baseline_digest == change.baseline_digest and not shipped.bench_changes

"""Going back to an arm that production held lately needs no call, no key and no receipt."""

from collections.abc import Callable
from itertools import islice

from msgspec.structs import replace

from promptdiff.changes.matching import Change, matched
from promptdiff.changes.sides import Sides, side_at
from promptdiff.changes.tracked_suites import Suites
from promptdiff.contracts.result import Result
from promptdiff.git.objects import Objects
from promptdiff.git.repository import split_paths
from promptdiff.receipts.held_arms import MOST_ARMS_BACK, ROLLBACK_ARMS, ArmHistory, HeldArm
from promptdiff.receipts.ledger import Ledger
from promptdiff.receipts.prompt_files import prompt_changes
from promptdiff.workflow.jobs import unevaluated
from promptdiff.workflow.production import BRANCHES, Update, tracked_remote


def as_rollback(
    ledger: Ledger,
    change: Change,
    production: str | None,
    fetch_receipts: Callable[[], object] | None = None,
) -> Result | None:
    """`change` is against the object `production`. Receipts are fetched only if they may help."""
    history, digest = _history(ledger, change, production), change.suite.arm_digest
    if history is None:
        return None
    restored = history.restored_by(digest)
    if restored is None and fetch_receipts and history.has_met(digest):
        fetch_receipts()
        return as_rollback(ledger, change, production)
    if restored is None or _has_other_edits(change, restored):
        return None
    return replace(unevaluated(change), rollback=restored.commit, prompts=prompt_changes(change))


def why_no_rollback(ledger: Ledger, change: Change, production: str | None) -> list[str]:
    """For an edit that cannot ship, if it goes back to a prompt in production's history."""
    history, digest = _history(ledger, change, production), change.suite.arm_digest
    if history is None or change.baseline_digest == digest or history.restored_by(digest):
        return []
    same = [held for held in islice(history.held(), MOST_ARMS_BACK) if held.digest == digest]
    if not history.has_met(digest):
        return []
    if change.suite.source.objects.repository.is_shallow:
        return ["This clone is too shallow to tell a rollback. Run `git fetch --unshallow`."]
    if shipped := next((held for held in same if held.shipped), None):
        why = f"the prompt of {shipped.commit[:7]} is not among production's last {ROLLBACK_ARMS}"
    elif same:
        why = f"the prompt of {same[0].commit[:7]} never shipped on a passing receipt"
    else:
        why = "this prompt was only inside a push or a merged branch"
    return [f"It is no rollback: {why}."]


def _history(ledger: Ledger, change: Change, production: str | None) -> ArmHistory | None:
    objects = change.suite.source.objects
    if production and objects.is_commit(production) and change.baseline and change.arm_changed:
        suite = change.earlier if change.earlier and not change.earlier.fault() else change.suite
        return ArmHistory(objects, ledger, suite, production)
    return None


def _has_other_edits(change: Change, restored: HeldArm) -> bool:
    """The turns beside a selected prompt are in no digest, and must go back with it."""
    objects, now = change.suite.source.objects, Suites(change.suite.source)
    thens = (side_at(objects, commit).suites for commit in (restored.last_commit, restored.commit))
    return bool(change.unsent_edits) and all(
        matched(then, now, change.suite).unsent_edits for then in thens
    )


def note_arms_inside(objects: Objects, ledger: Ledger, update: Update) -> None:
    """For a push to production. Only its hook can know which commits went together."""
    if not (update.old and update.new):
        return
    repository = objects.repository
    # What a fork or a mirror catches up on came in many pushes.
    elsewhere = f"--glob=refs/remotes/*/{update.ref.removeprefix(BRANCHES)}"
    pushed = repository.run("rev-list", update.new, "--not", update.old, elsewhere)
    commits = set(pushed.decode().split())
    if len(commits) < 2:
        return
    changed = ("diff-tree", "--stdin", "-r", "-t", "-z", "--name-only", "--no-commit-id")
    touched = {"", *split_paths(repository.run(*changed, stdin=pushed))}
    arms = []
    for suite in side_at(objects, update.new).suites.all:
        if not suite.fault() and touched & {suite.path, *suite.file.extended, *suite.arm_inputs}:
            arms += ArmHistory(objects, ledger, suite, update.new).inside(commits)
    ledger.note_inside_a_push(arms)


def is_against_production(sides: Sides, change: Change) -> bool:
    """A receipt records this, so that a later rollback can tell which arms production held."""
    objects = change.suite.source.objects
    tip = tracked_remote(objects.repository).production_tip
    if tip is None:
        return False
    shipped = matched(side_at(objects, tip).suites, sides.proposed.suites, change.suite)
    return shipped.baseline_digest == change.baseline_digest and not shipped.bench_changes

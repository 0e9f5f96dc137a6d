"""What the commit hook decides."""

import os
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from promptdiff.changes.marked_files import unclaimed, uses_attribute
from promptdiff.changes.matching import Change, SuiteChanges, matched
from promptdiff.changes.sides import Side, Sides, named_side, side_at
from promptdiff.changes.tracked_suites import Suites
from promptdiff.contracts.result import Report, Result
from promptdiff.errors import PromptdiffError
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from promptdiff.git.snapshots import staged_source
from promptdiff.git.watch_list import write_watch_list
from promptdiff.receipts.endpoints import is_from_here
from promptdiff.receipts.ledger import Ledger
from promptdiff.receipts.receipt import Receipt
from promptdiff.workflow.fetching import fetch_receipts
from promptdiff.workflow.jobs import unevaluated
from promptdiff.workflow.production import Remote, tracked_remote
from promptdiff.workflow.reports import report_on
from promptdiff.workflow.rollbacks import as_rollback, why_no_rollback
from promptdiff.workflow.settings import check_mode, check_proposed_settings, own_settings
from promptdiff.workflow.verdicts import Evaluator, RunOptions, Verdicts


def own_commit_mode(repository: Repository) -> str:
    mode = own_settings(repository).on_commit
    check_mode(mode, "git config promptdiff.onCommit")
    return mode


def commit_mode(repository: Repository) -> str:
    """Reading the team's takes several git commands, so it is asked for only when it matters."""
    return own_commit_mode(repository) or tracked_remote(repository).settings.on_commit or "block"


class CommitCheck:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._repository = objects.repository
        self._ledger = Ledger(objects)
        source = staged_source(objects, keep_objects=True)
        self._staged = Suites(source)
        # The index of `commit -a` or `commit PATH` is gone when the hook ends. Its tree is not.
        lasts = not self._repository.index.endswith(".lock")
        self._sides = Sides(
            named_side(objects, "HEAD"),
            Side("staged", None if lasts else source.tree, self._staged),
            ("--staged",) if lasts else ("HEAD", source.tree[:12]),
            by_hash=not lasts,
        )
        self._suite_changes = SuiteChanges(self._sides.baseline.suites, self._staged)
        check_proposed_settings(self._sides.baseline.suites.source, source)
        refresh_watch_list(objects, self._staged)

    @property
    def has_its_receipts(self) -> bool:
        changes = self._suite_changes.changes
        return all(self._ledger.standing(change.comparison).ships for change in changes)

    def report(self, evaluate: Evaluator) -> Report:
        suite_changes = self._suite_changes
        excused = {change: self._excuse(change) for change in suite_changes.changes}
        due = [change for change, excuse in excused.items() if excuse is None]
        options = RunOptions(trust=True, receipts_suffice=True)
        verdicts = Verdicts(self._sides, self._ledger, options, suites=suite_changes.touched)
        judged = verdicts.of(due, evaluate)
        for change, result in judged.items():
            if result.verdict in ("fail", "incomplete") and self._production_commits:
                result.notes += self._why_no_rollback(change)
        results = {change: excuse or judged[change] for change, excuse in excused.items()}
        return report_on(self._sides, suite_changes, results, unclaimed(self._staged))

    def _excuse(self, change: Change) -> Result | None:
        if not change.arm_changed or self._ledger.standing(change.comparison).ships:
            return None
        for side in (*self._merge_parents, *self._production):
            other = matched(side.suites, self._staged, change.suite)
            if not other.arm_changed:
                return unevaluated(change, f"The prompt is the same as {side.label}'s.")
            if side in self._production and (receipt := self._shipping_receipt(other)):
                result = receipt.as_result()
                result.notes.append("This receipt is against production, so it may ship.")
                return result
        return self._as_rollback(change)

    def _as_rollback(self, change: Change) -> Result | None:
        """With no remote, HEAD is all the production that there is."""
        head = self._sides.baseline
        fetch = partial(fetch_receipts, self._repository, self._ledger, self._remote)
        at_head = not self._remote.name or head.revision in self._production_commits
        for side in (*self._production, *[head] * at_head):
            other = matched(side.suites, self._staged, change.suite)
            if result := as_rollback(self._ledger, other, side.revision, fetch):
                return result
        return None

    def _why_no_rollback(self, change: Change) -> list[str]:
        tip = side_at(self._objects, self._production_commits[0])
        other = matched(tip.suites, self._staged, change.suite)
        return why_no_rollback(self._ledger, other, tip.revision)

    def _shipping_receipt(self, change: Change) -> Receipt | None:
        standings = [
            self._ledger.standing(each.comparison)
            for each in (change, change.with_earlier_tests)
            if each
        ]
        receipt = standings[0].decisive
        ships = receipt and is_from_here(receipt, change) and all(each.ships for each in standings)
        return receipt if ships else None

    @cached_property
    def _merge_parents(self) -> list[Side]:
        # A clean merge has no MERGE_HEAD yet when its hook runs.
        commits = [name[8:] for name in os.environ if name.startswith("GITHEAD_")]
        with suppress(FileNotFoundError):
            commits += Path(self._repository.git_dir, "MERGE_HEAD").read_text().split()
        known = filter(None, map(self._repository.resolve, dict.fromkeys(commits)))
        return [side_at(self._objects, commit, "the merged branch") for commit in known]

    @cached_property
    def _production(self) -> list[Side]:
        head = self._sides.baseline.revision
        commits = (commit for commit in self._production_commits if commit != head)
        return [side_at(self._objects, commit, "production") for commit in commits]

    @cached_property
    def _production_commits(self) -> list[str]:
        """Its tip, and where HEAD leaves it."""
        with suppress(PromptdiffError):
            if tip := self._remote.production_tip:
                parting = self._repository.answer("merge-base", "HEAD", tip)
                return list(dict.fromkeys([tip, parting or tip]))
        return []

    @property
    def _remote(self) -> Remote:
        return tracked_remote(self._repository)


def refresh_watch_list(objects: Objects, suites: Suites) -> None:
    """Keeps the old list while a suite is broken, so that every commit goes on reporting it."""
    if any(suite.fault(bench=True) for suite in suites.all) or unclaimed(suites):
        return
    paths = {path for suite in suites.all for path in suite.consulted}
    source = suites.source
    with suppress(OSError):
        write_watch_list(
            objects.repository.git_dir, source.tree, paths, attribute=uses_attribute(source)
        )

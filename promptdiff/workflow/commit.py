"""What the commit hook decides."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from promptdiff.changes.marked_files import unclaimed, uses_attribute
from promptdiff.changes.matching import Change, SuiteChanges, matched
from promptdiff.changes.sides import Side, Sides, named_side, side_at
from promptdiff.changes.tracked_suites import Suites
from promptdiff.contracts.result import Report, Result
from promptdiff.errors import PromptdiffError, Refusal
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from promptdiff.git.snapshots import staged_source
from promptdiff.git.watch_list import write_watch_list
from promptdiff.receipts.endpoints import is_from_here
from promptdiff.receipts.ledger import Ledger
from promptdiff.receipts.receipt import Receipt
from promptdiff.workflow.jobs import unevaluated
from promptdiff.workflow.production import Remote, usual_remote
from promptdiff.workflow.reports import report_on
from promptdiff.workflow.verdicts import Evaluator, RunOptions, Verdicts

_MODES = ("block", "warn", "off")


def commit_mode(repository: Repository) -> str:
    mode = repository.setting("promptdiff.oncommit") or "block"
    if mode not in _MODES:
        raise Refusal(f'git config promptdiff.onCommit is "{mode}". Use {", ".join(_MODES)}.')
    return mode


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
        )

    def report(self, evaluate: Evaluator) -> Report:
        suite_changes = SuiteChanges(self._sides.baseline.suites, self._staged)
        refresh_watch_list(self._objects, self._staged)
        excused = {change: self._excuse(change) for change in suite_changes.changes}
        due = [change for change, excuse in excused.items() if excuse is None]
        options = RunOptions(trust=True, receipts_suffice=True)
        verdicts = Verdicts(self._sides, self._ledger, options, suites=suite_changes.touched)
        judged = verdicts.of(due, evaluate)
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
        return None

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
        commits = dict.fromkeys(self._production_commits())
        return [side_at(self._objects, c, "production") for c in commits if c and c != head]

    def _production_commits(self) -> Iterator[str | None]:
        with suppress(PromptdiffError):
            remote = Remote(self._repository, usual_remote(self._repository), asking="never")
            if tip := remote.production_tip:
                yield tip
                yield self._repository.answer("merge-base", "HEAD", tip)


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

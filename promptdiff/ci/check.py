"""What each mode of `git promptdiff ci` decides, and the receipts that it publishes."""

from dataclasses import replace

from promptdiff.changes.matching import Change
from promptdiff.changes.sides import Sides
from promptdiff.ci.checkout import Checkout
from promptdiff.ci.fork_receipts import ForkReceipts
from promptdiff.ci.pipeline import Pipeline
from promptdiff.ci.way_out import WayOut
from promptdiff.contracts.result import Report, Result
from promptdiff.errors import Refusal, Unfinished
from promptdiff.git.notes import Notes
from promptdiff.git.notes_sync import fetch_notes, publish_notes
from promptdiff.git.objects import Objects
from promptdiff.git.repository import EMPTY_TREE
from promptdiff.receipts.ledger import Ledger
from promptdiff.receipts.outputs import add_outputs
from promptdiff.report.content.highlights import sampled
from promptdiff.workflow.diff import compare_sides
from promptdiff.workflow.production import Remote, usual_remote
from promptdiff.workflow.push import (
    ShippingCheck,
    is_released,
    publishes_receipts,
    verified_sides,
    verify,
)
from promptdiff.workflow.recheck import recheck
from promptdiff.workflow.releases import unproven_in_production, unproven_sides
from promptdiff.workflow.verdicts import Evaluator, RunOptions, Verdicts

MODES = ("auto", "verify", "evaluate", "recheck")


class CiCheck:
    def __init__(
        self, objects: Objects, pipeline: Pipeline, options: RunOptions, evaluator: Evaluator
    ) -> None:
        """`options.trust` lets a stranger's suites run. The repository's own always may."""
        repository = objects.repository
        self._objects, self._pipeline, self._evaluator = objects, pipeline, evaluator
        self._remote = Remote(repository, usual_remote(repository))
        self._checkout = Checkout(repository, self._remote, pipeline)
        self._foreign = None if options.trust else self._checkout.why_foreign()
        self._options = replace(options, trust=True)

    def report(self, mode: str, base: str | None, paths: list[str]) -> Report:
        if self._foreign and mode in ("evaluate", "recheck"):
            raise Refusal(
                f"Mode {mode} would run this commit's suites, and {self._foreign}. "
                "They could read this job's secrets. Use mode auto, or read them and add --trust."
            )
        objects, commit = self._objects, self._checkout.commit
        if mode == "recheck":
            side = self._checkout.production(objects, base)
            return recheck(side, paths, self._options, self._evaluator)
        base, before = self._checkout.base(base), self._fetch_receipts()
        way_out = WayOut(base, commit)
        revision = commit[:12] if base else self._checkout.name  # printed commands have these
        base = base[:12] if base and base != EMPTY_TREE else base
        released = not base and is_released(objects.repository, self._remote, revision)
        try:
            report = self._decided(mode, revision, base, paths, released=released)
        except Refusal as refusal:
            raise way_out.refusal(refusal) from None
        report.notes += self._publish(before)
        if not (base or released) and commit == self._remote.production_tip:
            report.notes.append("This is production. To check a push to it, add --base REV.")
        for result in report.suites:
            _add_outputs(result)
            result.next_steps = way_out.steps(result.next_steps)
        return report

    def _decided(
        self, mode: str, revision: str, base: str | None, paths: list[str], *, released: bool
    ) -> Report:
        objects, remote, fork = self._objects, self._remote, self._pipeline.fork
        theirs = ForkReceipts(objects, fork) if fork else None

        def read_theirs(
            sides: Sides, ledger: Ledger, changes: list[Change], suites: int
        ) -> dict[Change, Result]:
            return {c: result for c in changes if theirs and (result := theirs.result(c))}

        fallback = read_theirs if mode == "verify" or self._foreign else self._evaluate
        sides, options = verified_sides(objects, remote, revision, base), self._options
        if mode == "evaluate":
            report = compare_sides(sides, paths, options, self._evaluator)
        else:
            report = verify(objects, revision, base, fallback)
        is_shipped = released or self._checkout.is_production
        if is_shipped and not (paths or options.only or options.dry_run):
            ledger, shipped = Ledger(objects), sides.proposed
            check = ShippingCheck(ledger, remote, None, fallback)
            if released and mode == "evaluate":  # `verify` has checked these itself
                parting = sides.baseline.revision
                check.extend(report, unproven_sides(objects, ledger, remote, parting, shipped))
            red = [[each.path] for each in report.suites if each.verdict in ("fail", "incomplete")]
            older = unproven_in_production(objects, ledger, remote, shipped)
            check.extend(report, (each for each in older if each.only_suites not in red))
        report.notes += theirs.remarks if theirs else []
        if mode == "auto" and self._foreign and report.verdict != "pass":
            report.notes.append(f"Nothing is evaluated here, since {self._foreign}.")
        return report

    def _evaluate(
        self, sides: Sides, ledger: Ledger, changes: list[Change], suites: int
    ) -> dict[Change, Result]:
        return Verdicts(sides, ledger, self._options, suites=suites).of(changes, self._evaluator)

    def _fetch_receipts(self) -> str | None:
        """Unlike `verify`, it stops without them: it would pay again, and miss a failure."""
        notes = Notes(self._objects)
        if self._remote.name:
            fetch_notes(self._objects.repository, notes, self._remote.name)
        return notes.tip

    def _publish(self, before: str | None) -> list[str]:
        """Failures too, so that running the job again does not clear one."""
        repository, notes = self._objects.repository, Notes(self._objects)
        if notes.tip != before and self._remote.name and publishes_receipts(repository, []):
            try:
                publish_notes(repository, notes, self._remote.name)
            except Unfinished as error:
                return [f"{error} Until this job may push, every run evaluates again."]
        return []


def _add_outputs(result: Result) -> None:
    if result.receipt and result.scenarios and not _has_outputs(result):
        add_outputs(result)
        if not _has_outputs(result):
            result.notes.append("A receipt holds no outputs. They are in its author's cache.")


def _has_outputs(result: Result) -> bool:
    return any(scenario.proposed.outputs for scenario in sampled(result))

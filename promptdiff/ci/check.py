"""What each mode of `git promptdiff ci` decides, and the receipts that it publishes."""

from dataclasses import replace

from promptdiff.changes.matching import Change
from promptdiff.changes.sides import Sides, named_side
from promptdiff.ci.checkout import Checkout
from promptdiff.ci.fork_receipts import ForkReceipts
from promptdiff.ci.pipeline import Pipeline
from promptdiff.contracts.result import NextStep, Report, Result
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
from promptdiff.workflow.push import publishes_receipts, verified_sides, verify
from promptdiff.workflow.recheck import recheck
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
        objects, revision = self._objects, self._pipeline.revision
        if mode == "recheck":
            return recheck(named_side(objects, revision), paths, self._options, self._evaluator)
        base = self._checkout.base(base)
        # With no base, the branch or tag that is checked out decides the rule, so its name stays.
        revision = self._checkout.commit if base else revision
        before = self._fetch_receipts()
        first, last = _steps_around(base, revision)
        if base:  # short, as the printed commands will have them
            base, revision = base if base == EMPTY_TREE else base[:12], revision[:12]
        try:
            if mode == "evaluate":
                sides = verified_sides(objects, self._remote, revision, base)
                report = compare_sides(sides, paths, self._options, self._evaluator)
            else:
                report = self._verified(revision, base, evaluates=mode == "auto")
        except Refusal as refusal:
            if "--waive" not in str(refusal):
                raise
            around = (f"{step.label}:\n  {step.command}" for step in (first, last))
            raise Refusal("\n".join([str(refusal), *around])) from None
        report.notes += self._publish(before)
        if not base and self._checkout.commit == self._remote.production_tip:
            report.notes.append("This is production. To check a push to it, add --base REV.")
        for result in report.suites:
            _add_outputs(result)
            # `show` needs this job's cache. The HTML report has the same outputs.
            steps = [
                s for s in result.next_steps if not s.command.startswith("git promptdiff show")
            ]
            result.next_steps = [first, *steps, last] if steps else []
        return report

    def _verified(self, revision: str, base: str | None, *, evaluates: bool) -> Report:
        objects, fork = self._objects, self._pipeline.fork
        if evaluates and not self._foreign:
            return verify(objects, revision, base, self._evaluate)
        theirs = ForkReceipts(objects, fork) if fork else None

        def read_theirs(
            sides: Sides, ledger: Ledger, changes: list[Change], suites: int
        ) -> dict[Change, Result]:
            return {c: result for c in changes if theirs and (result := theirs.result(c))}

        report = verify(objects, revision, base, read_theirs)
        report.notes += theirs.remarks if theirs else []
        if evaluates and report.verdict != "pass":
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


def _steps_around(base: str | None, revision: str) -> tuple[NextStep, NextStep]:
    """A reader's clone has no test merge, nor the failure that a bypass has to supersede."""
    commits = [each for each in (base, revision) if each and each != EMPTY_TREE] if base else []
    fetch = " ".join(["git fetch origin", *commits, "&& git promptdiff sync"])
    return (
        NextStep("In your clone, first", fetch),
        NextStep("Last, before you run this job again", "git promptdiff sync"),
    )


def _add_outputs(result: Result) -> None:
    if result.receipt and result.scenarios and not _has_outputs(result):
        add_outputs(result)
        if not _has_outputs(result):
            result.notes.append("A receipt holds no outputs. They are in its author's cache.")


def _has_outputs(result: Result) -> bool:
    return any(scenario.proposed.outputs for scenario in sampled(result))

"""The shipping rule: an arm that differs from production's needs a receipt against exactly that."""

from collections.abc import Iterator

from promptdiff.engine.result import Report, Result
from promptdiff.errors import Refusal, Unfinished
from promptdiff.git.attribute import unclaimed
from promptdiff.git.changes import Change, Survey, matched
from promptdiff.git.ledger import Ledger
from promptdiff.git.next_steps import NextSteps
from promptdiff.git.objects import Objects
from promptdiff.git.production import Remote, Update
from promptdiff.git.prompt_files import prompt_changes
from promptdiff.git.sides import Side, Sides, between, named_side, side_at, unknown_revision
from promptdiff.git.summing_up import report_on
from promptdiff.git.sync import fetch_notes
from promptdiff.git.trust import distrust
from promptdiff.git.verdicts import Evaluator, Terms, Verdicts, unevaluated


def pushed_sides(objects: Objects, remote: Remote, updates: list[Update]) -> Iterator[Sides]:
    seen = set()
    for update in updates:
        commit = update.new and objects.repository.resolve(update.new)
        if not commit or not remote.protects(update.ref):
            continue
        if update.old is None and remote.already_has(update, commit):
            continue
        try:
            baseline = remote.baseline(update, commit)
        except Refusal:
            if side_at(objects, commit).suites.paths:
                raise
            continue  # gh-pages from a shallow clone, say: it has no prompt to ship
        if (baseline, commit) not in seen:
            seen.add((baseline, commit))
            label = update.ref.removeprefix("refs/heads/").removeprefix("refs/")
            yield between(_production(objects, baseline), side_at(objects, commit, label))


def verified_sides(objects: Objects, remote: Remote, revision: str, base: str | None) -> Sides:
    repository = objects.repository
    commit = repository.resolve(revision)
    if commit is None:
        raise unknown_revision(repository, revision)
    proposed = named_side(objects, revision)
    if base is not None:
        return between(named_side(objects, base), proposed)
    ref = repository.answer("rev-parse", "--symbolic-full-name", revision) or ""
    baseline = remote.baseline(Update(ref, remote.production_tip, commit), commit)
    if baseline and baseline != commit and repository.is_ancestor(commit, baseline):
        remark = (
            f"{revision} is behind production, so a plain push ships nothing. "
            f"To check it as a rollback, add --base {baseline[:12]}."
        )
        return between(proposed, proposed)._replace(remarks=(remark,))
    return between(_production(objects, baseline), proposed)


def _production(objects: Objects, commit: str | None) -> Side:
    return side_at(objects, commit, "production" if commit else "nothing")


def is_due(ledger: Ledger, sides: Sides, change: Change) -> bool:
    """It has passed, but against something else than production: over several commits, say."""
    if ledger.standing(change.comparison).live:
        return False
    receipts = ledger.decisive_for(change.suite.arm_digest)
    passed = any(receipt.verdict in ("pass", "measured") for receipt in receipts)
    at_home = sides._replace(baseline=sides.baseline._replace(revision=None))
    # A branch that is not checked out is trusted if the pusher has run its bench before.
    me = sides.proposed.suites.source.objects.repository.identity
    ran = any((r.by, r.bench_digest) == (me, change.suite.bench_digest) for r in receipts)
    return passed and (ran or distrust(at_home, change) is None)


def _is_stale(sides: Sides, change: Change) -> bool:
    """Whether the arm differs only because the baseline has moved on since the two parted."""
    objects, revisions = (
        change.suite.source.objects,
        (sides.baseline.revision, sides.proposed.revision),
    )
    parting = objects.repository.answer("merge-base", *filter(None, revisions))
    if parting is None or parting == sides.baseline.revision:
        return False
    then = side_at(objects, parting).suites
    return not matched(then, sides.proposed.suites, change.suite).arm_changed


class ShippingCheck:
    """It only reads receipts unless, as in the push hook, it is given an evaluator."""

    def __init__(self, ledger: Ledger, remote: Remote | None, evaluate: Evaluator | None) -> None:
        self._ledger = ledger
        self._remote = remote
        self._evaluate = evaluate
        self._looked = False
        self._notes: list[str] = []

    def report(self, sides: Sides) -> Report:
        survey = Survey(sides.baseline.suites, sides.proposed.suites)
        edited = [change for change in survey.changes if change.arm_changed]
        # A push always looks: a teammate's failure outweighs a pass of ours.
        if any(self._evaluate or not self._ledger.standing(c.comparison).ships for c in edited):
            self._look_at_remote(sides)
        several = len(edited) + len(survey.faults) > 1
        results = {}
        if self._evaluate:
            # Git runs the hook also for a push that it is about to reject with "fetch first".
            unaware = self._remote is not None and sides.baseline.revision in self._remote.news
            due = [
                change
                for change in edited
                if is_due(self._ledger, sides, change)
                and not (unaware and _is_stale(sides, change))
            ]
            terms = Terms(trust=True, receipts_suffice=True)
            evaluated = Verdicts(sides, self._ledger, terms, several=several).of(
                due, self._evaluate
            )
            results = dict(zip(due, evaluated, strict=True))
        listed = [change for change in survey.changes if change.arm_changed or change.bench_changes]
        found = [results.get(change) or self._read(sides, change, several) for change in listed]
        report = report_on(sides, survey, found, unclaimed(sides.proposed.suites))
        report.notes += self._notes
        return report

    def _read(self, sides: Sides, change: Change, several: bool) -> Result:
        if not change.arm_changed:
            return unevaluated(change, "The prompt did not change, so no receipt is needed.")
        standing = self._ledger.standing(change.comparison)
        steps = NextSteps(sides, change, one_of_several=several)
        if standing.decisive:
            result = standing.decisive.as_result()
            result.next_steps = steps.after(result)
        else:
            result = unevaluated(change)
            result.verdict, result.next_steps = "fail", steps.without_receipt()
            result.errors = [self._why_missing(sides, change)]
        result.prompts, result.bench_changes = prompt_changes(change), change.bench_changes
        result.warnings += standing.problems
        return result

    def _why_missing(self, sides: Sides, change: Change) -> str:
        if _is_stale(sides, change):
            return (
                "Production changed this prompt in commits that this branch lacks: run `git pull`. "
                "Only a force push would undo that change, and it has no receipt."
            )
        others = self._ledger.decisive_for(change.suite.arm_digest)
        if not others:
            return "No receipt: this prompt, as it now stands, has not been evaluated."
        if any(receipt.baseline_digest == change.baseline_digest for receipt in others):
            return "No receipt on this bench: the tests have changed since it was evaluated."
        outcome = "failed" if all(each.verdict == "fail" for each in others) else "has a receipt"
        return f"No receipt against production: this prompt {outcome} against another version."

    def _look_at_remote(self, sides: Sides) -> None:
        if self._looked or not self._remote or not self._remote.name:
            return
        self._looked, repository = True, sides.proposed.suites.source.objects.repository
        # In a fork, the receipts for what was merged upstream are there.
        upstream = ["upstream"] if repository.setting("remote.upstream.url") else []
        for name in dict.fromkeys([self._remote.name, *upstream]):
            try:
                fetch_notes(repository, self._ledger.notes, name)
            except Unfinished as error:
                self._notes.append(str(error))

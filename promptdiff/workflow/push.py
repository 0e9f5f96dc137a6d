"""The shipping rule: an arm that differs from production's needs a receipt against exactly that."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from promptdiff.changes.marked_files import unclaimed
from promptdiff.changes.matching import Change, SuiteChanges, matched
from promptdiff.changes.sides import Side, Sides, between, named_side, side_at, unknown_revision
from promptdiff.changes.trust import distrust
from promptdiff.contracts.result import Report, Result
from promptdiff.errors import PromptdiffError, Refusal
from promptdiff.git.notes import NOTES_REF
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from promptdiff.receipts.endpoints import endpoint_notes
from promptdiff.receipts.ledger import Ledger
from promptdiff.receipts.prompt_files import prompt_changes
from promptdiff.workflow.fetching import fetch_receipts
from promptdiff.workflow.jobs import unevaluated, validated
from promptdiff.workflow.next_steps import NextSteps
from promptdiff.workflow.production import BRANCHES, Remote, Server, Update, usual_remote
from promptdiff.workflow.releases import unproven_sides
from promptdiff.workflow.reports import report_on
from promptdiff.workflow.revision_names import as_on_server, hashes_explained
from promptdiff.workflow.rollbacks import as_rollback, why_no_rollback
from promptdiff.workflow.settings import check_proposed_settings
from promptdiff.workflow.verdicts import Evaluator, RunOptions, Verdicts

# Finds verdicts for the changes that have no receipt, and may refuse new tests that cannot run.
# The number counts the suites that differ.
Fallback = Callable[[Sides, Ledger, list[Change], int], dict[Change, Result]]
# Not --no-verify, which would also skip other hooks, such as the one that uploads to Git LFS.
_IF_ONLY_HERE = """
The push brings new tests for this suite. If `build` only lacks something on this machine, check the
rest and push without this check:
  git promptdiff verify && git -c promptdiff.protect=none push"""


def pushed_sides(
    objects: Objects, ledger: Ledger, remote: Remote, updates: list[Update]
) -> Iterator[Sides]:
    seen = set()
    for update in updates:
        commit = update.new and objects.repository.resolve(update.new)
        if not commit or not remote.protects(update.ref):
            continue
        is_release = remote.is_release(update.ref)
        if update.old is None and not is_release and remote.already_has(update, commit):
            continue
        try:
            baseline = remote.baseline(update, commit)
        except Refusal:
            if side_at(objects, commit).suites.paths:
                raise
            continue  # gh-pages from a shallow clone, say: it has no prompt to ship
        if (baseline, commit, is_release) in seen:
            continue
        seen.add((baseline, commit, is_release))
        label = update.ref.removeprefix("refs/heads/").removeprefix("refs/")
        pushed = side_at(objects, commit, label)
        if baseline != commit:
            yield between(_production(objects, baseline), pushed)
        if is_release:
            yield from unproven_sides(objects, ledger, remote, baseline, pushed)


def verified_sides(objects: Objects, remote: Remote, revision: str, base: str | None) -> Sides:
    repository = objects.repository
    commit = repository.resolve(revision)
    if commit is None:
        raise unknown_revision(repository, revision)
    proposed = named_side(objects, revision)
    if base is not None:
        return Sides(named_side(objects, base), proposed, (base, revision))
    ref = repository.answer("rev-parse", "--symbolic-full-name", revision) or ""
    baseline = remote.baseline(Update(ref, remote.production_tip, commit), commit)
    if baseline and baseline != commit and repository.is_ancestor(commit, baseline):
        remark = (
            f"{revision} is behind production, so a plain push ships nothing. "
            f"To check it as a rollback, add --base {remote.production_name}."
        )
        return between(proposed, proposed)._replace(remarks=(remark,))
    return between(_production(objects, baseline), proposed)


def verify(
    objects: Objects, revision: str, base: str | None, fallback: Fallback | None = None
) -> Report:
    remote = Remote(objects.repository, usual_remote(objects.repository))
    sides, ledger = verified_sides(objects, remote, revision, base), Ledger(objects)
    check = ShippingCheck(ledger, remote, None, fallback)
    report = check.report(sides)
    if base is None and is_released(objects.repository, remote, revision):
        older = unproven_sides(objects, ledger, remote, sides.baseline.revision, sides.proposed)
        check.extend(report, older)
    if not report.suites and not report.notes and report.verdict == "pass":
        report.notes.append(f"No prompt differs between {report.baseline} and {report.proposed}.")
    if report.verdict != "pass" and remote.name is None and base is None:
        report.notes.append("There is no remote, so every prompt counts as new. See --base.")
    return report


def is_released(repository: Repository, remote: Remote, revision: str) -> bool:
    """A tag counts also when CI has checked it out as a bare commit."""
    name = repository.answer("rev-parse", "--symbolic-full-name", revision) or ""
    tags = (
        "for-each-ref",
        "--format=%(refname)",
        "--points-at",
        repository.resolve(revision) or "HEAD",
        "refs/tags/",
    )
    refs = [name] if name.startswith("refs/") else repository.text(*tags).split()
    return any(remote.protects(ref) and remote.is_release(ref) for ref in refs)


def check_received(objects: Objects, updates: list[Update]) -> Iterator[Report]:
    """On the server. Receipts that arrive in the same push count."""
    ledger = Ledger(objects)
    ledger.notes.incoming = next((each.new for each in updates if each.ref == NOTES_REF), None)
    server = Server(objects.repository)
    check = ShippingCheck(ledger, server, None)
    for pushed in pushed_sides(objects, ledger, server, updates):
        sides = as_on_server(objects.repository, pushed)
        report = check.report(sides)
        if any(result.next_steps for result in report.suites):
            report.notes.append(hashes_explained(sides, server))
        yield report


def left_to_ci(objects: Objects, ledger: Ledger, remote: Remote, update: Update) -> list[str]:
    """The suites whose prompts lack a receipt, on a branch that the push does not check."""
    commit = update.new and objects.repository.resolve(update.new)
    if not commit or not update.ref.startswith(BRANCHES) or remote.protects(update.ref):
        return []
    with suppress(PromptdiffError):
        base = remote.baseline(update, commit)
        changes = SuiteChanges(side_at(objects, base).suites, side_at(objects, commit).suites)
        names = (
            change.suite.file.name
            for change in changes.changes
            if change.arm_changed
            and not ledger.standing(change.comparison).live
            and not as_rollback(ledger, change, base)
        )
        return list(dict.fromkeys(names))
    return []


def publishes_receipts(repository: Repository, updates: list[Update]) -> bool:
    # If this push carries the notes itself, pushing them first would make it fail.
    carried = any(update.new and update.ref == NOTES_REF for update in updates)
    wanted = (repository.setting("promptdiff.pushnotes") or "true").lower()
    return not carried and wanted not in ("false", "no", "off", "0")


def _production(objects: Objects, commit: str | None) -> Side:
    return side_at(objects, commit, "production" if commit else "nothing")


def is_due(ledger: Ledger, sides: Sides, change: Change) -> bool:
    """Whether the push hook evaluates it: the arm passed, but not yet against production."""
    if ledger.standing(change.comparison).live:
        return False
    receipts = ledger.decisive_for(change.suite.arm_digest)
    passed = any(receipt.verdict in ("pass", "measured") for receipt in receipts)
    # A branch that is not checked out is trusted if the pusher has run its bench before.
    me = sides.proposed.suites.source.objects.repository.identity
    ran = any((r.by, r.bench_digest) == (me, change.tests.bench_digest) for r in receipts)
    return passed and (ran or _is_trusted(sides, change))


def _is_trusted(sides: Sides, change: Change) -> bool:
    """Production's side always is."""
    at_home = sides._replace(baseline=sides.baseline._replace(revision=None))
    return distrust(at_home, change) is None


def _with_only_new_tests(sides: Sides, changes: list[Change]) -> list[Change]:
    """They need no receipt, but a suite that cannot run would refuse everybody's next edit."""
    return [c for c in changes if not (c.arm_changed or sides.only_suites) and _has_new_tests(c)]


def _has_new_tests(change: Change) -> bool:
    earlier = change.earlier if change.earlier_bench else None
    return earlier is None or earlier.bench_digest != change.suite.bench_digest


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
    """Reads receipts. In the push hook it also evaluates the comparisons that are due."""

    def __init__(
        self,
        ledger: Ledger,
        remote: Remote | None,
        evaluate: Evaluator | None,
        fallback: Fallback | None = None,
    ) -> None:
        self._ledger = ledger
        self._remote = remote
        self._evaluate = evaluate
        self._fallback = fallback
        self._looked = False
        self._notes: list[str] = []

    def report(self, sides: Sides) -> Report:
        suite_changes = SuiteChanges(
            sides.baseline.suites, sides.proposed.suites, sides.only_suites
        )
        check_proposed_settings(sides.baseline.suites.source, sides.proposed.suites.source)
        edited = [change for change in suite_changes.changes if change.arm_changed]
        # A push always fetches receipts, since a teammate's failure outweighs our pass.
        if any(self._evaluate or not self._ledger.standing(c.comparison).ships for c in edited):
            self._look_at_remote(sides)
        # Git runs the hook also for a push that it is about to reject with "fetch first".
        unaware = self._evaluate and self._remote and sides.baseline.revision in self._remote.news
        meant = [change for change in edited if not (unaware and _is_stale(sides, change))]
        results = {c: rollback for c in meant if (rollback := self._rollback(sides, c))}
        new_tests = _with_only_new_tests(sides, suite_changes.changes)
        if self._evaluate:
            self._try_out(sides, new_tests)
            due = [c for c in meant if c not in results and is_due(self._ledger, sides, c)]
            options = RunOptions(trust=True, receipts_suffice=True)
            verdicts = Verdicts(sides, self._ledger, options, suites=suite_changes.touched)
            results |= verdicts.of(due, self._evaluate)
        if self._fallback:
            undecided = (change for change in edited if change not in results)
            missing = [c for c in undecided if not self._ledger.standing(c.comparison).live]
            given = self._fallback(sides, self._ledger, missing + new_tests, suite_changes.touched)
            results |= {change: given[change] for change in missing if change in given}
        listed = [
            change for change in suite_changes.changes if change.arm_changed or change.bench_changes
        ]
        several = suite_changes.touched > 1
        found = {
            change: results.get(change) or self._read(sides, change, several) for change in listed
        }
        for change, result in found.items():
            if result.verdict in ("fail", "incomplete"):
                result.notes += why_no_rollback(self._ledger, change, sides.baseline.revision)
        report = report_on(sides, suite_changes, found, unclaimed(sides.proposed.suites))
        report.notes += self._notes + (self._remote.problems if self._remote else [])
        return report

    def extend(self, report: Report, comparisons: Iterable[Sides]) -> None:
        for sides in comparisons:
            try:
                more = self.report(sides)
            except Refusal as refusal:  # the remarks say why this comparison is made at all
                refusal.args = ("\n".join([*sides.remarks, str(refusal)]),)
                raise
            if more.suites and not report.suites and report.verdict == "pass":
                report.baseline, report.notes = more.baseline, more.notes
            for result in more.suites if more.baseline != report.baseline else ():
                result.against = more.baseline
            report.suites += more.suites
            report.calls += more.calls
            report.cached_calls += more.cached_calls
            report.cost_usd += more.cost_usd
            if more.verdict != "pass" and report.verdict != "fail":
                report.verdict, report.notes = more.verdict, more.notes

    def _try_out(self, sides: Sides, new_tests: list[Change]) -> None:
        """The commit hook may have been skipped. Tests on a checked ref have had their turn."""
        objects, commit = sides.proposed.suites.source.objects, sides.proposed.revision
        if not (new_tests and commit and self._remote):
            return
        known = [side_at(objects, each).suites for each in self._remote.checked_before(commit)]
        for change in new_tests:
            if all(_has_new_tests(matched(k, sides.proposed.suites, change.suite)) for k in known):
                try:
                    validated(change, trusted=_is_trusted(sides, change))
                except Refusal as refusal:
                    way_on = _IF_ONLY_HERE if change.suite.arm.build else ""
                    raise Refusal(f"{refusal}{way_on}") from None

    def _rollback(self, sides: Sides, change: Change) -> Result | None:
        if self._ledger.standing(change.comparison).ships:
            return None
        result = as_rollback(self._ledger, change, sides.baseline.revision)
        if result and _is_stale(sides, change):
            result.notes.append("Only a force push ships it. To catch up instead, run `git pull`.")
        return result

    def _read(self, sides: Sides, change: Change, several: bool) -> Result:
        if not change.arm_changed:
            return unevaluated(change, "The prompt did not change, so no receipt is needed.")
        standing = self._ledger.standing(change.comparison)
        steps = NextSteps(sides, change, one_of_several=several)
        if standing.decisive:
            result = standing.decisive.as_result()
            result.next_steps = steps.after(result)
            result.notes += endpoint_notes(standing.decisive)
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
        if change.unsent_edits:
            return change.unsent_edits[0].advice()
        if change.on_earlier_tests:
            return "No receipt: this prompt has not been evaluated on these tests."
        others = self._ledger.decisive_for(change.suite.arm_digest)
        if not others:
            return "No receipt: this prompt, as it now stands, has not been evaluated."
        if any(receipt.baseline_digest == change.baseline_digest for receipt in others):
            return "No receipt: the scenarios changed since this prompt was evaluated."
        outcome = "failed" if all(each.verdict == "fail" for each in others) else "has a receipt"
        return f"No receipt against production: this prompt {outcome} against another version."

    def _look_at_remote(self, sides: Sides) -> None:
        if self._looked or not self._remote or not self._remote.name:
            return
        self._looked, repository = True, sides.proposed.suites.source.objects.repository
        self._notes += fetch_receipts(repository, self._ledger, self._remote)

"""What `log` reports."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice, tee

from promptdiff.changes.matching import Change, SuiteChanges, selects
from promptdiff.changes.sides import from_top, named_side, side_at
from promptdiff.changes.tracked_suites import TrackedSuite
from promptdiff.contracts.folders import SUITE_SUFFIXES
from promptdiff.contracts.result import HistoryEntry, ScenarioHistory
from promptdiff.errors import Refusal
from promptdiff.git.objects import Objects
from promptdiff.git.repository import split_paths
from promptdiff.receipts.held_arms import LOOKBACK
from promptdiff.receipts.history import (
    Step,
    Timeline,
    covered_before,
    entry_of,
    receipt_of,
    receipt_of_step,
    with_receipt,
)
from promptdiff.receipts.ledger import Ledger
from promptdiff.receipts.receipt import Receipt
from promptdiff.receipts.scenario_history import scenario_histories
from promptdiff.workflow.fetching import fetch_receipts
from promptdiff.workflow.production import Remote, usual_remote
from promptdiff.workflow.rollbacks import as_rollback


class Log:
    """The history of the suites that read a path, or of every suite, found as it is asked for."""

    def __init__(
        self, objects: Objects, written: str | None, most: int | None, tell: Callable[[str], None]
    ) -> None:
        """`most` bounds the commits of each suite. `tell` hears of what could not be read."""
        self._objects, self._most, self._tell = objects, most, tell
        self._ledger, self._looked = Ledger(objects), False
        self._path = from_top(objects.repository, written) if written else ""
        faults = {suite: suite.fault() for suite in named_side(objects, "HEAD").suites.all}
        chosen = [suite for suite in faults if selects(self._path, suite)]
        self._suites = [suite for suite in chosen if not faults[suite]]
        self._names = Counter(suite.file.name for suite in self._suites)
        # A broken suite may not get as far as naming its prompt.
        broken = [fault for suite in chosen or faults if (fault := faults[suite])]
        if (written or broken) and not self._suites and not any(self._removed()):
            lines = [f"No suite in HEAD reads {written}."] if not chosen else []
            raise Refusal("\n".join([*lines, *map(str, broken)]))
        for fault in broken:
            tell(f"A suite is left out. {fault}")

    def entries(self) -> Iterator[HistoryEntry]:
        """Suite by suite, newest first."""
        for suite in self._suites:
            steps = self._steps(suite)
            for step, receipt in self._evaluated(steps):
                entry = entry_of(step, self._label(suite), receipt)
                if receipt and (covered := covered_before(step, receipt, _lately(steps))):
                    entry.since = covered[-1]
                if step.edited and entry.verdict in ("none", "fail"):
                    entry.rollback = self._restored_by(step, steps)
                yield entry
        yield from self._removed()

    def scenarios(self) -> Iterator[ScenarioHistory]:
        for suite in self._suites:
            if fault := suite.fault(bench=True):
                raise fault
            evaluated = self._evaluated(self._steps(suite))
            yield from scenario_histories(self._ledger, suite, self._label(suite), evaluated)

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline(self._objects, self._suites)

    def _steps(self, suite: TrackedSuite) -> Iterator[Step]:
        """The commits that changed the prompt, or weakened its tests. `tee` can look ahead."""
        steps = (step for step in self._timeline.steps_of(suite) if step.edited or step.weakened)
        return tee(steps, 1)[0]

    def _restored_by(self, step: Step, older: Iterator[Step]) -> str | None:
        change, lately = step.changes[0], _lately(older)
        if not any(each.changes[0].baseline_digest == change.suite.arm_digest for each in lately):
            return None
        result = as_rollback(self._ledger, change, next(iter(step.parents), None))
        return result.rollback if result else None

    def _evaluated(self, steps: Iterator[Step]) -> Iterator[tuple[Step, Receipt | None]]:
        for step in islice(steps, self._most):
            find = partial(self._receipt, step, steps)
            yield step, self._here_or_on_remote(find) if step.edited else None

    def _receipt(self, step: Step, older: Iterator[Step]) -> Receipt | None:
        return receipt_of_step(self._ledger, step, _lately(older))

    def _here_or_on_remote(self, find: Callable[[], Receipt | None]) -> Receipt | None:
        if (receipt := find()) or self._looked:
            return receipt
        self._looked, repository = True, self._objects.repository
        remote = Remote(repository, usual_remote(repository))
        for problem in fetch_receipts(repository, self._ledger, remote):
            self._tell(problem)
        return find()

    def _label(self, suite: TrackedSuite) -> str:
        return suite.path if self._names[suite.file.name] > 1 else suite.file.name

    def _removed(self) -> Iterator[HistoryEntry]:
        for suite, entry, edit in _removals(self._objects):
            suite.fault(bench=True)  # reading it tells which paths it has
            if selects(self._path, suite):
                find = partial(receipt_of, self._ledger, edit) if edit else None
                yield with_receipt(entry, self._here_or_on_remote(find) if find else None)


def _lately(steps: Iterator[Step]) -> Iterator[Step]:
    """The next few, without using them up."""
    return islice(tee(steps)[1], LOOKBACK)


def _removals(objects: Objects) -> Iterator[tuple[TrackedSuite, HistoryEntry, Change | None]]:
    """Each suite that a commit took away, with that commit and any edit to its prompt there."""
    if objects.repository.resolve("HEAD") is None:
        return
    patterns = [f"*{suffix}" for suffix in SUITE_SUFFIXES]
    options = (
        "-z",
        "--no-show-signature",
        "--no-renames",
        "--diff-filter=D",
        "--format=%H%n%aI%n%an%n%s",
    )
    for line in split_paths(objects.run("log", "-s", *options, "HEAD", "--", *patterns)):
        commit, date, author, subject = line.split("\n", 3)
        before = side_at(objects, objects.repository.resolve(f"{commit}^")).suites
        with suppress(Refusal):
            found = SuiteChanges(before, side_at(objects, commit).suites)
            for path in found.removed:
                edit = next((each for each in found.changes if each.suite.path == path), None)
                entry = HistoryEntry(
                    commit=commit,
                    date=date,
                    author=author,
                    subject=subject,
                    suite=path,
                    verdict="none",
                    prompt_changed=edit is not None,
                    bench_changes=["suite removed"],
                )
                yield before.at(path), entry, edit

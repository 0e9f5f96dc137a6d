"""The commits that changed a suite, each with its receipt."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from promptdiff.changes.matching import Change, matched
from promptdiff.changes.sides import side_at
from promptdiff.changes.tracked_suites import Suites, TrackedSuite
from promptdiff.contracts.result import HistoryEntry
from promptdiff.gating.findings import Interval
from promptdiff.gating.statistics.intervals import pooled_wilson
from promptdiff.git.commit_graph import Commit, CommitGraph
from promptdiff.git.objects import Objects
from promptdiff.git.overlay import Overlay
from promptdiff.receipts.ledger import Ledger
from promptdiff.receipts.receipt import Receipt, interval_of
from promptdiff.suite.bench.policy import METRICS


class Step(NamedTuple):
    """A commit that touches a suite."""

    commit: str
    parents: list[str]
    date: str
    author: str
    subject: str
    changes: list[Change]  # against each parent

    @property
    def edited(self) -> bool:
        return all(change.arm_changed for change in self.changes)

    @property
    def weakened(self) -> bool:
        return all(change.bench_changes for change in self.changes)


class Timeline:
    """The steps of several suites, from one reading of the commits."""

    def __init__(self, objects: Objects, suites: Iterable[TrackedSuite], tip: str = "HEAD") -> None:
        self._objects = objects
        self._graph = CommitGraph(objects, tip, {path for s in suites for path in _inputs(s)})
        # Finding where a suite came from reads whole trees, and one commit may add or move many.
        self._arrivals: dict[str, tuple[Suites, list[tuple[Suites, Overlay]]]] = {}

    def steps_of(self, suite: TrackedSuite) -> Iterator[Step]:
        """Newest first, following renames of the suite and of its prompts."""
        names, inputs = {suite.path}, _inputs(suite)
        read: dict[str, Suites] = {}
        for commit in self._graph.touching(inputs):
            then, befores = self._arrivals.get(commit.id) or self._sides(commit, read)
            sides = (before for before, _ in befores)
            read = dict(zip(commit.parents, sides, strict=False))  # often the next step's
            path = next(filter(then.has, sorted(names)), None)
            if path is None or then.at(path).fault(bench=True):
                continue
            if not all(before.has(path) for before, _ in befores):
                self._arrivals[commit.id] = then, befores
            changes = [matched(before, then, then.at(path), overlay) for before, overlay in befores]
            if earlier := changes[0].earlier:
                names.add(earlier.path)
                inputs |= _inputs(earlier)
            yield Step(*commit, changes)

    def _sides(
        self, commit: Commit, read: dict[str, Suites]
    ) -> tuple[Suites, list[tuple[Suites, Overlay]]]:
        then = read.get(commit.id) or side_at(self._objects, commit.id).suites
        befores = [side_at(self._objects, parent).suites for parent in commit.parents or [""]]
        return then, [(before, Overlay(before.source, then.source)) for before in befores]


def steps_of(objects: Objects, suite: TrackedSuite, tip: str = "HEAD") -> Iterator[Step]:
    return Timeline(objects, [suite], tip).steps_of(suite)


def entry_of(step: Step, label: str, receipt: Receipt | None) -> HistoryEntry:
    entry = HistoryEntry(
        commit=step.commit,
        date=step.date,
        author=step.author,
        subject=step.subject,
        suite=label,
        verdict="none",
        prompt_changed=step.edited,
        bench_changes=step.changes[0].bench_changes if step.weakened else [],
    )
    return with_receipt(entry, receipt)


def gravest_receipt(ledger: Ledger, change: Change) -> Receipt | None:
    """A pass on weakened tests must not hide how the edit did on the earlier ones."""
    earlier = change.with_earlier_tests
    receipt = earlier and ledger.standing(earlier.comparison).decisive
    if receipt and (receipt.verdict == "fail" or receipt.bypass):
        return receipt
    return receipt_of(ledger, change)


def receipt_of_step(ledger: Ledger, step: Step, older: Iterable[Step]) -> Receipt | None:
    """Also one for several commits at once, as a push or a pull request gets."""
    change = step.changes[0]
    own = gravest_receipt(ledger, change)
    if own and not _is_clean(own):
        return own
    wider = {
        each.baseline_digest: each
        for each in ledger.decisive_for(change.suite.arm_digest)
        if each.baseline_digest != change.baseline_digest and not (own and _is_clean(each))
    }
    baselines = (baseline for baseline, _ in _earlier_baselines(step, older))
    return next((wider[each] for each in baselines if each in wider), own) if wider else own


def covered_before(step: Step, receipt: Receipt, older: Iterable[Step]) -> list[str]:
    """The older commits whose edits this step's receipt covers as well, newest first."""
    if receipt.baseline_digest == step.changes[0].baseline_digest:
        return []
    commits = []
    for baseline, commit in _earlier_baselines(step, older):
        commits.append(commit)
        if baseline == receipt.baseline_digest:
            return commits
    return []


def _earlier_baselines(step: Step, older: Iterable[Step]) -> Iterator[tuple[str | None, str]]:
    """The arm that each older edit replaced, and its commit, back to this arm's previous turn."""
    arm = step.changes[0].suite.arm_digest
    for each in filter(lambda each: each.edited, older):
        if any(arm in (c.baseline_digest, c.suite.arm_digest) for c in each.changes):
            return
        yield each.changes[0].baseline_digest, each.commit


def _is_clean(receipt: Receipt) -> bool:
    return not (receipt.verdict == "fail" or receipt.bypass or receipt.waiver)


def _inputs(suite: TrackedSuite) -> set[str]:
    tests = () if suite.fault(bench=True) else (*suite.file.extended, *suite.bench.paths)
    return {suite.path, *suite.arm_inputs, *tests}


def receipt_of(ledger: Ledger, change: Change) -> Receipt | None:
    """A receipt against the same baseline, even if the tests have been edited since."""
    receipts = ledger.decisive_for(change.suite.arm_digest)
    others = [each for each in receipts if each.baseline_digest == change.baseline_digest]
    return ledger.standing(change.comparison).decisive or next(reversed(others), None)


def with_receipt(entry: HistoryEntry, receipt: Receipt | None) -> HistoryEntry:
    if receipt:
        entry.verdict, entry.receipt = receipt.verdict, receipt.id
        entry.bypass, entry.waiver = receipt.bypass, receipt.waiver
        after = {name: metric.after for name, metric in receipt.metrics.items()}
        entry.pass_rate, entry.cost_per_run = after.get("task_success"), after.get("cost_per_run")
        named = ((name, value) for name, value in after.items() if name not in METRICS)
        entry.metrics = {name: value for name, value in named if value is not None}
        entry.calls, entry.cost_usd = receipt.calls, receipt.cost_usd
        if entry.pass_rate is not None:
            entry.pass_rate_interval = _pass_rate_interval(receipt, entry.pass_rate)
            entry.change_interval = interval_of(receipt.metrics["task_success"].interval)
    return entry


def _pass_rate_interval(receipt: Receipt, rate: float) -> Interval | None:
    """A named scenario weighs as much as one row of a dataset, as it does in `task_success`."""
    parts = [
        (each.dataset.rows, each.dataset.rows_drawn)
        if each.dataset
        else (1, each.proposed.total_runs)
        for each in receipt.scenarios
        if each.kind != "compare" and not (each.bypassed or each.is_group)
    ]
    drawn = [(weight, samples) for weight, samples in parts if samples]
    return pooled_wilson(rate, drawn) if drawn else None

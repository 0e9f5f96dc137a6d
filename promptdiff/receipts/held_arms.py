"""The arms that production has held, and how each shipped.

Git does not record where one push ended and the next began. Receipts do: an arm ships on a receipt
against the arm that production held, so the commits between those two were inside one push.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

import pygit2

from promptdiff.changes.lapses import is_in_lapse
from promptdiff.changes.matching import matched
from promptdiff.changes.sides import side_at
from promptdiff.changes.tracked_suites import Suites, TrackedSuite
from promptdiff.git.objects import Objects
from promptdiff.receipts.ledger import Ledger
from promptdiff.receipts.receipt import Receipt
from promptdiff.suite.arm.arm import Arm

LOOKBACK = 50  # commits to a suite in one push, and pushes in search of a proof

# "original" is the prompt that the suite began with. "rollback" had shipped before.
Shipped = Literal["pass", "bypass", "waiver", "original", "rollback"]


class HeldArm(NamedTuple):
    arm: Arm
    digest: str
    commit: str  # the one that brought it in
    suite: TrackedSuite | None  # as that commit has it, if it does
    shipped: Shipped | None  # None: with a failure unexcused, or with no receipt
    receipt: Receipt | None  # against the next older arm


def held_arms(objects: Objects, ledger: Ledger, suite: TrackedSuite, tip: str) -> Iterator[HeldArm]:
    """Newest first, from the arm that `suite` has in the commit `tip`. Reads history as it goes."""
    return ArmHistory(objects, ledger, suite, tip).held()


class _Version(NamedTuple):
    """A suite's arm in a commit that touches it."""

    commit: str
    first_parent: str | None  # among such commits
    arm: Arm
    digest: str
    suite: TrackedSuite | None


class _Shipment(NamedTuple):
    version: _Version
    how: Shipped | None
    receipt: Receipt | None
    replaced: int | None  # the position of the version that production had until then

    @property
    def stands_alone(self) -> bool:
        """A pass proves little unless the arm that it was compared with is proven too."""
        return self.how != "pass" or self.replaced is None


class ArmHistory:
    def __init__(self, objects: Objects, ledger: Ledger, suite: TrackedSuite, tip: str) -> None:
        self._objects, self._ledger, self._suite = objects, ledger, suite
        self._unread = _versions(objects, suite, tip)
        self._read: list[_Version] = []
        self._shipments: dict[int, _Shipment] = {}

    def held(self, position: int | None = 0) -> Iterator[HeldArm]:
        for start, shipment in self._chain(position):
            commit, _, arm, digest, suite = shipment.version
            shipped = (shipment.how or "rollback") if self._is_proven(start) else None
            yield HeldArm(arm, digest, commit, suite, shipped, shipment.receipt)

    def _is_proven(self, position: int) -> bool:
        awaited = None  # an arm that came with no proof, unless it had shipped before
        for _, shipment in islice(self._chain(position), LOOKBACK):
            if awaited in (None, shipment.version.digest):
                if shipment.how and shipment.stands_alone:
                    return True
                awaited = None if shipment.how else shipment.version.digest
        return awaited is None

    def _chain(self, position: int | None) -> Iterator[tuple[int, _Shipment]]:
        while position is not None and self._at(position):
            if position not in self._shipments:
                self._shipments[position] = self._shipment(position)
            yield position, self._shipments[position]
            position = self._shipments[position].replaced

    def _shipment(self, start: int) -> _Shipment:
        digest, end = self._read[start].digest, start
        while (older := self._at(end + 1)) and older.digest == digest:
            end += 1
        stay, first = self._read[start : end + 1], self._read[end]
        receipts = self._ledger.decisive_for(digest)
        baselines = self._positions({each.baseline_digest for each in receipts}, end)
        # The commit hook compares with the commit before. The push looks further back.
        for baseline in reversed(baselines):
            position = baselines[baseline]
            versions = stay if position is None else [*stay, self._read[position]]
            against = [each for each in receipts if each.baseline_digest == baseline]
            if found := self._judged(against, versions):
                return _Shipment(first, *found, position)
        if self._is_original(end):
            return _Shipment(first, "original", None, None)
        parents = (at for at, each in self._after(end) if each.commit == first.first_parent)
        return _Shipment(first, None, None, next(parents, end + 1))

    def _positions(self, wanted: set[str | None], end: int) -> dict[str | None, int | None]:
        """Where each arm was last seen before `end`, newest first. None is the start of history."""
        found: dict[str | None, int | None] = {}
        for position, version in self._after(end):
            if len(found) == len(wanted) or version.digest == self._read[end].digest:
                return found
            if version.digest in wanted:
                found.setdefault(version.digest, position)
        return found | ({None: None} if None in wanted and not self._at(end + LOOKBACK) else {})

    def _judged(
        self, receipts: list[Receipt], versions: list[_Version]
    ) -> tuple[Shipped | None, Receipt] | None:
        """Only receipts on the tests that one of these commits has can have let the arm ship."""
        commits = {
            each.suite.bench_digest: each.commit
            for each in reversed(versions)
            if each.suite and not each.suite.fault(bench=True)
        }
        receipts = [each for each in receipts if each.bench_digest in commits]
        if not receipts:
            return None
        gravest = max(
            reversed(receipts),
            key=lambda each: (each.verdict == "fail", bool(each.waiver), bool(each.bypass)),
        )
        if gravest.verdict == "fail":
            return None, gravest
        if gravest.waiver or gravest.bypass:
            return "waiver" if gravest.waiver else "bypass", gravest
        lapsed = (
            is_in_lapse(self._objects, self._suite, commits[r.bench_digest]) for r in receipts
        )
        return None if all(lapsed) else "pass", gravest

    def _is_original(self, end: int) -> bool:
        """Whether the suite had no other arm before. A shallow clone cannot tell."""
        had_another = any(version.suite for _, version in self._after(end))
        return not had_another and not self._objects.repository.is_shallow

    def _after(self, start: int) -> Iterator[tuple[int, _Version]]:
        for position in range(start + 1, start + 1 + LOOKBACK):
            if (version := self._at(position)) is None:
                return
            yield position, version

    def _at(self, position: int) -> _Version | None:
        self._read += islice(self._unread, max(position + 1 - len(self._read), 0))
        return self._read[position] if position < len(self._read) else None


def _versions(objects: Objects, suite: TrackedSuite, tip: str) -> Iterator[_Version]:
    """Newest first, following renames. Where there was no suite, a later one's keys are used."""
    later, inputs, seen = side_at(objects, tip).suites, _inputs(suite), set()
    pending = _commits(objects, tip, inputs)
    while pending:
        commit, *parents = pending.pop()
        seen.add(commit)
        then = side_at(objects, commit).suites
        change = matched(then, later, suite)
        earlier = change.earlier if change.earlier and not change.earlier.fault() else None
        if earlier:
            later, suite = then, earlier
        more = _inputs_before(objects, commit, later, suite)
        if not more <= inputs:
            inputs |= more
            pending = [entry for entry in _commits(objects, tip, inputs) if entry[0] not in seen]
        if change.baseline and change.baseline_digest:
            first_parent = next(iter(parents), None)
            yield _Version(commit, first_parent, change.baseline, change.baseline_digest, earlier)


def _inputs_before(objects: Objects, commit: str, suites: Suites, suite: TrackedSuite) -> set[str]:
    """What the suite was called and what it read before this commit, which may have moved them."""
    parents = objects.get(commit, pygit2.Commit).parent_ids
    if not parents or parents[0] not in objects.store:  # a shallow clone lacks it
        return set()
    earlier = matched(side_at(objects, str(parents[0])).suites, suites, suite).earlier
    return {earlier.path, *earlier.arm_inputs} if earlier else set()


def _inputs(suite: TrackedSuite) -> set[str]:
    tests = () if suite.fault(bench=True) else (*suite.file.extended, *suite.bench.paths)
    return {suite.path, *suite.arm_inputs, *tests}


def _commits(objects: Objects, tip: str, paths: set[str]) -> list[list[str]]:
    """Oldest first, each with its parents. Both sides of a merge that kept only one are listed."""
    walk = ("rev-list", "--simplify-merges", "--topo-order", "--reverse", "--parents", tip, "--")
    listing = objects.repository.text("--literal-pathspecs", *walk, *(p or "." for p in paths))
    return [line.split() for line in listing.splitlines()]

"""The arms that production has held, and how each shipped.

Git does not record where one push ended and the next began. Receipts do: an arm ships on a receipt
against the arm that production held, so the commits between those two were inside one push.
A rollback has no receipt, and neither has an edit's undoing. The arms before those were inside a
push if the push hook noted so, or if they were only on a branch that was merged.
"""

import math
from collections.abc import Iterator
from copy import copy
from functools import cached_property, lru_cache
from itertools import islice, tee
from typing import Literal, NamedTuple

from promptdiff.changes.lapses import is_in_lapse
from promptdiff.changes.matching import matched
from promptdiff.changes.sides import side_at
from promptdiff.changes.tracked_suites import Suites, TrackedSuite
from promptdiff.errors import PromptdiffError
from promptdiff.git.objects import Objects
from promptdiff.receipts.ledger import Ledger, without_excused
from promptdiff.receipts.receipt import Receipt
from promptdiff.suite.arm.arm import Arm

ROLLBACK_ARMS = 3
MOST_ARMS_BACK = 20  # in search of those three, past the ones that did not ship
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
    last_commit: str  # the last to touch the suite while it had this arm


def held_arms(objects: Objects, ledger: Ledger, suite: TrackedSuite, tip: str) -> Iterator[HeldArm]:
    """Newest first, from the arm that `suite` has in the commit `tip`. Reads history as it goes."""
    return ArmHistory(objects, ledger, suite, tip).held()


class _Version(NamedTuple):
    """A suite's arm in a commit that touches it."""

    commit: str
    parents: list[str]  # among such commits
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
        certain = self.receipt is not None and self.receipt.against_production
        return certain or self.how != "pass" or self.replaced is None


class ArmHistory:
    def __init__(self, objects: Objects, ledger: Ledger, suite: TrackedSuite, tip: str) -> None:
        self._objects, self._ledger, self._suite, self._tip = objects, ledger, suite, tip
        self._unread = _shared_versions(objects, suite, tip)
        self._read: list[_Version] = []
        self._shipments: dict[int, _Shipment] = {}
        self._benches = [] if suite.fault(bench=True) else [suite]  # those that have been read

    def held(self) -> Iterator[HeldArm]:
        for start, shipment in self._chain(0):
            commit, _, arm, digest, suite = shipment.version
            shipped = (shipment.how or "rollback") if self._is_proven(start) else None
            last = self._read[start].commit
            yield HeldArm(arm, digest, commit, suite, shipped, shipment.receipt, last)

    def restored_by(self, digest: str) -> HeldArm | None:
        """The arm that this is a rollback to, if it is one."""
        arms, passed_over = islice(self.held(), MOST_ARMS_BACK), set[str]()
        current = next(arms, None)
        for held in arms:
            if held.shipped and current and held.digest != current.digest:
                if held.digest == digest:
                    return held
                passed_over.add(held.digest)
            if len(passed_over) == ROLLBACK_ARMS:
                break
        return None

    def inside(self, pushed: set[str]) -> list[tuple[str, Receipt]]:
        """The commits of one push whose arms would be taken for held, each with its receipt."""
        found = []
        for position, shipment in islice(self._chain(0), 1, MOST_ARMS_BACK):
            if shipment.version.commit not in pushed:
                break
            if shipment.receipt:
                found.append((self._read[position].commit, shipment.receipt))
        return found

    def has_met(self, digest: str) -> bool:
        """Whether a commit that has been read so far has this arm."""
        return any(version.digest == digest for version in self._read)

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
        digest, stay = self._read[start].digest, [start]
        while same := [at for at in self._parents(stay[-1]) if self._read[at].digest == digest]:
            stay.append(same[0])
        end, receipts = stay[-1], self._ledger.decisive_for(digest)
        wanted = {each.baseline_digest for each in receipts}
        behind = self._positions(wanted, end)
        # A merge that kept one side's arm replaced the other side's.
        baselines = self._positions(wanted - set(behind), start) | behind
        nearest_first = sorted(baselines, key=lambda baseline: baselines[baseline] or math.inf)
        certain = {each.baseline_digest for each in receipts if each.against_production}
        # Failing that, the commit hook compares with the commit before, and the push further back.
        for baseline in (*(b for b in nearest_first if b in certain), *reversed(nearest_first)):
            position = baselines[baseline]
            versions = [self._read[at] for at in (*stay, position) if at is not None]
            against = [each for each in receipts if each.baseline_digest == baseline]
            if found := self._judged(against, versions):
                if baseline in behind and position and self._came_before(digest, position):
                    position = self._held_before(end)  # the receipt may be from that time
                return _Shipment(self._read[end], *found, position)
        if self._is_original(end):
            return _Shipment(self._read[end], "original", None, None)
        before = self._held_before(end)
        if (version := self._at(before)) and version.digest == digest:
            return self._shipment(before)  # one push edited the arm and undid the edit
        return _Shipment(self._read[end], None, None, before)

    def _came_before(self, digest: str, position: int) -> bool:
        return any(version.digest == digest for _, version in self._after(position))

    def _held_before(self, position: int) -> int:
        """The nearest ancestor that was not inside a push, where no receipt points to one."""
        own = self._read[position].digest
        for _ in range(LOOKBACK):
            later = self._read[position].digest
            receipts = self._ledger.decisive_for(later)
            held = {own, *(each.baseline_digest for each in receipts if each.against_production)}
            position = next(self._parents(position), position + 1)
            version = self._at(position)
            if version is None or version.digest in held:
                break
            if version.digest != later and not self._was_inside_a_push(version):
                break
        return position

    def _was_inside_a_push(self, version: _Version) -> bool:
        if self._ledger.was_inside_a_push(version.commit, version.digest):
            return True
        return version.commit not in self._first_parents and version.digest not in self._merged

    @cached_property
    def _first_parents(self) -> set[str]:
        return set(self._objects.repository.text("rev-list", "--first-parent", self._tip).split())

    @cached_property
    def _merged(self) -> set[str]:
        """The arms that the branch itself had, as opposed to the branches merged into it."""
        versions = _versions(self._objects, self._suite, self._tip, "--first-parent")
        return {version.digest for version in islice(versions, LOOKBACK)}

    def _parents(self, position: int) -> Iterator[int]:
        for parent in self._read[position].parents:
            yield from islice((at for at, v in self._after(position) if v.commit == parent), 1)

    def _positions(self, wanted: set[str | None], start: int) -> dict[str | None, int | None]:
        """Where each arm was last seen among a version's ancestors. None stands for no arm."""
        found: dict[str | None, int | None] = {}
        digest, ancestors = self._read[start].digest, set(self._read[start].parents)
        others = set[str]()  # the ancestors of those that have another arm
        for position, version in self._after(start) if wanted else ():
            if version.commit not in ancestors:
                continue
            if version.digest == digest and version.commit in others:
                return found  # older receipts are about the last time that it shipped
            ancestors.update(version.parents)
            others.update(version.parents if version.digest != digest else ())
            if version.digest in wanted:
                found.setdefault(version.digest, position)
            if len(found) == len(wanted):
                return found
        return found | ({None: None} if None in wanted and not self._at(start + LOOKBACK) else {})

    def _judged(
        self, receipts: list[Receipt], versions: list[_Version]
    ) -> tuple[Shipped | None, Receipt] | None:
        """Only receipts on the tests that one of these commits has can have let the arm ship."""
        commits = {
            digest: each.commit
            for each in reversed(versions)
            if each.suite and (digest := self._bench_digest(each.suite))
        }
        receipts = without_excused([each for each in receipts if each.bench_digest in commits])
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
            each.bench_digest != self._bench_digest(self._suite)
            and is_in_lapse(self._objects, self._suite, commits[each.bench_digest])
            for each in receipts
        )
        return None if all(lapsed) else "pass", gravest

    def _bench_digest(self, suite: TrackedSuite) -> str | None:
        """Most commits edit only the prompt, and reading a large dataset for each would be slow."""
        for known in self._benches:
            paths = _bench_inputs(known) if known.path == suite.path else ()
            if paths and all(known.source.stamp(p) == suite.source.stamp(p) for p in paths):
                return known.bench_digest
        if suite.fault(bench=True):
            return None
        self._benches.append(suite)
        return suite.bench_digest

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


def _shared_versions(objects: Objects, suite: TrackedSuite, tip: str) -> Iterator[_Version]:
    """One command asks for rollbacks and for slow decay. Receipts may arrive in between."""
    try:
        yield from copy(_reading(objects, suite, tip))
    except PromptdiffError:
        _reading.cache_clear()  # or the next reader would find a history that ends here
        raise


@lru_cache(maxsize=64)
def _reading(objects: Objects, suite: TrackedSuite, tip: str) -> Iterator[_Version]:
    return tee(_versions(objects, suite, tip), 1)[0]


def _versions(
    objects: Objects, suite: TrackedSuite, tip: str, walk: str = "--simplify-merges"
) -> Iterator[_Version]:
    """Newest first, following renames. Where there was no suite, a later one's keys are used."""
    later, inputs, seen = Suites(suite.source), _inputs(suite), set()
    pending = _commits(objects, tip, inputs, walk)
    while pending:
        commit, parents = pending.popitem()
        then = side_at(objects, commit).suites
        change = matched(then, later, suite)
        earlier = change.earlier if change.earlier and not change.earlier.fault() else None
        if earlier:
            later, suite = then, earlier
        if not (more := _inputs_before(objects, commit, later, suite)) <= inputs:
            inputs |= more
            commits = _commits(objects, tip, inputs, walk)
            pending = {c: p for c, p in commits.items() if c not in seen}
            parents = pending.pop(commit, parents)
        seen.add(commit)
        if change.baseline and change.baseline_digest:
            yield _Version(commit, parents, change.baseline, change.baseline_digest, earlier)


def _inputs_before(objects: Objects, commit: str, suites: Suites, suite: TrackedSuite) -> set[str]:
    """What the suite was called and what it read before this commit, if that edited it."""
    if (parent := objects.first_parent(commit)) is None:
        return set()
    before = side_at(objects, parent).suites
    files = (suite.path, *suite.file.extended)
    if all(before.source.stamp(path) == suite.source.stamp(path) for path in files):
        return set()
    earlier = matched(before, suites, suite).earlier
    return {earlier.path, *earlier.arm_inputs} if earlier else set()


def _inputs(suite: TrackedSuite) -> set[str]:
    tests = () if suite.fault(bench=True) else (*suite.file.extended, *suite.bench.paths)
    return {suite.path, *suite.arm_inputs, *tests}


def _bench_inputs(suite: TrackedSuite) -> set[str]:
    """With the paths that were only looked for."""
    own = {suite.path, *suite.file.extended, *suite.bench.paths}
    return own | (suite.consulted - set(suite.arm.paths))


def _commits(objects: Objects, tip: str, paths: set[str], walk: str) -> dict[str, list[str]]:
    """Oldest first, with parents. --simplify-merges lists both sides of a merge that kept one."""
    command = ("rev-list", walk, "--topo-order", "--reverse", "--parents", tip, "--")
    listing = objects.repository.text("--literal-pathspecs", *command, *(p or "." for p in paths))
    return {commit: parents for commit, *parents in map(str.split, listing.splitlines())}

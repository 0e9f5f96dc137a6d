"""Finds the hunks that cause a failure. A variant is the set of hunks that are applied."""

import math
from dataclasses import dataclass, field
from itertools import combinations, islice
from statistics import fmean
from typing import NamedTuple

from promptdiff.authoring.search.asking import Answers, Ask, Search, together
from promptdiff.authoring.search.trials import MOST_SAMPLES, Contrast, Trial, smoothed, tally
from promptdiff.gating.evidence import COST, LATENCY, TASK_SUCCESS, Observation

Hunks = frozenset[int]

_QUICK, _FIRM = 50, 2000  # odds: for a step of the search, and for what it reports
_SIZES = (4, 8, 16, MOST_SAMPLES)
_LEAST_DROP = 0.15
_SIGNIFICANCE = 0.01
_ATTEMPTS = 4
_MOST_GROUPS = 32  # of hunks that may depend on each other


class Symptom(NamedTuple):
    """A scenario or row that got worse, or a metric on the scenarios where it moved most."""

    name: str
    cases: tuple[int, ...]
    metric: str = TASK_SUCCESS
    is_proven: bool = True  # False for a row, which may have flipped by chance


@dataclass
class Causes:
    """What has been found so far. It stays valid if the search is stopped."""

    hunks: int
    found: dict[Hunks, list[str]] = field(default_factory=dict)  # each with the symptoms it causes
    cured: list[str] = field(default_factory=list)  # seen to pass with every cause undone
    not_reproduced: list[str] = field(default_factory=list)
    unexplained: list[str] = field(default_factory=list)

    @property
    def guilty(self) -> Hunks:
        return frozenset().union(*self.found)

    @property
    def innocent(self) -> Hunks:
        return frozenset(range(self.hunks)) - self.guilty


def most_samples(hunks: int, cases: int) -> int:
    """If each case has one cause, and no test of it is clear."""
    tests = 5 + math.ceil(math.log2(max(hunks, 1)))
    return tests * MOST_SAMPLES * cases


def find_causes(causes: Causes, symptoms: list[Symptom]) -> Search[None]:
    measured: dict[Symptom, Trial] = {}

    def measure(symptom: Symptom) -> Search[None]:
        if trial := (yield from _trial_of(symptom, causes.innocent)):
            measured[symptom] = trial

    yield from together(map(measure, symptoms))
    causes.not_reproduced = [each.name for each in symptoms if each not in measured]
    trials = {each.name: measured[each] for each in symptoms if each in measured}
    settled = None
    # Undoing the cause of a later symptom changes the prompt that an earlier one was cleared on.
    while settled != causes.guilty:
        settled, causes.cured = causes.guilty, []
        for name, trial in trials.items():
            if name not in causes.unexplained:
                is_cured = yield from _explain(causes, name, trial)
                (causes.cured if is_cured else causes.unexplained).append(name)

    def attribute(cause: Hunks, name: str) -> Search[None]:
        if len(causes.found) == 1 or (yield from trials[name].fails(cause, _FIRM)):
            causes.found[cause].append(name)

    pairs = [(cause, name) for cause, names in causes.found.items() for name in causes.cured]
    yield from together(attribute(c, name) for c, name in pairs if name not in causes.found[c])


def _explain(causes: Causes, name: str, trial: Trial) -> Search[bool]:
    while fails := (yield from trial.fails(causes.innocent, _FIRM)):
        if not (cause := (yield from _confirmed_cause(trial, causes.innocent))):
            return False
        causes.found[cause] = [name]
    return fails is False


def _confirmed_cause(trial: Trial, failing: Hunks) -> Search[Hunks | None]:
    """A wrong step is caught by the firm tests, whose samples then steer the next attempt."""
    for attempt in range(_ATTEMPTS):
        cause = yield from _smallest_failing(trial, sorted(failing), _QUICK * 10**attempt)
        if confirmed := (yield from _confirmed(trial, cause)):
            return confirmed
    return None


def _confirmed(trial: Trial, cause: Hunks) -> Search[Hunks | None]:
    """Hunks that cannot be built apart may have no part in it. They are left out as a group."""
    if not (cause and (yield from trial.fails(cause, _FIRM))):
        return None
    bound = []
    for hunk in sorted(cause):
        if fails := (yield from trial.fails(cause - {hunk}, _FIRM)):
            return None
        if fails is None:
            bound.append(hunk)
    sizes = dict.fromkeys([len(bound), *range(2, len(bound))]) if bound[1:] else ()
    groups = (group for size in sizes for group in combinations(bound, size))
    for group in islice(groups, _MOST_GROUPS):
        if smaller := (yield from _confirmed(trial, cause.difference(group))):
            return smaller
    return cause


def _smallest_failing(trial: Trial, hunks: list[int], odds: float) -> Search[Hunks]:
    """Bisects for the first hunk that completes a failure, then among those before it."""
    needed: Hunks = frozenset()
    while hunks:
        passing, failing = 0, len(hunks)
        while failing - passing > 1:
            middle = (passing + failing) // 2
            if (yield from trial.fails(needed.union(hunks[:middle]), odds)):
                failing = middle
            else:
                passing = middle
        needed, hunks = needed | {hunks[passing]}, hunks[:passing]
        if (yield from trial.fails(needed, odds)):
            break
    return needed


def _trial_of(symptom: Symptom, every_hunk: Hunks) -> Search[Trial | None]:
    """A sample is good if it lies on the old prompt's side of the midpoint between the two."""
    cases, sign = symptom.cases, -1 if symptom.metric in (COST, LATENCY) else 1
    midpoints: dict[int, float] = {}

    def amount(sample: Observation) -> float:
        return sign * (sample.value(symptom.metric) or 0.0)

    def is_good(case: int, sample: Observation) -> bool:
        if symptom.metric == TASK_SUCCESS:
            return sample.passed
        return amount(sample) > midpoints[case]

    for size in _SIZES:
        ends: tuple[Hunks, Hunks] = (frozenset(), every_hunk)
        answers: Answers = yield [Ask(end, case, size) for end in ends for case in cases]
        olds, news = answers[: len(cases)], answers[len(cases) :]
        for case, old, new in zip(cases, olds, news, strict=True):
            midpoints[case] = fmean(map(amount, (old or []) + (new or []))) if old or new else 0.0
        before, after = tally(cases, olds, is_good), tally(cases, news, is_good)
        if before is None or after is None:
            return None
        found = Contrast(before, after)
        if found.drop <= _LEAST_DROP and (size > _SIZES[1] or not symptom.is_proven):
            return None
        if found.drop > 0 and found.p <= _SIGNIFICANCE:
            break
    return Trial(cases, is_good, smoothed(found.good), smoothed(found.broken))

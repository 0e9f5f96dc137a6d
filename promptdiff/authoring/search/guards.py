"""Finds the instructions that a scenario depends on. A variant is the set that is removed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from promptdiff.authoring.search.asking import Ask, Search, together
from promptdiff.authoring.search.trials import (
    MOST_SAMPLES,
    PROOF_SIZES,
    IsGood,
    Trial,
    contrast,
    smoothed,
    tally,
)
from promptdiff.gating.evidence import Observation

WHOLE: frozenset[int] = frozenset()

_QUICK, _FIRM = 10, 100  # odds: for a step of the search, and for clearing a group
_LEAST_PASS_RATE = 0.5
_BROKEN = 0.2  # of its usual rate: what a scenario is taken to pass at without its instruction
_SCORE_MARGIN = 0.1


class Case(NamedTuple):
    number: int
    runs: int = PROOF_SIZES[0][0]  # on the whole prompt, before any search
    scores: tuple[str, ...] = ()  # the metrics that a gate reads, beside its passes
    compares: bool = False  # it is scored against the whole prompt, and so loses half the time


@dataclass
class Guards:
    """What has been found so far. It stays valid if the search is stopped."""

    guarded: dict[int, list[int]] = field(default_factory=dict)  # by instruction: its cases
    cleared: dict[int, set[int]] = field(default_factory=dict)  # by case: what it does not need
    failing: list[int] = field(default_factory=list)  # cases that the whole prompt mostly fails
    unremovable: set[int] = field(default_factory=set)

    def is_cleared(self, instruction: int, cases: Sequence[Case]) -> bool:
        able = (case.number for case in cases if case.number not in self.failing)
        return all(instruction in self.cleared.get(case, ()) for case in able)


def most_samples(instructions: int, cases: int) -> int:
    """If every instruction must be tracked down alone, and no test is clear."""
    tests = 2 + math.ceil(math.log2(max(instructions, 1)))
    return cases * MOST_SAMPLES * (1 + instructions * tests)


def find_guards(
    guards: Guards,
    instructions: Sequence[int],
    cases: Sequence[Case],
    hints: Mapping[int, Sequence[int]],
) -> Search[None]:
    """`hints` are what each case guarded in an earlier version. Those are tried first."""
    if not instructions or not cases:
        return
    answers = yield [Ask(WHOLE, case.number, case.runs) for case in cases]
    answers = yield [
        Ask(WHOLE, case.number, case.runs * (2 if _are_mixed(samples or []) else 1))
        for case, samples in zip(cases, answers, strict=True)
    ]
    searches = []
    for case, samples in zip(cases, answers, strict=True):
        is_good = _standard(case, samples or [])
        usual = tally([case.number], [samples], is_good)
        if usual and usual.rate > _LEAST_PASS_RATE:
            rate = min(smoothed(usual), 0.5 if case.compares else 1)
            searches.append(_CaseSearch(guards, case.number, is_good, rate))
        else:
            guards.failing.append(case.number)
    yield from together(
        search.try_alone(hint)
        for search in searches
        for hint in hints.get(search.case, ())
        if hint in instructions
    )
    # Neighbours go apart, as a rule and its exception may cancel out when both are removed.
    pools = (instructions[::2], instructions[1::2])
    # The first goes alone, so that what every scenario needs is found only once.
    for wave in (searches[:1], searches[1:]):
        yield from together(search.sift(pool) for search in wave for pool in pools)


class _CaseSearch:
    def __init__(self, guards: Guards, case: int, is_good: IsGood, rate: float) -> None:
        self.case, self._guards, self._is_good = case, guards, is_good
        self._trial = Trial([case], is_good, rate, rate * _BROKEN)
        self._cleared = guards.cleared.setdefault(case, set())

    def sift(self, pool: Sequence[int]) -> Search[None]:
        while pool := list(filter(self._is_open, pool)):
            if (yield from self._clears(pool)):
                return
            group, spared = pool, []
            while len(group) > 1 and all(map(self._is_open, group)):
                half, rest = group[: len(group) // 2], group[len(group) // 2 :]
                if (yield from self._trial.fails(frozenset(half), _QUICK)) is False:
                    spared.append(half)
                    group = rest
                else:
                    group = half
            if all(map(self._is_open, group)):
                yield from self.try_alone(group[0])
                # A step was wrong, or it takes several removals to break the scenario.
                for half in spared if group[0] in self._cleared else ():
                    yield from self._clears(half)

    def try_alone(self, instruction: int) -> Search[None]:
        found = yield from contrast(WHOLE, frozenset([instruction]), self.case, self._is_good)
        if found is None:
            self._guards.unremovable.add(instruction)
        elif found.is_proven:
            self._guards.guarded.setdefault(instruction, []).append(self.case)
        else:
            self._cleared.add(instruction)

    def _clears(self, group: Sequence[int]) -> Search[bool]:
        if passes := (yield from self._trial.fails(frozenset(group), _FIRM)) is False:
            self._cleared.update(group)
        return passes

    def _is_open(self, instruction: int) -> bool:
        known = (self._cleared, self._guards.guarded, self._guards.unremovable)
        return not any(instruction in each for each in known)


def _are_mixed(samples: list[Observation]) -> bool:
    return len({sample.passed for sample in samples}) > 1


def _standard(case: Case, usual: list[Observation]) -> IsGood:
    """A good sample passes, and scores about as well as the whole prompt's worst that passed."""
    floors = {
        name: min((each.scores.get(name, 0.0) for each in usual if each.passed), default=0.0)
        for name in case.scores
    }
    return lambda _, sample: (
        sample.passed
        and all(sample.scores.get(name, 0.0) >= low - _SCORE_MARGIN for name, low in floors.items())
    )

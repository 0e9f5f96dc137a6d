"""The two questions that a search asks about a variant, each answered in as few calls as it can."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from promptdiff.authoring.search.asking import Ask, Search
from promptdiff.gating.evidence import Observation
from promptdiff.gating.findings import Tally

IsGood = Callable[[int, Observation], bool]  # of a case's sample

MOST_SAMPLES = 24
PROOF_SIZES = ((6, 4), (6, 6), (10, 10), (16, 16), (MOST_SAMPLES, MOST_SAMPLES))
PROOF_P = 0.01
LEAST_DROP = 0.4
_HOPELESS_DROP = 0.25


class Trial:
    """Wald's sequential test, between the rate of a good prompt and that of a broken one."""

    def __init__(self, cases: Sequence[int], is_good: IsGood, good: float, broken: float) -> None:
        self._cases, self._is_good = cases, is_good
        self._for_failure = math.log((1 - broken) / (1 - good))
        self._for_pass = math.log(good / broken)
        self._drawn: dict[Hashable, int] = {}

    def fails(self, variant: Hashable, odds: float) -> Search[bool | None]:
        """Draws until one answer is `odds` times as likely. None if it cannot be built."""
        bar, cases = math.log(odds), self._cases
        total, evidence = self._drawn.get(variant, 0), 0.0
        total = total or self._more(bar, evidence)
        while True:
            answers = yield [Ask(variant, case, total) for case in cases]
            if (found := tally(cases, answers, self._is_good)) is None:
                return None
            self._drawn[variant] = total
            failures = found.runs - found.passes
            evidence = failures * self._for_failure - found.passes * self._for_pass
            if abs(evidence) >= bar or total >= MOST_SAMPLES:
                return evidence > 0
            total = min(total + self._more(bar, evidence), MOST_SAMPLES)

    def _more(self, bar: float, evidence: float) -> int:
        """The fewest samples of each case that could settle it."""
        fewest = min((bar - evidence) / self._for_failure, (bar + evidence) / self._for_pass)
        return min(math.ceil(fewest / len(self._cases)), MOST_SAMPLES)


class Contrast(NamedTuple):
    good: Tally
    broken: Tally

    @property
    def drop(self) -> float:
        return self.good.rate - self.broken.rate

    @property
    def p(self) -> float:
        from promptdiff.gating.statistics.fisher import fisher_p

        return fisher_p(*self.good, *self.broken)

    @property
    def is_proven(self) -> bool:
        return self.drop >= LEAST_DROP and self.p <= PROOF_P


def contrast(
    good: Hashable, broken: Hashable, case: int, is_good: IsGood, skip: int = 0
) -> Search[Contrast | None]:
    """Draws until a drop is proven or unlikely. The first `skip` samples do not count."""
    for sizes in PROOF_SIZES:
        answers = yield [Ask(v, case, skip + n) for v, n in zip((good, broken), sizes, strict=True)]
        before, after = (tally([case], [each and each[skip:]], is_good) for each in answers)
        if before is None or after is None:
            return None
        found = Contrast(before, after)
        if found.is_proven or found.drop <= _HOPELESS_DROP * (after.runs > PROOF_SIZES[0][1]):
            break
    return found


def tally(
    cases: Sequence[int], answers: Sequence[list[Observation] | None], is_good: IsGood
) -> Tally | None:
    if None in answers:
        return None
    both = zip(cases, answers, strict=True)
    good = [is_good(case, sample) for case, samples in both for sample in samples or ()]
    return Tally(sum(good), len(good))


def smoothed(found: Tally) -> float:
    """A rate that is neither 0 nor 1, since a few samples cannot show either."""
    return (found.passes + 0.5) / (found.runs + 1)

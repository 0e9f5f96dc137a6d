"""The screen: how far the proposed arm's samples fall short of what history leads one to expect.

It only decides where to draw pairs. A wrong history can cost calls or a catch, but no false block.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from promptdiff.gating.evidence import FADE, Case, Design, History
from promptdiff.gating.findings import Decline, Tally
from promptdiff.gating.sequential.samples import Samples
from promptdiff.gating.statistics.fisher import fisher_drop_p, surprise

Floats = NDArray[np.float64]

# The true pass rates considered: quantiles of Beta(1, 0.3), as most scenarios nearly always pass.
RATES = np.minimum(1 - (1 - (np.arange(32) + 0.5) / 32) ** (1 / 0.3), 0.999)
HISTORY_IS_WRONG = 0.02  # the chance of that, before any sample
LOWEST_RATE_WATCHED = 0.3
DROP_TIMES_RUNS = 1.5  # five runs look for a drop of 30 points
WELL_KNOWN_RUNS, USUALLY_PASSES = 10, 0.7
CONTRADICTION_P, CONTRADICTION_Z = 0.0003, 3.3
SAME_RATE_P, FIXED_P = 0.005, 0.1
OWN_RECORD_P = 0.05


class Screen:
    """Evidence is the log of a Bayes factor: for a drop, against no change."""

    def __init__(self, design: Design, samples: Samples, cases: Sequence[int]) -> None:
        self.own_drop: dict[int, float] = {}  # evidence that this scenario fell by much
        self.common_drop: dict[int, float] = {}  # its evidence that all scenarios fell a little
        self._design, self._samples, self._cases = design, samples, cases
        self._contradicted: set[int] = set()
        runs = np.array([design.cases[case].runs for case in cases])[:, None]
        drop = np.clip(DROP_TIMES_RUNS / runs, 0.03, 0.5)
        self._after_own_drop = np.maximum(2 * RATES - 1 - drop, RATES / 4)
        self._after_common_drop = np.maximum(RATES - drop / 3, RATES / 2)

    def history(self, case: int) -> History:
        return History() if case in self._contradicted else self._design.cases[case].history

    def update(self) -> None:
        if not self._cases:
            return
        old = [self._samples.tallies(case)[0] for case in self._cases]
        new = [self._samples.tallies(case)[1] for case in self._cases]
        self._check_history(old)
        recalled = _log_likelihood([self.history(case)[:2] for case in self._cases], RATES)
        prior = np.exp(recalled - _log_sum(recalled)[:, None])
        prior = (1 - HISTORY_IS_WRONG) * prior + HISTORY_IS_WRONG / len(RATES)
        belief = np.log(prior) + _log_likelihood(old, RATES)
        unchanged = _log_sum(belief + _log_likelihood(new, RATES))
        watched = np.where(RATES >= LOWEST_RATE_WATCHED, belief, -np.inf)
        own = _log_sum(watched + _log_likelihood(new, self._after_own_drop)) - unchanged
        common = _log_sum(belief + _log_likelihood(new, self._after_common_drop)) - unchanged
        self.own_drop = dict(zip(self._cases, own.tolist(), strict=True))
        self.common_drop = dict(zip(self._cases, common.tolist(), strict=True))

    def may_be_fixed(self, case: int) -> bool:
        """Whether a flaky scenario has passed every time, but not yet often enough to be sure."""
        passes, runs, _, _ = self.history(case)
        new = self._samples.tallies(case)[1]
        if runs < WELL_KNOWN_RUNS or passes / runs > USUALLY_PASSES or new.rate < 1:
            return False
        return (
            new.runs < 2 * WELL_KNOWN_RUNS and SAME_RATE_P < surprise(*new, passes, runs) < FIXED_P
        )

    def decline(self) -> Decline | None:
        """Where fresh samples of the baseline are clearly worse than its history."""
        cases = [self._design.cases[case] for case in sorted(self._contradicted)]
        fresh = [self._samples.tallies(case)[0] for case in sorted(self._contradicted)]
        moves = [
            (case.name, case.history.passes / case.history.runs, now)
            for case, now in zip(cases, fresh, strict=True)
            if now.runs
        ]
        runs = sum(now.runs for _, _, now in moves)
        expected = sum(was * now.runs for _, was, now in moves)
        passes = sum(now.passes for _, _, now in moves)
        if passes >= expected or _earlier_edits_explain(cases, fresh):
            return None
        fallen = sorted(moves, key=lambda move: move[2].rate - move[1])
        names = [name for name, was, now in fallen if now.rate < was]
        return Decline(names, expected / runs, passes / runs)

    def history_after(self, case: int, *, failed: bool) -> tuple[float, float]:
        """What to expect of the proposed arm, once it is the baseline."""
        history, (old, new) = self.history(case), self._samples.tallies(case)
        if self._design.cases[case].same_request:  # these are the samples that it had before
            return history[:2] if history.runs else new
        passes, runs = FADE * (history.passes + old.passes), FADE * (history.runs + old.runs)
        if failed or surprise(*new, *(history[:2] if history.runs else old)) <= SAME_RATE_P:
            return new
        return passes + new.passes, runs + new.runs

    def _check_history(self, fresh: list[Tally]) -> None:
        shortfall = variance = 0.0
        for case, now in zip(self._cases, fresh, strict=True):
            passes, runs, _, _ = self.history(case)
            if not (runs and now.runs):
                continue
            if surprise(*now, passes, runs) < CONTRADICTION_P:
                self._contradicted.add(case)
                continue
            rate = (passes + 0.5) / (runs + 1)
            shortfall += now.runs * rate - now.passes
            variance += now.runs * rate * (1 - rate) * (1 + now.runs / (runs + 1))
        if shortfall > CONTRADICTION_Z * math.sqrt(variance) + 1:
            self._contradicted.update(case for case in self._cases if self.history(case).runs)


def _earlier_edits_explain(cases: Sequence[Case], fresh: Sequence[Tally]) -> bool:
    """A history includes earlier arms, so the baseline's own record must have been better too."""
    known = [
        (case.history.own_passes, case.history.own_runs, *now)
        for case, now in zip(cases, fresh, strict=True)
        if case.history.own_runs and now.runs
    ]
    return bool(known) and fisher_drop_p(*map(sum, zip(*known, strict=True))) > OWN_RECORD_P


def _log_likelihood(counts: Sequence[tuple[float, float]], rates: Floats) -> Floats:
    """A row for each scenario's passes and runs, and a column for each rate."""
    passes, runs = np.array(counts, dtype=float).T[:, :, None]
    logs: Floats = passes * np.log(rates) + (runs - passes) * np.log1p(-rates)
    return logs


def _log_sum(logs: Floats) -> Floats:
    best = logs.max(axis=1)
    sums: Floats = best + np.log(np.exp(logs - best[:, None]).sum(axis=1))
    return sums

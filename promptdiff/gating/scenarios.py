"""Each scenario on its own: did it regress, meet its target, reach its minimum?"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import count
from typing import NamedTuple

from scipy.special import bdtr

from promptdiff.gating.evidence import Evidence, Interval, ScenarioFinding, ScenarioStatus
from promptdiff.gating.fisher import drop_p, fisher_p
from promptdiff.gating.policy import Tolerance, exceeds
from promptdiff.gating.series import Z_95

FAIL_LEVEL = 0.004  # shared among the scenarios that the edit reaches
# A drop is followed up while its p is under these: after the first round, the second, any later.
DOUBT_LEVELS = (0.3, 0.15, 0.05)
GAIN_LEVEL = 0.05
MINIMUM_LEVEL = 0.01
FLAT_TARGET_RUNS = 12  # a target whose samples all agree this often gets no more


class Tally(NamedTuple):
    """Passes in each arm, out of `total`."""

    before: int
    after: int
    total: int


class Standing(NamedTuple):
    status: ScenarioStatus
    failed: bool = False
    in_doubt: bool = False  # more samples could change it


@dataclass(frozen=True, kw_only=True)
class ScenarioRule:
    tolerance: Tolerance | None  # that of task_success; without one, drops are only reported
    reached: int  # how many scenarios the edit reaches
    strict: bool
    has_baseline: bool

    @cached_property
    def level(self) -> float:
        return FAIL_LEVEL / max(self.reached, 1)

    @cached_property
    def runs_to_prove_collapse(self) -> int:
        return next(runs for runs in count(1) if drop_p(runs, runs, 0, runs) < self.level)

    def standing(self, scenario: Evidence, tally: Tally, repeats_done: int) -> Standing:
        if not self.has_baseline:
            standing = Standing("measured")
        elif scenario.target:
            standing = _claim(tally)
        else:
            standing = self._guard(tally, repeats_done)
        minimum = scenario.min_pass_rate
        if minimum is None or not exceeds(minimum, tally.after / tally.total):
            return standing
        could_be_chance = bool(bdtr(tally.after, tally.total, minimum) > MINIMUM_LEVEL)
        return Standing("below_minimum", failed=True, in_doubt=could_be_chance)

    def finding(
        self, name: str, tally: Tally, standing: Standing, bypassed: bool
    ) -> ScenarioFinding:
        return ScenarioFinding(
            name=name,
            status=standing.status,
            verdict="fail" if standing.failed else "pass",
            p=_two_tailed(tally) if self.has_baseline else None,
            interval=_newcombe(tally) if self.has_baseline else None,
            bypassed=bypassed,
        )

    def _guard(self, tally: Tally, repeats_done: int) -> Standing:
        before, after, total = tally
        if after == before:
            return Standing("unchanged")
        if after > before:
            return Standing("improved" if _two_tailed(tally) <= GAIN_LEVEL else "noise")
        p = drop_p(before, total, after, total)
        proven = p < self.level
        status: ScenarioStatus = "regressed" if proven else "noise"
        if self.tolerance is None:
            return Standing(status)
        drop, allowance = (before - after) / total, self.tolerance.allowance(before / total)
        if proven and exceeds(drop, allowance + self.tolerance.noise):
            return Standing("regressed", failed=True)
        if self.strict and exceeds(drop, allowance):
            return Standing("regressed", failed=True, in_doubt=True)
        suspect = p < DOUBT_LEVELS[min(repeats_done, len(DOUBT_LEVELS) - 1)]
        return Standing(status, in_doubt=suspect and -_newcombe(tally).low > allowance)


def _claim(tally: Tally) -> Standing:
    before, after, total = tally
    proven = _two_tailed(tally) <= GAIN_LEVEL
    if after > before:
        return Standing("target_met" if proven else "target_unproven", in_doubt=not proven)
    flat = before == after and before in (0, total) and total >= FLAT_TARGET_RUNS
    status: ScenarioStatus = "target_no_gap" if before == total else "target_missed"
    return Standing(status, failed=True, in_doubt=not (proven or flat))


def _two_tailed(tally: Tally) -> float:
    return fisher_p(tally.before, tally.total, tally.after, tally.total)


@lru_cache(maxsize=4096)
def _newcombe(tally: Tally) -> Interval:
    """Newcombe's interval for a difference of two rates. It has width even at 0 of n and n of n."""
    before_down, before_up = _wilson_margins(tally.before, tally.total)
    after_down, after_up = _wilson_margins(tally.after, tally.total)
    change = (tally.after - tally.before) / tally.total
    return Interval(
        low=change - math.hypot(after_down, before_up),
        high=change + math.hypot(after_up, before_down),
    )


def _wilson_margins(passes: int, total: int) -> tuple[float, float]:
    rate, padded = passes / total, total + Z_95**2
    centre = (passes + Z_95**2 / 2) / padded
    half = Z_95 * math.sqrt(passes * (1 - rate) + Z_95**2 / 4) / padded
    return rate - (centre - half), centre + half - rate

"""Targets and minimum pass rates: what a scenario or a dataset claims, beyond being no worse."""

from typing import NamedTuple

from scipy.special import bdtr

from promptdiff import limits
from promptdiff.gating.findings import ScenarioStatus, Tally
from promptdiff.gating.policy import exceeds

SIGNIFICANCE = 0.05
MINIMUM_LEVEL = 0.01
FLAT_TARGET_RUNS = 12  # a target whose samples all agree this often gets no more


class Claim(NamedTuple):
    status: ScenarioStatus
    failed: bool
    in_doubt: bool  # more samples could change it


def target(before: Tally, after: Tally, p: float) -> Claim:
    proven = p <= SIGNIFICANCE
    if after.rate > before.rate:
        return Claim("target_met" if proven else "target_unproven", False, not proven)
    flat = before.rate == after.rate in (0, 1) and after.runs >= FLAT_TARGET_RUNS
    status: ScenarioStatus = "target_no_gap" if before.rate == 1 else "target_missed"
    return Claim(status, True, not (proven or flat))


def below_minimum(after: Tally, minimum: float | None) -> Claim | None:
    if minimum is None or not exceeds(minimum, after.rate):
        return None
    could_be_chance = bool(bdtr(after.passes, after.runs, minimum) > MINIMUM_LEVEL)
    return Claim("below_minimum", True, could_be_chance)


def status_of(before: Tally, after: Tally, p: float, *, cleared: bool) -> ScenarioStatus:
    """Of what claims nothing and has not failed. `cleared`: the rule looked, and found no drop."""
    if after.rate == before.rate:
        return "unchanged"
    if p > SIGNIFICANCE or (cleared and after.rate < before.rate):
        return "noise"
    return "improved" if after.rate > before.rate else "regressed"


def next_runs(runs: int) -> int:
    return 2 * runs + 4


def most_runs(runs: int, repeats: int) -> int:
    """A claim in doubt gets up to `repeats` more rounds."""
    return min(((runs + 4) << repeats) - 4, runs + limits.RUNS)

"""A simulated production: a run of edits, each also screened against the arms before it."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from benchmarks.simulation import Prompt, Trial, evaluate, run
from promptdiff.gating.evidence import Case, Count, Design
from promptdiff.gating.findings import Conclusion
from promptdiff.gating.policy import SUITE_POLICY
from promptdiff.gating.sequential.experiment import Experiment
from promptdiff.gating.sequential.levels import MOST_ARMS, Level, suspicions
from promptdiff.gating.sequential.recheck import Recheck


def level_of(conclusion: Conclusion, side: str) -> Level:
    """What a receipt holds of the `before` or the `after` side."""
    counts = {
        each.name: Count(
            *tally,
            rows=len(each.rows.drawn) if each.rows else 0,
            history=each.history if side == "after" else None,
        )
        for each in conclusion.scenarios
        if (tally := getattr(each, side)).runs
    }
    values = ((each.metric, getattr(each, side)) for each in conclusion.metrics)
    return Level(counts, {name: value for name, value in values if value is not None})


@dataclass
class Shipped:
    prompt: Prompt
    level: Level


class Production:
    """It starts with a prompt that has no receipt. An edit ships unless it is blocked."""

    def __init__(self, cases: Sequence[Case], first: Prompt, rng: random.Random) -> None:
        self._cases, self._rng = cases, rng
        self._arms = [Shipped(first, Level())]  # newest first

    def push(self, new: Prompt) -> Trial:
        trial = evaluate(self._cases, self._arms[0].prompt, new, self._rng)
        if trial.blocked:
            return trial
        now, arms = level_of(trial.conclusion, "after"), self._arms[:MOST_ARMS]
        levels = [each.level for each in arms]
        levels[0] = levels[0].filled_from(level_of(trial.conclusion, "before"))
        intervals = {each.metric: each.interval for each in trial.conclusion.metrics}
        suspected = suspicions(now, levels, SUITE_POLICY, intervals)
        for each in suspected:
            cases = [
                case._replace(history=each.histories[case.dataset or case.name])
                for case in self._cases
                if (case.dataset or case.name) in each.histories
            ]
            design = Design(
                cases, each.policy(SUITE_POLICY), suites=len(suspected), best_of=len(arms)
            )
            numbers = [
                n for n, c in enumerate(self._cases) if (c.dataset or c.name) in each.histories
            ]
            second = run(
                lambda observe, design=design: Experiment(design, observe),
                *(arms[each.arm].prompt, new, self._rng, numbers),
            )
            levels[each.arm] = levels[each.arm].corrected_by(level_of(second.conclusion, "before"))
            trial = replace(second if second.blocked else trial, calls=trial.calls + second.calls)
        if not trial.blocked:
            self._arms = [Shipped(new, now), *map(Shipped, (each.prompt for each in arms), levels)]
        return trial

    def recheck(self, rates: Sequence[float]) -> Trial:
        """Of the newest arm, on a model that now has these rates."""
        design, (newest, *_) = Design(self._cases, SUITE_POLICY, has_baseline=False), self._arms
        now = replace(newest.prompt, rates=rates, cache={})
        return run(
            lambda observe: Recheck(design, newest.level.counts, observe), now, now, self._rng
        )

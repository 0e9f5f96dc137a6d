"""Simulated prompts, and a stand-in for the engine that drives the product's decision code."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count
from statistics import NormalDist

from promptdiff.gating.evidence import Case, Design, History, Observation, Observe, Series
from promptdiff.gating.findings import Conclusion
from promptdiff.gating.policy import SUITE_POLICY, GatePolicy
from promptdiff.gating.sequential.experiment import Experiment
from promptdiff.gating.sequential.recheck import Recheck

# Every scenario has a JSON grader and a judge. These shares of its failures upset them.
INVALID_JSON = 0.25
JUDGE_REJECTS = 0.5
_NORMAL = NormalDist()
_batches = count()


@dataclass
class Prompt:
    """One version of a prompt, with what the cache and the receipts hold for it."""

    rates: Sequence[float]  # each case's true pass rate
    cost_usd: float = 0.01
    fixed_cost_usd: float = 0.0  # the input's, which does not vary
    latency_ms: float = 2000.0
    sigma: float = 0.5  # of log cost and log latency
    cache: dict[int, list[Observation]] = field(default_factory=dict)
    history: dict[str, History] = field(default_factory=dict)
    failed_edits: set[str] = field(default_factory=set)

    def call(self, case: int, batch: str, rng: random.Random) -> Observation:
        passed = rng.random() < self.rates[case]
        # How a case fails depends on the case, so that a row that fails for good does so alike.
        way = rng.random() if 0 < self.rates[case] < 1 else case * 0.618 % 1
        return Observation(
            passed=passed,
            latency_ms=self.latency_ms * rng.lognormvariate(0, self.sigma),
            cost_usd=self.fixed_cost_usd + self.cost_usd * rng.lognormvariate(0, self.sigma),
            scores={
                "schema_validity": passed or way >= INVALID_JSON,
                "judge_score": passed or way < 1 - JUDGE_REJECTS,
            },
            batch=batch,
        )


@dataclass
class ScoredPrompt(Prompt):
    """Its `rates` are each row's score under a grader with `metric: quality`."""

    noise: float = 0.0

    def call(self, case: int, batch: str, rng: random.Random) -> Observation:
        score = min(max(rng.gauss(self.rates[case], self.noise), 0.0), 1.0)
        return super().call(case, batch, rng)._replace(passed=True, scores={"quality": score})


@dataclass
class PreferredPrompt(Prompt):
    """`picks` gives a row's: 0 for the old output, 0.5 for a tie and 1 for the new."""

    picks: Callable[[int], float] | None = None  # None for the old prompt

    def call(self, case: int, batch: str, rng: random.Random) -> Observation:
        seen = super().call(case, batch, rng)._replace(passed=True, scores={})
        if self.picks is None:
            return seen
        pick = self.picks(case)
        return seen._replace(scores={"preference": pick}, rival_scores={"preference": 1 - pick})


@dataclass
class Trial:
    conclusion: Conclusion
    calls: int

    @property
    def blocked(self) -> bool:
        return self.conclusion.verdict == "fail"


def named(size: int, runs: int = 5) -> list[Case]:
    return [Case(f"s{number}", runs, content=f"{number * 7 % size:06}") for number in range(size)]


def rows(size: int, rng: random.Random, groups: Sequence[str] = ()) -> list[Case]:
    """Each call gives the rows another order, as another file's content would."""
    return [
        Case(
            f"row {number}",
            1,
            dataset="rows",
            group=groups[number] if groups else None,
            content=f"{rng.random():.12f}",
        )
        for number in range(size)
    ]


def evaluate(
    cases: Sequence[Case],
    old: Prompt,
    new: Prompt,
    rng: random.Random,
    suites: int = 1,
    policy: GatePolicy = SUITE_POLICY,
) -> Trial:
    """Also leaves in the prompts what a real evaluation leaves in the cache and in a receipt."""
    design = Design(
        [case._replace(history=old.history.get(case.name, History())) for case in cases],
        policy,
        suites=suites,
        failed_before=frozenset(old.failed_edits),
    )
    trial = run(lambda observe: Experiment(design, observe), old, new, rng)
    new.history = {
        each.name: History(*each.history, *each.after)
        for each in trial.conclusion.scenarios
        if each.history
    }
    old.failed_edits.update(trial.conclusion.to_excuse)
    return trial


def run(
    start: Callable[[Observe], Experiment | Recheck],
    old: Prompt,
    new: Prompt,
    rng: random.Random,
    numbers: Sequence[int] = (),
) -> Trial:
    """If the rule has only some of the cases, `numbers` gives their places in the prompts."""
    batch, fresh, calls = str(next(_batches)), {}, 0
    numbers = numbers or range(len(new.rates))

    def held(case: int, series: Series) -> list[Observation]:
        if series in (Series.BASELINE, Series.PROPOSED):
            return (new if series.is_proposed else old).cache.setdefault(numbers[case], [])
        return fresh.setdefault((case, series), [])

    rule = start(lambda case, series, position: held(case, series)[position])
    while draws := rule.next_round():
        for case, series, total in draws:
            samples, prompt = held(case, series), new if series.is_proposed else old
            calls += max(total - len(samples), 0)
            samples += [prompt.call(numbers[case], batch, rng) for _ in range(total - len(samples))]
    return Trial(rule.conclude(), calls)


def reworded(rates: Sequence[float], rng: random.Random) -> list[float]:
    """A neutral rewording of a named scenario's prompt: each one's log odds move by N(0, 0.5)."""
    odds = (
        min(rate, 0.998) / (1 - min(rate, 0.998)) * rng.lognormvariate(0, 0.5) for rate in rates
    )
    return [each / (1 + each) for each in odds]


class Traffic:
    """Rows that differ in difficulty. Each rewording nudges every row, so some flip each way.

    A row passes with the chance Φ((ease + churn × nudge + level) / softness), where ease and nudge
    are standard normal. With no softness, that chance is 0 or 1, as at temperature 0.
    """

    def __init__(self, size: int, rng: random.Random, churn: float, softness: float = 0.0) -> None:
        self._ease = [rng.gauss(0, 1) for _ in range(size)]
        self._rng, self._churn, self._softness = rng, churn, softness

    def rates(self, mean: float) -> list[float]:
        level = _NORMAL.inv_cdf(mean) * math.hypot(1, self._churn, self._softness)
        scores = (ease + self._churn * self._rng.gauss(0, 1) + level for ease in self._ease)
        if self._softness:
            return [_NORMAL.cdf(score / self._softness) for score in scores]
        return [float(score > 0) for score in scores]

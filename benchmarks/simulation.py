"""A simulated model, and the edits that error_rates.py tries on it."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field

from promptdiff.gating import DEFAULT_POLICY
from promptdiff.gating.evidence import Evidence, Observation
from promptdiff.gating.sequential import Experiment

REFERENCE = (1, 1, 1, 0.98, 0.95, 0.95, 0.9, 0.9, 0.8, 0.6)
LATENCY_MS = 2000
COST_USD = 0.01
# Every scenario has a JSON grader and a judge. These shares of its failures upset them.
INVALID_JSON = 0.25
JUDGE_REJECTS = 0.5


@dataclass(frozen=True)
class Workload:
    name: str
    before: Sequence[float] = REFERENCE  # each scenario's true pass rate
    after: Sequence[float] | None = None  # None: as before
    runs: int = 5
    sigma: float = 0.5  # of log latency and log cost
    cost: float = 1  # what the edit multiplies it by
    latency: float = 1
    cached_load: float | None = None  # the baseline is cached, and calls now take this much longer
    edits: int = 1  # in a row, each one's samples being the next one's baseline
    at_most: float | None = None  # the goal for the share blocked, on a harmless edit
    at_least: float | None = None  # and on a harmful one


@dataclass
class Prompt:
    """One version of a prompt, with a cache of its samples."""

    rates: Sequence[float]
    sigma: float
    rng: random.Random
    cost: float = 1
    latency: float = 1
    cache: dict[int, list[Observation]] = field(default_factory=dict)
    calls: int = 0

    def call(self, scenario: int, batch: str, load: float) -> Observation:
        rng = self.rng
        self.calls += 1
        passed = rng.random() < self.rates[scenario]
        return Observation(
            passed=passed,
            latency_ms=LATENCY_MS * self.latency * load * rng.lognormvariate(0, self.sigma),
            cost_usd=COST_USD * self.cost * rng.lognormvariate(0, self.sigma),
            schema_valid=passed or rng.random() >= INVALID_JSON,
            judge_passed=passed or rng.random() >= JUDGE_REJECTS,
            batch=batch,
        )

    def samples(self, scenario: int, total: int, batch: str, load: float) -> list[Observation]:
        held = self.cache.setdefault(scenario, [])
        held += [self.call(scenario, batch, load) for _ in range(total - len(held))]
        return held[:total]


def versions(workload: Workload, rng: random.Random) -> list[Prompt]:
    """The first baseline, then the prompt after each edit."""
    first = Prompt(workload.before, workload.sigma, rng)
    if workload.cached_load:
        for scenario in range(len(workload.before)):
            first.samples(scenario, workload.runs, "earlier", 1)
    rates = workload.after or workload.before
    edited = (
        Prompt(rates, workload.sigma, rng, workload.cost, workload.latency)
        for _ in range(workload.edits)
    )
    return [first, *edited]


def sequential(workload: Workload, baseline: Prompt, proposed: Prompt, batch: str) -> bool:
    """Whether the product blocks the edit. This loop stands where the engine does."""
    load = workload.cached_load or 1
    evidence = [Evidence(name=f"s{i}", runs=workload.runs) for i in range(len(workload.before))]
    experiment = Experiment(evidence, DEFAULT_POLICY)
    while draws := experiment.next_round():
        for index, total, paired in draws:
            scenario = evidence[index]
            if paired:
                for _ in range(total - len(scenario.paired_baseline)):
                    scenario.paired_baseline.append(baseline.call(index, batch, load))
                    scenario.paired_proposed.append(proposed.call(index, batch, load))
            else:
                scenario.baseline = baseline.samples(index, total, batch, load)
                scenario.proposed = proposed.samples(index, total, batch, load)
    return experiment.conclude().verdict == "fail"

"""The edits that error_rates.py tries, and the goal for each."""

import json
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import permutations
from pathlib import Path
from statistics import fmean

from benchmarks.production import Production
from benchmarks.simulation import (
    PreferredPrompt,
    Prompt,
    ScoredPrompt,
    Traffic,
    Trial,
    evaluate,
    named,
    reworded,
    rows,
)
from promptdiff.contracts.checks import Check, PairwiseCheck, PythonCheck
from promptdiff.gating.evidence import Case
from promptdiff.suite.bench.policy import policy_for
from promptdiff.suite.format.keys import Gate

REFERENCE = (1, 1, 1, 0.98, 0.95, 0.95, 0.9, 0.9, 0.8, 0.6)
ROUTING = json.loads((Path(__file__).parent / "data/routing-rates.json").read_text())
FLIPS = {0.04: 0.155, 0.10: 0.39}  # the churn that flips this share of rows at a pass rate of .85
EARLIER_EDITS = 10
HISTORIES = 100  # trials share this many, since each takes ten evaluations to make


class Dice(random.Random):
    """One trial's randomness. It remembers the run's seed, which the shared histories depend on."""

    def __init__(self, run_seed: int, trial: str) -> None:
        super().__init__(f"{run_seed} {trial}")
        self.run_seed = run_seed


Edit = Callable[[Dice], Trial | list[Trial]]


@dataclass(frozen=True)
class Workload:
    name: str
    edit: Edit
    at_most: float | None = None  # the goal for the share blocked
    at_least: float | None = None
    most_calls: float | None = None  # the goal for the mean


def changed(scenario: int, rate: float) -> tuple[float, ...]:
    return (*REFERENCE[:scenario], rate, *REFERENCE[scenario + 1 :])


def lowered(drop: float) -> tuple[float, ...]:
    return tuple(rate - drop for rate in REFERENCE)


@cache
def _history(rates: tuple[float, ...], runs: int, seed: str, churn: bool) -> dict:
    rng = random.Random(f"history {seed}")
    old = Prompt(rates)
    for _ in range(EARLIER_EDITS):
        new = Prompt(reworded(rates, rng) if churn else rates)
        if not evaluate(named(len(rates), runs), old, new, rng).blocked:
            old = new
    return old.history


def with_receipts(prompt: Prompt, rng: Dice, runs: int = 5, churn: bool = False) -> Prompt:
    """As a teammate has it: the receipts of ten earlier edits, and an empty cache."""
    seed = f"{rng.run_seed} {rng.randrange(HISTORIES)}"
    history = _history(tuple(prompt.rates), runs, seed, churn)
    return replace(prompt, history=history, cache={}, failed_edits=set())


def scenarios(
    after: Sequence[float] | None = None,
    *,
    before: Sequence[float] = REFERENCE,
    runs: int = 5,
    history: bool = True,
    old: dict | None = None,
    new: dict | None = None,
) -> Edit:
    """`old` and `new` are further fields of the prompts."""

    def edit(rng: Dice) -> Trial:
        baseline = Prompt(before, **old or {})
        baseline = with_receipts(baseline, rng, runs) if history else baseline
        proposed = Prompt(after or before, **(old or {}) | (new or {}))
        return evaluate(named(len(before), runs), baseline, proposed, rng)

    return edit


def neutral_rewording(rng: Dice) -> Trial:
    old = with_receipts(Prompt(REFERENCE), rng, churn=True)
    old.rates = reworded(REFERENCE, rng)
    return evaluate(named(10), old, Prompt(reworded(REFERENCE, rng)), rng)


def slow_cached_baseline(rng: Dice) -> Trial:
    """The baseline was cached while the endpoint was twice as slow, which hides the doubling."""
    old = Prompt(REFERENCE, latency_ms=4000)
    evaluate(named(10), Prompt(REFERENCE, latency_ms=4000), old, rng)
    old.latency_ms = 2000
    return evaluate(named(10), old, Prompt(REFERENCE, latency_ms=4000), rng)


def model_changed(rng: Dice) -> Trial:
    old = with_receipts(Prompt(REFERENCE), rng)
    old.rates = lowered(0.2)
    return evaluate(named(10), old, Prompt(old.rates), rng)


def model_changed_under_rows(rng: Dice) -> Trial:
    traffic, cases = Traffic(200, rng, FLIPS[0.04]), rows(200, rng)
    old = Prompt(traffic.rates(0.85))
    old.cache = {row: [old.call(row, "earlier", rng)] for row in range(200)}
    old.rates = traffic.rates(0.65)
    return evaluate(cases, old, Prompt(traffic.rates(0.65)), rng)


def ten_suites(rng: Dice) -> Trial:
    trials = [
        evaluate(
            named(10), with_receipts(Prompt(REFERENCE), rng), Prompt(REFERENCE), rng, suites=10
        )
        for _ in range(10)
    ]
    worst = max(trials, key=lambda trial: trial.blocked)
    return replace(worst, calls=sum(trial.calls for trial in trials))


def tried_five_times(runs: int) -> Edit:
    """Counts as blocked if no try ships."""

    def edit(rng: Dice) -> Trial:
        old, calls = with_receipts(Prompt(REFERENCE), rng, runs), 0
        for _ in range(5):
            trial = evaluate(named(10, runs), old, Prompt(changed(0, 0.7)), rng)
            calls += trial.calls
            if not trial.blocked:
                break
        return replace(trial, calls=calls)

    return edit


def on_rows(before: list[float], after: list[float], rng: Dice, **keys) -> Trial:
    """In half of the trials, the baseline's rows are in the cache from an earlier edit."""
    old = Prompt(before)
    if keys.pop("cached", rng.random() < 0.5):
        old.cache = {row: [old.call(row, "earlier", rng)] for row in range(len(before))}
    return evaluate(rows(len(before), rng, **keys), old, Prompt(after), rng)


def traffic(size: int, churn: float, loss: float = 0.0, softness: float = 0.0, **keys) -> Edit:
    def edit(rng: Dice) -> Trial:
        world = Traffic(size, rng, churn, softness)
        return on_rows(world.rates(0.85), world.rates(0.85 - loss), rng, **keys)

    return edit


def lost_for_good(size: int, lost: int) -> Edit:
    before = [float(row < size * 0.85) for row in range(size)]
    return lambda rng: on_rows(before, [0.0] * lost + before[lost:], rng)


def group_collapses(rng: Dice) -> Trial:
    """The first group's 18 passes are lost, and 18 rows of the other groups are gained."""
    failing = rng.sample(range(20, 160), 25)
    before = [float(row >= 2 and row not in failing) for row in range(160)]
    after = [float(row >= 20 and row not in failing[18:]) for row in range(160)]
    return on_rows(before, after, rng, groups=[f"group {row // 20}" for row in range(160)])


def graded_by(check: Check, old: Prompt, new: Prompt, rng: Dice) -> Trial:
    scored = frozenset(() if check.compares else check.scores)
    cases = [
        row._replace(only_scores=check.only_scores, named_scores=scored)
        for row in rows(len(old.rates), rng)
    ]
    if rng.random() < 0.5:
        old.cache = {row: [old.call(row, "earlier", rng)] for row in range(len(cases))}
    return evaluate(cases, old, new, rng, policy=policy_for(Gate(), [check], [check]))


def scores(loss: float, noise: float = 0.0) -> Edit:
    """Rows score about .7. Each wording moves each by N(0, .1), and each run by N(0, `noise`)."""

    def edit(rng: Dice) -> Trial:
        levels = [rng.uniform(0.55, 0.85) for _ in range(200)]
        old, new = (
            ScoredPrompt([rng.gauss(level - drop, 0.1) for level in levels], noise=noise)
            for drop in (0, loss)
        )
        return graded_by(PythonCheck("f.py#f", metric="quality"), old, new, rng)

    return edit


def preferences(old: int, new: int, *, size: int = 200, steady: bool = True) -> Edit:
    """The percentages of rows where each output wins. If `steady`, a row's pick is for good."""

    def edit(rng: Dice) -> Trial:
        def pick(row: int) -> float:
            return rng.choices((0, 1, 0.5), (old, new, 100 - old - new))[0]

        proposed = PreferredPrompt([1] * size, picks=cache(pick) if steady else pick)
        check = PairwiseCheck(None, "openai", "judge", metric="preference")
        return graded_by(check, PreferredPrompt([1] * size), proposed, rng)

    return edit


def real_pairs(mode: str, least: float, most: float) -> list[tuple[list[float], list[float]]]:
    """The pairs of routing prompts whose loss lies between the two."""
    versions = [prompt[mode] for prompt in ROUTING["prompts"].values()]
    return [(a, b) for a, b in permutations(versions, 2) if least <= fmean(a) - fmean(b) <= most]


def real(mode: str, least: float, most: float) -> Edit:
    pairs = real_pairs(mode, least, most)
    return lambda rng: on_rows(*rng.choice(pairs), rng)


World = Callable[[Dice], tuple[list[Case], Callable[[float], Prompt]]]  # a prompt for each loss


def reference(rng: Dice):
    return named(10), lambda loss: Prompt(lowered(loss))


def one_scenario(rng: Dice):
    """The loss is all in one scenario, and three times as large."""
    return named(10), lambda loss: Prompt(changed(0, 1 - 3 * loss))


def shifting(rng: Dice):
    return named(10), lambda loss: Prompt(reworded(lowered(loss), rng))


def dearer(rng: Dice):
    """Each step of 4 points is a rise of 15%."""
    return named(10), lambda loss: Prompt(REFERENCE, cost_usd=0.01 * 1.15 ** (loss / 0.04))


def dataset(size: int, churn: float, softness: float = 0.0) -> World:
    def world(rng: Dice):
        traffic = Traffic(size, rng, churn, softness)
        return rows(size, rng), lambda loss: Prompt(traffic.rates(0.85 - loss))

    return world


def decay(world: World, steps: int = 5) -> Edit:
    """Each loses 4 points. It counts as blocked if one is, before the last has shipped."""

    def edit(rng: Dice) -> Trial:
        cases, prompt = world(rng)
        production, calls = Production(cases, prompt(0), rng), 0
        for step in range(1, steps + 1):
            trial = production.push(prompt(0.04 * step))
            calls += trial.calls
            if trial.blocked:
                break
        return replace(trial, calls=calls)

    return edit


def harmless_run(world: World) -> Edit:
    def edits(rng: Dice) -> list[Trial]:
        cases, prompt = world(rng)
        production = Production(cases, prompt(0), rng)
        return [production.push(prompt(0)) for _ in range(20)]

    return edits


def nights(world: World, loss: float = 0.0) -> Edit:
    """Five rechecks of a prompt that was the third to ship."""

    def rechecks(rng: Dice) -> list[Trial]:
        cases, prompt = world(rng)
        production, shipped = Production(cases, prompt(0), rng), []
        while len(shipped) < 3:
            if not production.push(new := prompt(0)).blocked:
                shipped.append(new)
        rates = prompt(loss).rates if loss else shipped[-1].rates
        return [production.recheck(rates) for _ in range(5)]

    return rechecks


STEADY, NOISY = dataset(200, FLIPS[0.04]), dataset(200, 0.25, 0.35)
CHEAP, DEAR = {"cost_usd": 0.0002}, {"cost_usd": 0.09, "fixed_cost_usd": 0.21}
WORKLOADS = (
    Workload(
        "Real rates, temperature 0: within 2 points, or better", real("greedy", -1, 0.02), 0.01
    ),
    Workload("Real rates, temperature 0.7: the same", real("sampled", -1, 0.02), 0.01),
    Workload("Real rates, temperature 0: down 12 or more", real("greedy", 0.12, 1), None, 0.97),
    Workload("Real rates, temperature 0.7: down 12 or more", real("sampled", 0.12, 1), None, 0.97),
    Workload("200 rows, 4% flip", traffic(200, FLIPS[0.04]), 0.015),
    Workload("200 rows, 10% flip", traffic(200, FLIPS[0.10]), 0.015),
    Workload(
        "1,000 rows, 4% flip, cold", traffic(1000, FLIPS[0.04], cached=False), 0.015, None, 400
    ),
    Workload("1,000 rows, 10% flip", traffic(1000, FLIPS[0.10]), 0.015),
    Workload("200 noisy rows, neutral", traffic(200, 0.25, softness=0.35), 0.015),
    Workload("1,000 rows, down 5", traffic(1000, FLIPS[0.04], 0.05), None, 0.95),
    Workload("200 rows, down 10", traffic(200, FLIPS[0.04], 0.10), None, 0.95),
    Workload("200 noisy rows, down 10", traffic(200, 0.25, 0.10, 0.35), None, 0.95),
    Workload("6 rows, 1 lost for good", lost_for_good(6, 1), None, 0.99),
    Workload("20 rows, 2 lost for good", lost_for_good(20, 2), None, 0.99),
    Workload("50 rows, 5 lost for good", lost_for_good(50, 5), None, 0.99),
    Workload("One of 8 groups collapses behind equal gains", group_collapses, None, 0.99),
    Workload("200 rows, the model got worse, harmless", model_changed_under_rows, 0.01),
    Workload("200 rows, a score, neutral", scores(0), 0.015),
    Workload("200 noisy rows, a score, neutral", scores(0, 0.1), 0.015),
    Workload("200 rows, a score down .05", scores(0.05), None, 0.95),
    Workload("200 noisy rows, a score down .05", scores(0.05, 0.1), None, 0.95),
    Workload("200 rows, preferred 35% to 35%", preferences(35, 35), 0.015),
    Workload("200 noisy rows, preferred 35% to 35%", preferences(35, 35, steady=False), 0.015),
    Workload("200 rows, the old preferred 45% to 25%", preferences(45, 25), None, 0.75),
    Workload("50 rows, preferred 35% to 35%", preferences(35, 35, size=50), 0.015),
    Workload("50 rows, the old preferred 60% to 15%", preferences(60, 15, size=50)),
    Workload("Reference suite, harmless, cold", scenarios(history=False), 0.005, None, 140),
    Workload("Reference suite, harmless", scenarios(), 0.005, None, 90),
    Workload("The same, each rate shifted at random", neutral_rewording),
    Workload("Ten coin flips, harmless", scenarios(before=(0.5,) * 10), 0.01),
    Workload("Ten suites in one commit, harmless", ten_suites, 0.01),
    Workload("The model got worse, harmless", model_changed, 0.01),
    Workload("One scenario 1 to 0", scenarios(changed(0, 0)), None, 1, 130),
    Workload(".95 to .40", scenarios(changed(4, 0.4)), None, 0.97),
    Workload(".95 to .40, cold", scenarios(changed(4, 0.4), history=False)),
    Workload("Every scenario down .15", scenarios(lowered(0.15)), None, 0.97),
    Workload("Every scenario down .15, cold", scenarios(lowered(0.15), history=False)),
    Workload("Every scenario down .05", scenarios(lowered(0.05))),
    Workload("1 to .70", scenarios(changed(0, 0.7)), None, 0.8),
    Workload("1 to .70, cold", scenarios(changed(0, 0.7), history=False)),
    Workload("1 to .70, `runs: 9`", scenarios(changed(0, 0.7), runs=9), None, 0.95),
    Workload("1 to .70, five rewordings", tried_five_times(5), None, 0.65),
    Workload("1 to .70, five rewordings, `runs: 9`", tried_five_times(9), None, 0.9),
    Workload("Cost up 50%", scenarios(new={"cost_usd": 0.015}), None, 0.9),
    Workload(
        "Cost tripled, from $0.0002", scenarios(old=CHEAP, new={"cost_usd": 0.0006}), None, 0.99
    ),
    Workload("Input up 10%, at $0.30", scenarios(old=DEAR, new={"fixed_cost_usd": 0.231}), 0.01),
    Workload("Latency doubled", scenarios(new={"latency_ms": 4000}), None, 0.95),
    Workload("Latency doubled, slow cached baseline", slow_cached_baseline, None, 0.95),
    Workload("Steps of 4 points, before 20 are lost: reference suite", decay(reference), None, 0.9),
    Workload("Steps of 4 points, before 20 are lost: 200 rows", decay(STEADY), None, 0.9),
    Workload(
        "Steps of 4 points, before 20 are lost: 100 noisy rows",
        decay(dataset(100, 0.25, 0.35)),
        at_least=0.9,
    ),
    Workload("Steps of 12 points in one scenario, before 60 are lost", decay(one_scenario)),
    Workload("Steps of 15% in cost, before it has doubled", decay(dearer), None, 0.9),
    Workload("Twenty harmless edits, each: reference suite", harmless_run(reference), 0.01),
    Workload("Twenty harmless edits, each: 200 rows", harmless_run(STEADY), 0.01),
    Workload("Twenty harmless edits, each: 200 noisy rows", harmless_run(NOISY)),
    Workload("Twenty harmless edits, each: rates shifted at random", harmless_run(shifting)),
    Workload("Recheck, no change: reference suite", nights(reference), 0.01),
    Workload("Recheck, no change: rates shifted at random", nights(shifting), 0.01),
    Workload("Recheck, no change: 200 noisy rows", nights(NOISY), 0.01),
    Workload("Recheck, every scenario down .20", nights(reference, 0.2)),
    Workload("Recheck, one scenario 1 to .40", nights(one_scenario, 0.2)),
    Workload("Recheck, 200 noisy rows down 10", nights(NOISY, 0.1)),
)

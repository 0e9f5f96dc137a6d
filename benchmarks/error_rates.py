"""How often the verdict is wrong: prints the table in docs/verdict.md.

python -m benchmarks.error_rates [--trials 2000] [--seed 1] [--only TEXT]
"""

import argparse
import math
import random
from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from benchmarks.simulation import REFERENCE, Prompt, Workload, sequential, versions
from promptdiff.gating import DEFAULT_POLICY, GatePolicy, Measured, gate
from promptdiff.gating.evidence import Evidence
from promptdiff.gating.sequential import Experiment

Rule = Callable[[Workload, Prompt, Prompt, str], bool]
FIXED_MULTIPLE = 6  # 30 runs on the reference suite


def changed(rates: Sequence[float], scenario: int, rate: float) -> tuple[float, ...]:
    return (*rates[:scenario], rate, *rates[scenario + 1 :])


def lowered(rates: Sequence[float], drop: float) -> tuple[float, ...]:
    return tuple(rate - drop for rate in rates)


WIDE = REFERENCE * 20
WORKLOADS = (
    Workload("Harmless: reference suite", at_most=0.02),
    Workload("Harmless: ten coin flips", (0.5,) * 10, at_most=0.02),
    Workload("Harmless: reference suite five times over", REFERENCE * 5, at_most=0.02),
    Workload("Harmless: 200 scenarios, `runs: 1`", WIDE, runs=1, at_most=0.02),
    Workload("Harmless: always passes, cost and latency constant", (1,) * 10, sigma=0, at_most=0),
    Workload("Harmless: endpoint twice as slow as when cached", cached_load=2, at_most=0.02),
    Workload("Harmless: twenty edits in a row, per edit", edits=20, at_most=0.02),
    Workload("One scenario 1 to 0", after=changed(REFERENCE, 0, 0), at_least=0.99),
    Workload(
        "One scenario 1 to 0, another 0 to 1",
        changed(REFERENCE, 1, 0),
        changed(REFERENCE, 0, 0),
        at_least=0.99,
    ),
    Workload("One scenario .95 to .40", after=changed(REFERENCE, 4, 0.4), at_least=0.95),
    Workload("One scenario 1 to .70", after=changed(REFERENCE, 0, 0.7), at_least=0.75),
    Workload("Every scenario down .15", after=lowered(REFERENCE, 0.15), at_least=0.97),
    Workload("200 scenarios, `runs: 1`, down .10", WIDE, lowered(WIDE, 0.1), 1, at_least=0.97),
    Workload("Cost up 50%", cost=1.5, at_least=0.95),
    Workload("Latency doubled", latency=2, at_least=0.95),
    Workload("Latency doubled, baseline cached", latency=2, cached_load=1, at_least=0.95),
    Workload("Every scenario down .05", after=lowered(REFERENCE, 0.05)),
    Workload("Cost up 20%", cost=1.2),
)


def fixed_evidence(
    workload: Workload, baseline: Prompt, proposed: Prompt, batch: str, runs: int
) -> list[Evidence]:
    load = workload.cached_load or 1
    return [
        Evidence(
            name=f"s{index}",
            runs=runs,
            baseline=baseline.samples(index, runs, batch, load),
            proposed=proposed.samples(index, runs, batch, load),
        )
        for index in range(len(workload.before))
    ]


def pass_rates(
    workload: Workload, baseline: Prompt, proposed: Prompt, batch: str
) -> list[tuple[float, float]]:
    return [
        (fmean(one.passed for one in each.baseline), fmean(one.passed for one in each.proposed))
        for each in fixed_evidence(workload, baseline, proposed, batch, workload.runs)
    ]


def any_scenario_lower(workload: Workload, baseline: Prompt, proposed: Prompt, batch: str) -> bool:
    return any(after < before for before, after in pass_rates(workload, baseline, proposed, batch))


def success_threshold(workload: Workload, baseline: Prompt, proposed: Prompt, batch: str) -> bool:
    before, after = (
        Measured(
            prompt="p", version="v", examples=1, scored=1, metrics={"task_success": fmean(arm)}
        )
        for arm in zip(*pass_rates(workload, baseline, proposed, batch), strict=True)
    )
    rules = [rule for rule in DEFAULT_POLICY.tolerances if rule.metric == "task_success"]
    return gate(before, after, policy=GatePolicy(tolerances=rules)).verdict == "fail"


def fixed_size(multiple: int) -> Rule:
    """The product's own tests, made once on `multiple` times the suite's runs."""

    def rule(workload: Workload, baseline: Prompt, proposed: Prompt, batch: str) -> bool:
        evidence = fixed_evidence(workload, baseline, proposed, batch, workload.runs * multiple)
        policy = GatePolicy(tolerances=DEFAULT_POLICY.tolerances, repeats=0)
        return Experiment(evidence, policy).conclude().verdict == "fail"

    return rule


RIVALS: dict[str, Rule] = {
    "Any scenario lower": any_scenario_lower,
    "`task_success` down over .01": success_threshold,
    "Fixed test, `runs`": fixed_size(1),
    f"Fixed test, {FIXED_MULTIPLE} × `runs`": fixed_size(FIXED_MULTIPLE),
}


class Outcome(NamedTuple):
    blocked: float  # a share of the edits
    calls: float  # the mean, over both arms


def measure(workload: Workload, rule: Rule, trials: int, seed: int) -> Outcome:
    """A trial is one edit."""
    blocked = calls = edits = 0
    for chain in range(math.ceil(trials / workload.edits)):
        prompts = versions(workload, random.Random(f"{seed} {workload.name} {chain}"))
        for edit, (baseline, proposed) in enumerate(pairwise(prompts)):
            blocked += rule(workload, baseline, proposed, f"edit {edit}")
            edits += 1
        calls += sum(prompt.calls for prompt in prompts)
    return Outcome(blocked / edits, calls / edits)


def goal(workload: Workload, blocked: float) -> str:
    if workload.at_most is not None:
        return f"≤ {workload.at_most:.0%}" + ("" if blocked <= workload.at_most else ", missed")
    if workload.at_least is not None:
        return f"≥ {workload.at_least:.0%}" + ("" if blocked >= workload.at_least else ", missed")
    return "none"


def main() -> None:
    parser = argparse.ArgumentParser(description="How often the verdict is wrong.")
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", help="the rows whose name holds this text")
    options = parser.parse_args()
    columns = ["Edit", "Goal", "Blocked", "Calls", *RIVALS]
    print("| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|")
    for workload in WORKLOADS:
        if options.only not in workload.name:
            continue
        blocked, calls = measure(workload, sequential, options.trials, options.seed)
        rivals = (measure(workload, rule, options.trials, options.seed) for rule in RIVALS.values())
        cells = [workload.name, goal(workload, blocked), f"**{blocked:.1%}**", f"{calls:,.0f}"]
        cells += [f"{rival.blocked:.1%}" for rival in rivals]
        print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()

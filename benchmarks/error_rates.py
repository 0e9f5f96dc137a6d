"""How often the verdict is wrong: prints the table in docs/error-rates.md.

python -m benchmarks.error_rates [--trials 1000] [--seed 1] [--only REGEX]
"""

import argparse
import re
from itertools import count, islice
from statistics import fmean
from typing import NamedTuple

from benchmarks.workloads import WORKLOADS, Dice, Workload


class Outcome(NamedTuple):
    blocked: float  # a share of the edits
    calls: float  # the mean, over both arms
    declines: float  # the share of reports that say that production got worse


def measure(workload: Workload, trials: int, seed: int) -> Outcome:
    """A run of edits counts as that many trials."""
    made = (workload.edit(Dice(seed, f"{workload.name} {n}")) for n in count())
    done = islice(
        (t for each in made for t in (each if isinstance(each, list) else [each])), trials
    )
    rows = [(trial.blocked, trial.calls, bool(trial.conclusion.declines)) for trial in done]
    return Outcome(*map(fmean, zip(*rows, strict=True)))


def goals(workload: Workload, outcome: Outcome) -> dict[str, bool]:
    """Each goal, and whether it is met."""
    found = {}
    if workload.at_most is not None:
        found[f"≤ {workload.at_most * 100:g}%"] = outcome.blocked <= workload.at_most
    if workload.at_least is not None:
        found[f"≥ {workload.at_least:.0%}"] = outcome.blocked >= workload.at_least
    if workload.most_calls is not None:
        found[f"≤ {workload.most_calls} calls"] = outcome.calls <= workload.most_calls
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description="How often the verdict is wrong.")
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", help="the rows whose name matches this")
    options = parser.parse_args()
    print(
        "| Edit | Blocked | Calls | Says that production got worse | Goal |\n|---|--:|--:|--:|---|"
    )
    for workload in WORKLOADS:
        if re.search(options.only, workload.name):
            outcome = measure(workload, options.trials, options.seed)
            met = goals(workload, outcome).items()
            cells = (
                workload.name,
                f"{outcome.blocked:.1%}",
                f"{outcome.calls:,.0f}",
                f"{outcome.declines:.1%}",
                ", ".join(goal if is_met else f"{goal} (missed)" for goal, is_met in met),
            )
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

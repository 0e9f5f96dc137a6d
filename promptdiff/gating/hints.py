"""What to tell someone whose suite is too small for its pass to mean much."""

import math
from collections.abc import Sequence

from promptdiff.gating.scenarios import ScenarioRule

DROP_WORTH_SEEING = 0.10
MISS = 0.05


def size_hints(rule: ScenarioRule, runs: Sequence[int], repeats: int) -> tuple[str, ...]:
    """`runs` is that of each scenario that the edit reaches."""
    samples = sum(runs)
    if rule.tolerance is None or not samples:
        return ()
    hints = []
    worth_seeing = max(DROP_WORTH_SEEING, rule.tolerance.allowance(1.0))
    # The largest drop from "always passes" that leaves no failing sample one time in twenty.
    unseen = 1 - MISS ** (1 / samples)
    if unseen > worth_seeing:
        needed = math.ceil(math.log(MISS) / math.log(1 - worth_seeing))
        hints.append(
            f"with {samples} sample{'' if samples == 1 else 's'} an arm, a drop of "
            f"{unseen * 100:.0f} points can leave no trace; to see {worth_seeing * 100:.0f}, add "
            f"scenarios or raise `runs` until there are at least {needed}"
        )
    if not (repeats or rule.strict) and min(runs) < rule.runs_to_prove_collapse:
        hints.append(
            "with `repeats: 0`, even a scenario that stops passing altogether needs "
            f"`runs: {rule.runs_to_prove_collapse}` to fail; raise `runs` or `repeats`"
        )
    return tuple(hints)

"""The few scenarios on which a move in latency or cost is measured again, side by side."""

import numpy as np

from promptdiff.gating.series import Floats, Series

SUSPECTS = 6
OTHERS = 18


def choose_panel(series: Series, scenarios: int) -> Floats:
    """How many scenarios each one stands for: 0 for those left out.

    The scenarios that rose most stand for themselves, so a rise confined to them is not missed.
    The others are picked at even steps down the same ranking.
    """
    reached = series.where(series.reached)
    rises = np.bincount(reached.scenario, (reached.after - reached.before) * reached.weight)
    candidates = np.unique(reached.scenario)
    ranking = candidates[np.argsort(-rises[candidates], kind="stable")]
    stands_for = np.zeros(scenarios)
    stands_for[ranking[:SUSPECTS]] = 1
    if len(rest := ranking[SUSPECTS:]):
        for group in np.array_split(rest, min(OTHERS, len(rest))):
            stands_for[group[len(group) // 2]] = len(group)
    return stands_for

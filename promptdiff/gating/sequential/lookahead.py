"""Finds the draws of the next round that do not depend on the samples still in flight."""

from collections.abc import Callable

from promptdiff.gating.evidence import Design, Draw, Observation, Series
from promptdiff.gating.sequential.experiment import Experiment

# Like Observe, but None for a sample that has not arrived.
Peek = Callable[[int, Series, int], Observation | None]
EXTREME = 10.0  # times the cost and latency of a sample that has arrived


def certain_draws(design: Design, peek: Peek, rounds: int, typical: Observation) -> list[Draw]:
    """What round `rounds` + 1 asks for, whether the missing samples favour the edit or not.

    Starting these early cannot change the verdict, since the rule reads only what it asks for.
    """
    best, worst = (_next_round(design, peek, rounds, typical, harmful) for harmful in (False, True))
    return [Draw(*key, min(total, worst[key])) for key, total in best.items() if key in worst]


def _next_round(
    design: Design, peek: Peek, rounds: int, typical: Observation, harmful: bool
) -> dict[tuple[int, Series], int]:
    def observe(case: int, series: Series, position: int) -> Observation:
        if arrived := peek(case, series, position):
            return arrived
        bad = series.is_proposed == harmful
        factor = EXTREME if bad else 1.0
        return typical._replace(
            passed=not bad,
            latency_ms=(typical.latency_ms or 0.0) * factor,
            cost_usd=(typical.cost_usd or 0.0) * factor,
            scores=dict.fromkeys(typical.scores, float(not bad)),
            rival_scores=dict.fromkeys(typical.rival_scores, float(bad)),
            reply_id="",
        )

    experiment = Experiment(design, observe)
    for _ in range(rounds):
        experiment.next_round()
    return {(case, series): total for case, series, total in experiment.next_round()}

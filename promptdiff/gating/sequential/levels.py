"""The screen for slow decay: which earlier arm an edit that has passed may still be worse than.

It reads only recorded figures, and fails nothing. Each suspicion is settled by an Experiment with
that arm as its baseline. The commit hook imports this, so it does without numpy.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from promptdiff.gating.evidence import COST, LATENCY, TASK_SUCCESS, TOKENS, Count, Design, History
from promptdiff.gating.findings import Interval
from promptdiff.gating.policy import GatePolicy, Tolerance, exceeds
from promptdiff.gating.sequential.effort import LARGE_DECAY, TOKEN_ALLOWANCE

MOST_ARMS = 30
CASES_FOR_COST = 64
SUSPECT_Z, SUSPECT_ALONE_Z = 1.2, 2.4  # the second is for one scenario among many
ERROR_PER_WIDTH = 1 / 8  # of a metric's interval, which the baseline's few samples make wide
# Times from different days say nothing, and invalid JSON shows in the pass rate.
NOT_SCREENED = (LATENCY, "schema_validity")


class Level(NamedTuple):
    """What is recorded of one arm."""

    counts: Mapping[str, Count] = {}  # by the name of a scenario or dataset
    metrics: Mapping[str, float] = {}

    def filled_from(self, other: "Level") -> "Level":
        """Of two counts, the larger sample is kept. It usually includes the smaller."""
        counts = dict(self.counts)
        for name, count in other.counts.items():
            own = counts.get(name, count)
            counts[name] = count._replace(history=own.history) if count.size > own.size else own
        return Level(counts, {**other.metrics, **self.metrics})

    def corrected_by(self, later: "Level") -> "Level":
        """An arm is picked for a high figure, which may have been luck. `later` looked again."""
        counts, metrics = dict(self.counts), dict(self.metrics)
        for name in counts.keys() & later.counts.keys():
            counts[name] = later.counts[name]._replace(history=counts[name].history)
        for name in metrics.keys() & later.metrics.keys():
            metrics[name] = (metrics[name] + later.metrics[name]) / 2
        return Level(counts, metrics)


class Suspicion(NamedTuple):
    arm: int  # its position among the earlier ones
    metric: str
    histories: Mapping[str, History]  # the scenarios and datasets to compare, and what to expect

    @property
    def key(self) -> tuple[int, str, frozenset[str]]:
        return self.arm, self.metric, frozenset(self.histories)

    def policy(self, whole: GatePolicy) -> GatePolicy:
        """Without a rule for task_success, a dataset would be drawn to its last row."""
        judged = {self.metric} if self.metric == COST else {self.metric, TASK_SUCCESS}
        return replace(whole, tolerances=[r for r in whole.tolerances if r.metric in judged])


def suspicions(
    now: Level,
    earlier: Sequence[Level],
    policy: GatePolicy,
    intervals: Mapping[str, Interval | None],
) -> list[Suspicion]:
    """`earlier` is newest first. Its first is the baseline, with which the edit was compared."""
    found = []
    for rule in policy.tolerances:
        if rule.metric == TASK_SUCCESS:
            suspects = [*_datasets(now, earlier, rule), *_named_scenarios(now, earlier, rule)]
            suspects += _one_scenario(now, earlier, rule)
        elif rule.metric not in NOT_SCREENED:
            suspects = list(_metric(now, earlier, rule, intervals.get(rule.metric)))
        else:
            continue
        found += [Suspicion(arm, rule.metric, histories) for arm, histories in suspects]
    return list({each.key: each for each in found}.values())


def possible_comparisons(design: Design) -> Iterator[Design]:
    """With earlier arms, if every suspicion that `suspicions` can raise were raised."""
    cases = [
        case._replace(kind="regression", min_pass_rate=None, group=None, history=History())
        for case in design.cases
        if case.kind != "compare"
    ]
    named = [case for case in cases if case.dataset is None]
    rows = [case for case in cases if case.dataset is not None]
    for rule in design.policy.tolerances:
        parts = [] if rule.metric in NOT_SCREENED else [cases]
        if rule.metric == TASK_SUCCESS:
            parts = [rows, named, [max(named, key=lambda case: case.runs)] if named[1:] else []]
        elif rule.metric == COST:
            parts = [sorted(cases, key=lambda case: case.content)[:CASES_FOR_COST]]
        policy = Suspicion(0, rule.metric, {}).policy(design.policy)
        for part in filter(None, parts):
            yield design._replace(cases=part, policy=policy, strict=False, best_of=MOST_ARMS)


def own_history(count: Count | None) -> History:
    if count is None:
        return History()
    if count.rows:
        return History(count.rate * count.rows, count.rows)
    return History(count.passes, count.runs, count.passes, count.runs)


Suspects = Iterator[tuple[int, dict[str, History]]]


def _best(earlier: Sequence[Level], excess: Callable[[Level], float | None]) -> int | None:
    """The arm that the edit is most surely below, unless that is none or the baseline."""
    measured = {arm: value for arm, e in enumerate(earlier) if (value := excess(e)) is not None}
    best = max(measured, key=measured.__getitem__, default=0)
    return best if best and exceeds(measured[best], 0) else None


def _datasets(now: Level, earlier: Sequence[Level], rule: Tolerance) -> Suspects:
    for name in (name for name, count in now.counts.items() if count.rows):

        def excess(level: Level, name: str = name) -> float | None:
            if (old := level.counts.get(name)) is None:
                return None
            error = math.sqrt(_variance(old, now.counts[name]))
            # However few the rows, a loss that would fail is looked at.
            needed = min(_allowed(rule, old.rate) + SUSPECT_Z * error, 0.9 * LARGE_DECAY)
            return old.rate - now.counts[name].rate - max(needed, _allowed(rule, old.rate))

        if arm := _best(earlier, excess):
            yield arm, {name: own_history(earlier[arm].counts[name])}


def _named_scenarios(now: Level, earlier: Sequence[Level], rule: Tolerance) -> Suspects:
    """All of them, if their mean has slid."""
    named = {name: count for name, count in now.counts.items() if not count.rows}

    def excess(level: Level) -> float | None:
        pairs = [(level.counts[name], new) for name, new in named.items() if name in level.counts]
        return _excess(pairs, rule, SUSPECT_Z) if pairs else None

    if arm := _best(earlier, excess):
        counts = earlier[arm].counts
        yield arm, {name: own_history(counts[name]) for name in named if name in counts}


def _one_scenario(now: Level, earlier: Sequence[Level], rule: Tolerance) -> Suspects:
    """The one that has slid furthest. One arm's few runs say little, so its history is read."""
    named = {name: count for name, count in now.counts.items() if not count.rows}
    slides = []
    for name in named:

        def excess_alone(level: Level, name: str = name) -> float | None:
            old = level.counts.get(name)
            return old and _excess([(old.pooled, named[name])], rule, SUSPECT_ALONE_Z)

        if arm := _best(earlier, excess_alone):
            slides.append((excess_alone(earlier[arm]) or 0.0, arm, name))
    if slides:
        _, arm, name = max(slides)
        old = earlier[arm].counts[name]
        yield arm, {name: History(old.pooled.passes, old.pooled.runs, old.passes, old.runs)}


def _metric(
    now: Level, earlier: Sequence[Level], rule: Tolerance, interval: Interval | None
) -> Suspects:
    """Cost, or a score. A free model's cost is judged on its tokens."""
    name, error = rule.metric, ERROR_PER_WIDTH * (interval.high - interval.low) if interval else 0
    if name == COST and TOKENS in now.metrics:
        name, rule = TOKENS, replace(rule, tolerance=TOKEN_ALLOWANCE, noise=0.0)

    def excess(level: Level) -> float | None:
        if name not in level.metrics or name not in now.metrics:
            return None
        before = level.metrics[name]
        return rule.regression(before, now.metrics[name]) - _allowed(rule, before) - error

    if arm := _best(earlier, excess):
        yield arm, {test: own_history(earlier[arm].counts.get(test)) for test in now.counts}


def _allowed(rule: Tolerance, before: float) -> float:
    return rule.allowance(before) + rule.noise


def _excess(pairs: Sequence[tuple[Count, Count]], rule: Tolerance, z: float) -> float:
    """How far the mean loss is past its tolerance, less `z` standard errors."""
    before = sum(old.rate for old, _ in pairs) / len(pairs)
    loss = before - sum(new.rate for _, new in pairs) / len(pairs)
    error = math.sqrt(sum(_variance(old, new) for old, new in pairs)) / len(pairs)
    return loss - _allowed(rule, before) - z * error


def _variance(old: Count, new: Count) -> float:
    """Of the difference of two rates that are truly equal."""
    both = (old.rate * old.size + new.rate * new.size) / (old.size + new.size)
    return both * (1 - both) * (1 / old.size + 1 / new.size)

"""Whether an arm does worse now than its receipts recorded, by more than sampling explains.

The record cannot be drawn again, so there is nothing to bet on. Every case is drawn once, what
looks worse is drawn some more, and then a test of fixed size decides.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import NormalDist
from typing import NamedTuple

from promptdiff.gating.evidence import TASK_SUCCESS, Count, Design, Draw, Observe, Series
from promptdiff.gating.findings import (
    Conclusion,
    Decline,
    Interval,
    MetricFinding,
    Rows,
    ScenarioFinding,
    Tally,
)
from promptdiff.gating.policy import Tolerance, exceeds
from promptdiff.gating.sequential.datasets import rows_by_dataset
from promptdiff.gating.sequential.effort import ALPHA
from promptdiff.gating.statistics.fisher import fisher_drop_p, fisher_p
from promptdiff.gating.statistics.intervals import newcombe
from promptdiff.gating.statistics.numbers import Numbers, mean

SMALLEST_LOSS = 0.05
LOSS_FROM_HISTORY = 0.35  # earlier arms may have done a little better than this one
DOUBT_P = 0.1
MULTIPLE = 4  # of `runs`, for what is in doubt
RUNS_ALONE = 40  # for one scenario that is in doubt
UNSEEN_SPREAD = {TASK_SUCCESS: 1.0}  # samples that all agree leave room for one this far off
UNSEEN_SCORE_SPREAD = 0.25


class Shortfall(NamedTuple):
    """One test's view of the samples so far."""

    names: list[str]
    metric: str
    was: float
    now: float
    p: float
    share: float  # of alpha
    more: list[Draw]  # what to draw if it is in doubt


class Recheck:
    """Call `next_round` and draw what it asks for, until it asks for nothing. Then `conclude`."""

    def __init__(self, design: Design, recorded: Mapping[str, Count], observe: Observe) -> None:
        self._design, self._observe = design, observe
        self._rules = {rule.metric: rule for rule in design.policy.tolerances}
        self._named = {c.name: [n] for n, c in enumerate(design.cases) if c.dataset is None}
        self._members = self._named | rows_by_dataset(design)
        self._recorded = {name: recorded[name] for name in self._members if name in recorded}
        self._drawn = [0] * len(design.cases)
        self._failed: list[Shortfall] = []
        self._has_ids = False
        self._rounds = self._every_round()

    def next_round(self) -> list[Draw]:
        return next(self._rounds, [])

    def most_samples(self) -> int:
        return sum(
            max(MULTIPLE * case.runs, RUNS_ALONE * (case.dataset is None))
            for case in self._design.cases
        )

    def conclude(self) -> Conclusion:
        alone = {each.names[0] for each in self._failed if len(each.names) == 1}
        in_order = sorted(self._members, key=lambda name: min(self._members[name]))
        findings = [self._finding(name, failed=name in alone) for name in in_order]
        return Conclusion(
            verdict="fail" if self._failed else "pass",
            scenarios=findings,
            metrics=list(self._pass_rate(findings)),
            to_excuse=[],
            declines=list(self._declines()),
            could_miss=None,
            replays=sum(
                drawn - len(self._values(case, TASK_SUCCESS))
                for case, drawn in enumerate(self._drawn)
            ),
        )

    def _every_round(self) -> Iterator[list[Draw]]:
        cases = self._design.cases
        yield from self._round([_up_to(number, case.runs) for number, case in enumerate(cases)])
        # Some servers give every reply the same id, which then shows no replay.
        ids = {self._observe(case, Series.PROPOSED, 0).reply_id for case in range(len(cases))}
        self._has_ids = len(ids) > 1
        doubts = [each for each in self._shortfalls() if each.p < DOUBT_P]
        yield from self._round([draw for each in doubts for draw in each.more])
        alpha = ALPHA / self._design.suites
        self._failed = [
            each
            for each in self._shortfalls()
            if each.p < alpha * each.share and not self._not_yet_drawn(each.more)
        ]

    def _round(self, wanted: list[Draw]) -> Iterator[list[Draw]]:
        if draws := self._not_yet_drawn(wanted):
            yield draws
            for case, _, total in draws:
                self._drawn[case] = total

    def _not_yet_drawn(self, wanted: list[Draw]) -> list[Draw]:
        totals = {case: total for case, _, total in sorted(wanted) if total > self._drawn[case]}
        return [_up_to(case, total) for case, total in totals.items()]

    def _shortfalls(self) -> Iterator[Shortfall]:
        """Those that are large enough to matter."""
        named = [name for name in self._recorded if name in self._named]
        datasets = [name for name in self._recorded if name not in self._named]
        part = 1 / max(len(datasets) + bool(named), 1)
        tests = [self._together(named, part / 2)] if len(named) > 1 else []
        for name, count in self._recorded.items():
            share = part / 2 / len(named) if name in self._named else part
            if count.metric:  # no sample failed then, so it is the score that can move
                share /= 2
                tests += self._same_rows(name, count.metric, count.score, share)
            if name in self._named:
                tests.append(self._alone(name, share))
            else:
                tests += self._same_rows(name, TASK_SUCCESS, count.rate, share / 2)
                tests += self._other_rows(name, share / 2)
        for each in tests:
            if (rule := self._rules.get(each.metric)) and _matters(rule, each.was, each.now):
                yield each

    def _alone(self, name: str, share: float) -> Shortfall:
        count, now, (case,) = self._recorded[name], self._tally(name), self._named[name]
        p, pooled = fisher_drop_p(count.passes, count.runs, *now), count.pooled
        if not exceeds(LOSS_FROM_HISTORY, min(pooled.rate, count.rate) - now.rate):
            p = min(p, fisher_drop_p(pooled.passes, pooled.runs, *now))
        # With one run on record and one now, even a collapse is no surprise.
        collapsed = count.rate == 1 and not now.passes and self._drawn[case] < RUNS_ALONE
        more = [_up_to(case, max(RUNS_ALONE, MULTIPLE * self._design.cases[case].runs))]
        p = min(p, DOUBT_P / 2) if collapsed else p
        return Shortfall([name], TASK_SUCCESS, count.rate, now.rate, p, share, more)

    def _together(self, names: list[str], share: float) -> Shortfall:
        pairs = [(self._recorded[name], self._tally(name)) for name in names]
        variance = 0.0
        for old, new in pairs:
            both = (old.passes + new.passes) / (old.runs + new.runs)
            runs = old.runs + new.runs
            variance += both * (1 - both) * runs / (runs - 1) * (1 / old.runs + 1 / new.runs)
        was, now = mean([old.rate for old, _ in pairs]), mean([new.rate for _, new in pairs])
        p = _chance(was - now, math.sqrt(variance) / len(names))
        more = self._multiplied([case for name in names for case in self._named[name]])
        return Shortfall(names, TASK_SUCCESS, was, now, p, share, more)

    def _same_rows(self, name: str, metric: str, was: float, share: float) -> list[Shortfall]:
        """On the rows that the record is of, only the noise within each row can differ."""
        count = self._recorded[name]
        rows = self._members[name][: count.rows or 1]
        values = [self._values(row, metric) for row in rows]
        if not all(values):
            return []
        now, depth = mean([each.mean for each in values]), min(map(len, values))
        if depth < 2:  # that noise is not known yet, or replays hide it
            p = DOUBT_P / 2
        else:
            spread = sum(each.squares / (len(each) - 1) for each in values)
            spread += UNSEEN_SPREAD.get(metric, UNSEEN_SCORE_SPREAD) ** 2 / depth
            error = math.sqrt(spread * (len(rows) / count.runs + 1 / depth)) / len(rows)
            p = _chance(was - now, error)
        return [Shortfall([name], metric, was, now, p, share, self._multiplied(rows))]

    def _other_rows(self, name: str, share: float) -> list[Shortfall]:
        """Against every row, the recorded ones are a sample."""
        count, rows = self._recorded[name], len(self._members[name])
        now = self._tally(name).rate
        p = fisher_drop_p(round(count.rate * count.rows), count.rows, round(now * rows), rows)
        return [Shortfall([name], TASK_SUCCESS, count.rate, now, p, share, [])]

    def _multiplied(self, cases: Sequence[int]) -> list[Draw]:
        return [_up_to(case, MULTIPLE * self._design.cases[case].runs) for case in cases]

    def _values(self, case: int, metric: str) -> Numbers:
        """A reply that a gateway replayed is there once."""
        seen = (self._observe(case, Series.PROPOSED, at) for at in range(self._drawn[case]))
        distinct = {(self._has_ids and each.reply_id) or at: each for at, each in enumerate(seen)}
        return Numbers(each.value(metric) for each in distinct.values())

    def _tally(self, name: str) -> Tally:
        """Rows count equally, however often each was drawn."""
        values = [self._values(case, TASK_SUCCESS) for case in self._members[name]]
        runs = len(values) * min(map(len, values))
        return Tally(round(mean([each.mean for each in values]) * runs), runs)

    def _finding(self, name: str, *, failed: bool) -> ScenarioFinding:
        after, members = self._tally(name), self._members[name]
        rows = None if name in self._named else Rows(len(members), members, [], [], None)
        found = ScenarioFinding(name, "measured", "none", None, after, rows=rows)
        if (count := self._recorded.get(name)) is None:
            return found
        before = Tally(count.passes, count.runs)
        return found._replace(
            status="regressed" if failed else "unchanged" if before.rate == after.rate else "noise",
            verdict="fail" if failed else "pass",
            before=before,
            recorded_runs=before.runs,
            p=None if rows else fisher_p(*before, *after),
            interval=self._interval(name, before, after),
        )

    def _interval(self, name: str, before: Tally, after: Tally) -> Interval:
        if name in self._named:
            return newcombe(before, after)
        old, new = self._recorded[name].rows, len(self._members[name])
        return newcombe(Tally(round(before.rate * old), old), Tally(round(after.rate * new), new))

    def _pass_rate(self, findings: list[ScenarioFinding]) -> Iterator[MetricFinding]:
        rates = [
            (len(self._members[each.name]), each.before.rate, each.after.rate)
            for each in findings
            if each.before
        ]
        if total := sum(weight for weight, _, _ in rates):
            before = sum(weight * old for weight, old, _ in rates) / total
            after = sum(weight * new for weight, _, new in rates) / total
            failed = after < before and any(len(each.names) > 1 for each in self._failed)
            yield MetricFinding(TASK_SUCCESS, before, after, "fail" if failed else "pass")

    def _declines(self) -> Iterator[Decline]:
        """One for each scenario or dataset. If they fell only together, one for those that fell."""
        alone = {each.names[0]: each for each in reversed(self._failed) if len(each.names) == 1}
        for name, each in reversed(alone.items()):
            yield Decline([name], each.was, each.now)
        if not alone.keys() & self._named.keys() and any(len(e.names) > 1 for e in self._failed):
            moves = {
                name: (count.rate, self._tally(name).rate)
                for name, count in self._recorded.items()
                if name in self._named and count.rate > self._tally(name).rate
            }
            names = sorted(moves, key=lambda name: moves[name][1] - moves[name][0])
            was, now = map(mean, zip(*moves.values(), strict=True))
            yield Decline(names, was, now)


def _up_to(case: int, total: int) -> Draw:
    return Draw(case, Series.PROPOSED, total)


def _matters(rule: Tolerance, was: float, now: float) -> bool:
    return exceeds(was - now, rule.allowance(was) + rule.noise) and not exceeds(
        SMALLEST_LOSS, was - now
    )


def _chance(loss: float, error: float) -> float:
    return NormalDist().cdf(-loss / error) if error else 1.0

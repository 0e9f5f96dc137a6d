"""A dataset, or one group of it, as a whole: its net change, its target and its minimum."""

import math
from collections.abc import Iterator, Mapping, Sequence

from promptdiff.gating.evidence import COST, LATENCY, TASK_SUCCESS, Case, Design, Draw, Series
from promptdiff.gating.findings import Decline, Rows, ScenarioFinding, ScenarioStatus, Tally
from promptdiff.gating.policy import Tolerance
from promptdiff.gating.sequential import claims
from promptdiff.gating.sequential.effort import LARGE_DECAY, Standing
from promptdiff.gating.sequential.net_change import NetChange, Steps, Terms, batch_sizes, doublings
from promptdiff.gating.sequential.samples import Samples, tally
from promptdiff.gating.statistics.fisher import fisher_p
from promptdiff.gating.statistics.intervals import Z_95, around, wilson
from promptdiff.gating.statistics.numbers import mean

WORTH_SEEING, WORTH_SEEING_IN_A_GROUP = 0.04, 0.19  # past the default tolerance: 5 and 20 points
WORTH_SEEING_IN_A_SCORE = 0.05
LARGE_LOSS = 0.10
COLLAPSE, FEWEST_ROWS_IN_A_COLLAPSE = 0.5, 5  # a group's large loss
# A judge takes a side on most rows, so a neutral edit moves a preference far more than a score.
WORTH_SEEING_IN_A_PREFERENCE, LARGE_LOSS_IN_A_PREFERENCE = 0.19, 0.9
GROUPS_SHARE, SCORES_SHARE = 0.25, 0.15  # of a dataset's alpha
# Of what the groups leave: where a grader names a metric, and where the graders fail no answer.
NAMED_SCORES_SHARE, ONLY_SCORES_SHARE = 0.6, 0.97
PRECISION = 0.05  # a new prompt's pass rate is measured to within this
MINIMUM_Z = 3.0  # rows are drawn until the pass rate is this far from its minimum
DECLINE_Z = 3.0
VISIBLE_FLIP = 0.5  # with several samples a row, a smaller move is not counted as a flip


class Track:
    """Runs one test's steps, a round at a time."""

    def __init__(self, steps: Steps) -> None:
        self.standing = Standing.OPEN
        self._steps = steps

    def next_round(self) -> list[Draw]:
        if self.standing is not Standing.OPEN:
            return []
        try:
            return next(self._steps)
        except StopIteration as end:
            self.standing = Standing.FAILED if end.value else Standing.CLOSED
            return []


class Dataset:
    def __init__(
        self,
        design: Design,
        samples: Samples,
        name: str,
        rows: Sequence[int],
        terms: Terms,
        *,
        judged: bool,
    ) -> None:
        """Unless `judged`, a loss is only reported."""
        self.name, self.rows, self.case = name, rows, design.cases[rows[0]]
        self.is_group = name != self.case.dataset
        self._design, self._samples = design, samples
        self._reached = [row for row in rows if not design.cases[row].same_request]
        self._measured: Sequence[int] = ()
        self._net: NetChange | None = None
        if design.has_baseline and self._reached:
            self._net = NetChange(design, samples, self._reached, terms)
        gated = self.case.kind != "compare"
        self._is_target = self.case.kind == "target" and design.has_baseline and not self.is_group
        self._guards = gated and judged and not self._is_target
        self.loss = Track(self._compare())
        self.claims = Track(self._measure_level())

    def next_round(self) -> list[Draw]:
        return self.loss.next_round() + self.claims.next_round()

    @property
    def regressed(self) -> bool:
        return self._guards and self.loss.standing is Standing.FAILED

    def standing(self, *, claims_only: bool = False) -> Standing:
        standings = {self.claims.standing}
        if self._is_target or (self._guards and not claims_only):
            standings.add(self.loss.standing)
        return next(
            (each for each in (Standing.FAILED, Standing.OPEN) if each in standings),
            Standing.CLOSED,
        )

    def weights(self) -> dict[int, float]:
        """The rows that were drawn, and how many each stands for."""
        if self._net and self._net.means:
            return dict.fromkeys(self._net.means, len(self._reached) / len(self._net.means))
        return dict.fromkeys(self._measured, len(self.rows) / max(len(self._measured), 1))

    def means(self) -> Mapping[int, tuple[float, float]]:
        return self._net.means if self._net else {}

    def finding(self) -> ScenarioFinding:
        net, level = self._net, self._level()
        unmet = self.claims.standing is Standing.FAILED
        failed = self.standing() is Standing.FAILED
        found = ScenarioFinding(
            name=self.name,
            status="unchanged" if self._design.has_baseline else "measured",
            verdict="none" if self.case.kind == "compare" else "fail" if failed else "pass",
            before=level if self._design.has_baseline else None,
            after=level,
            rows=Rows(len(self.rows), list(self._measured), [], [], None),
            group_of=self.case.dataset if self.is_group else None,
        )
        if net:
            before, after = self._tallies()
            losses = net.losses
            # Rows that all agree still leave room for a few that would not have.
            spread = max(sum((loss - mean(losses)) ** 2 for loss in losses), 0) + Z_95**2 / 2
            moves = {row: old - new for row, (old, new) in net.means.items()}
            found = found._replace(
                status=self._status(before, after),
                before=before,
                after=after,
                p=fisher_p(*before, *after),
                interval=around(-mean(losses), math.sqrt(spread) / len(losses), 1),
                decided_by=net.ground() if self.regressed and not unmet else None,
                rows=Rows(
                    size=len(self.rows),
                    drawn=list(net.means),
                    down=[row for row, loss in moves.items() if loss >= VISIBLE_FLIP],
                    up=[row for row, loss in moves.items() if loss <= -VISIBLE_FLIP],
                    smallest_loss=net.smallest_loss() if self._guards else None,
                ),
            )
        elif self._is_target:
            found = found._replace(status=claims.target(level, level, 1).status)
        return found._replace(status="below_minimum", after=level) if unmet else found

    def decline(self) -> Decline | None:
        """Where the baseline's fresh samples are clearly worse than its cache or its receipt."""
        net = self._net
        if not net or self.is_group:
            return None
        moves = [
            (was, net.means[row][0]) for row, was in net.cached_means.items() if row in net.means
        ]
        drops = [was - now for was, now in moves]
        if sum(drops) > DECLINE_Z * math.sqrt(sum(drop**2 for drop in drops)):
            return Decline([self.name], *map(mean, zip(*moves, strict=True)))
        passes, rows, _, _ = self.case.history
        if not rows or len(self._reached) < len(self.rows):
            return None
        olds = [old for old, _ in net.means.values()]
        both = (passes + sum(olds)) / (rows + len(olds))
        error = math.sqrt(both * (1 - both) * (1 / rows + 1 / len(olds)))
        fell = passes / rows - mean(olds) > DECLINE_Z * error + 1e-9
        return Decline([self.name], passes / rows, mean(olds)) if fell else None

    def most_samples(self) -> int:
        once = len(self.rows) * self.case.runs
        only_amounts = all(r.metric in (COST, LATENCY) for r in self._design.policy.tolerances)
        if self._net and (self._is_target or not (only_amounts or self.case.kind == "compare")):
            return self._net.most_samples()
        return once * (3 if self._net else 1)  # a stale baseline is drawn again

    def _compare(self) -> Steps:
        net = self._net
        if net is None:
            return self._is_target
        if self._guards:
            return (yield from net.steps())
        yield from net.measure(fresh=self._is_target)
        for _ in range(doublings(self._design) * self._is_target):
            if not self._target().in_doubt or not any(net.losses):
                break
            yield from net.measure(fresh=True, doubled=True)
        return self._is_target and self._target().failed

    def _measure_level(self) -> Steps:
        """Draws the proposed arm until its pass rate is known well enough."""
        minimum = None if self.case.kind == "compare" else self.case.min_pass_rate
        if self._net and minimum is None:
            return False
        for size in batch_sizes(len(self.rows), full=self._design.full):
            yield [Draw(row, Series.PROPOSED, self.case.runs) for row in self.rows[:size]]
            self._measured = self.rows[:size]
            as_rows = Tally(round(self._level().rate * size), size)
            (low, high), (least, most) = wilson(as_rows), wilson(as_rows, MINIMUM_Z)
            precise = self._design.has_baseline or self.is_group or high - low <= 2 * PRECISION
            if precise and (minimum is None or not least < minimum <= most + 1e-9):
                break
        return claims.below_minimum(self._level(), minimum) is not None

    def _level(self) -> Tally:
        drawn = (self._samples.of(row, Series.PROPOSED)[: self.case.runs] for row in self._measured)
        return tally([sample for samples in drawn for sample in samples])

    def _tallies(self) -> tuple[Tally, Tally]:
        assert self._net
        depth, runs = self._net.depth, self._net.depth * len(self._net.means)
        before, after = (sum(arm) for arm in zip(*self._net.means.values(), strict=True))
        return Tally(round(before * depth), runs), Tally(round(after * depth), runs)

    def _row_p(self) -> float:
        """Two-tailed, with the row as the unit."""
        assert self._net
        return math.erfc(abs(self._net.z) / math.sqrt(2))

    def _target(self) -> claims.Claim:
        return claims.target(*self._tallies(), self._row_p())

    def _status(self, before: Tally, after: Tally) -> ScenarioStatus:
        if self._is_target:
            return self._target().status
        if self.regressed:
            return "regressed"
        cleared = self._guards and self.loss.standing is Standing.CLOSED
        return claims.status_of(before, after, self._row_p(), cleared=cleared)


def rows_by_dataset(design: Design) -> dict[str, list[int]]:
    """In an order that is the same for the same rows, and that added rows hardly disturb."""
    rows: dict[str, list[int]] = {}
    for number, case in enumerate(design.cases):
        if case.dataset is not None:
            rows.setdefault(case.dataset, []).append(number)
    return {
        name: sorted(each, key=lambda row: design.cases[row].content) for name, each in rows.items()
    }


def datasets_of(
    design: Design, samples: Samples, rules: Mapping[str, Tolerance], alpha: float, scores: int
) -> Iterator[Dataset]:
    """Each dataset, followed by its groups. `scores` counts the score metrics that are judged."""
    rule, judged = rules.get(TASK_SUCCESS, Tolerance(metric=TASK_SUCCESS)), TASK_SUCCESS in rules
    alpha = _alpha_for_rows(design, alpha)
    for name, rows in rows_by_dataset(design).items():
        groups: dict[str, list[int]] = {}
        for row in sorted(rows):
            if (group := design.cases[row].group) is not None:
                groups[group] = []
        for row in rows if groups else ():
            groups[design.cases[row].group or ""].append(row)
        # A group that is bypassed leaves its dataset, as a scenario leaves the metrics.
        kept = [row for row in rows if design.cases[row].group not in design.bypass] or rows
        share = 1 - GROUPS_SHARE * bool(groups)
        share -= _scores_share(design.cases[rows[0]]) * bool(scores)
        terms = Terms(rule, alpha * share, WORTH_SEEING, _large_loss(design))
        yield Dataset(design, samples, name, kept, terms, judged=judged)
        for group, members in groups.items():
            collapse = max(COLLAPSE, FEWEST_ROWS_IN_A_COLLAPSE / len(members))
            each = alpha * GROUPS_SHARE / len(groups)
            terms = Terms(rule, each, WORTH_SEEING_IN_A_GROUP, collapse)
            yield Dataset(design, samples, group, members, terms, judged=judged)


def score_tracks(
    design: Design, samples: Samples, dataset: Dataset, rules: Sequence[Tolerance], alpha: float
) -> dict[str, Track]:
    """The same test on each score that the first round has shown the rows to have."""
    rows = [row for row in dataset.rows if not design.cases[row].same_request]
    given = {name for row in rows for sample in samples.new(row) for name in sample.scores}
    alpha = _alpha_for_rows(design, alpha)
    rules, tracks = [rule for rule in rules if rule.metric in given], {}
    for rule in rules:
        is_named = rule.metric in dataset.case.named_scores
        sizes = WORTH_SEEING if is_named else WORTH_SEEING_IN_A_SCORE, _large_loss(design)
        if any(samples.is_preference(row, rule.metric) for row in rows):
            sizes = WORTH_SEEING_IN_A_PREFERENCE, LARGE_LOSS_IN_A_PREFERENCE
        terms = Terms(rule, alpha * _scores_share(dataset.case) / len(rules), *sizes)
        tracks[rule.metric] = Track(NetChange(design, samples, rows, terms).steps())
    return tracks


def _alpha_for_rows(design: Design, alpha: float) -> float:
    """The best of many arms was partly lucky in its flips, and fresh samples repeat those."""
    return alpha / max(design.best_of, 1)


def _large_loss(design: Design) -> float:
    return LARGE_DECAY if design.best_of else LARGE_LOSS


def _scores_share(row: Case) -> float:
    if not (row.only_scores or row.named_scores):
        return SCORES_SHARE
    share = ONLY_SCORES_SHARE if row.only_scores else NAMED_SCORES_SHARE
    return share * (1 - GROUPS_SHARE * (row.group is not None))

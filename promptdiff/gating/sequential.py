"""The sequential rule: sample where the doubt is, then decide. docs/verdict.md explains it."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from promptdiff import limits
from promptdiff.gating.assessment import Assessment, blocks
from promptdiff.gating.errors import ConfigurationError
from promptdiff.gating.evidence import Conclusion, Draw, Evidence
from promptdiff.gating.hints import size_hints
from promptdiff.gating.metrics import METRICS, TASK_SUCCESS
from promptdiff.gating.panel import choose_panel
from promptdiff.gating.policy import GatePolicy
from promptdiff.gating.scenarios import ScenarioRule
from promptdiff.gating.series import Flags, Floats, Integers
from promptdiff.gating.survey import Survey

# The z past which a metric is worth another round. A real move's z grows with the samples, so the
# bar rises each time that they double.
DOUBT_Z = 1.8
SUCCESS_DOUBT_Z = 1.0  # a pass or a fail says less than a latency or a cost does
DOUBT_Z_PER_DOUBLING = 0.3

FEWEST_SAMPLES = 8  # an arm, in a round for a metric: the least that can prove a constant rise
MOST_WIDENED = 10_000  # past this the noise is too small to be worth doubling the bill
MOST_FIRST_PAIRS = 24
MOST_FOLLOWED_IN_A_FAILED_SUITE = 50


class Experiment:
    """Call `next_round` and draw what it asks for until it asks for nothing; then `conclude`.

    Only the samples that were asked for are read, so a fuller cache changes nothing. Both methods
    raise EvalIncompleteError if they need one that is missing.
    """

    def __init__(
        self,
        evidence: Sequence[Evidence],
        policy: GatePolicy,
        strict: bool = False,
        has_baseline: bool = True,
    ) -> None:
        for each in evidence:
            if each.runs < 1:
                raise ConfigurationError(f"scenario {each.name!r} needs at least one run")
        self._evidence, self._has_baseline, self._repeats = evidence, has_baseline, policy.repeats
        self._rules = {rule.metric: rule for rule in policy.tolerances} if has_baseline else {}
        self._runs = np.array([each.runs for each in evidence], dtype=np.intp)
        self._reached = np.array([not (has_baseline and e.same_request) for e in evidence], bool)
        self._scenario_rule = ScenarioRule(
            tolerance=self._rules.get(TASK_SUCCESS),
            reached=int(self._reached.sum()),
            strict=strict,
            has_baseline=has_baseline,
        )
        self._totals = self._runs
        self._paired_totals = np.zeros_like(self._runs)
        self._panels: dict[str, Floats] = {}
        self._started = False
        self._repeats_done = 0

    def next_round(self) -> list[Draw]:
        if not self._started:
            self._started = True
            return [Draw(index, each.runs) for index, each in enumerate(self._evidence)]
        if self._repeats_done == self._repeats:
            return []
        totals, paired_totals = self._plan()
        draws = _draws(totals, self._totals, paired=False)
        draws += _draws(paired_totals, self._paired_totals, paired=True)
        if draws:
            self._totals, self._paired_totals = totals, paired_totals
            self._repeats_done += 1
            del self._assessment
        return draws

    def conclude(self, bypass: frozenset[str] = frozenset()) -> Conclusion:
        assessment = self._assessment
        scenarios, metrics = assessment.scenarios(bypass), assessment.metrics(bypass)
        if any(map(blocks, scenarios + metrics)):
            return Conclusion(
                verdict="fail",
                scenarios=scenarios,
                metrics=metrics,
                to_excuse=assessment.to_excuse(bypass),
            )
        return Conclusion(
            verdict="pass" if self._has_baseline else "measured",
            scenarios=scenarios,
            metrics=metrics,
            hints=size_hints(
                self._scenario_rule, self._runs[self._reached].tolist(), self._repeats
            ),
        )

    @cached_property
    def _assessment(self) -> Assessment:
        survey = Survey(
            self._evidence,
            runs=self._runs,
            totals=self._totals,
            paired_totals=self._paired_totals,
            reached=self._reached,
            has_baseline=self._has_baseline,
        )
        return Assessment(
            evidence=self._evidence,
            survey=survey,
            rules=self._rules,
            scenario_rule=self._scenario_rule,
            panels=dict(self._panels),
            repeats_done=self._repeats_done,
        )

    def _plan(self) -> tuple[Integers, Integers]:
        """The totals that the next round should bring each series up to."""
        assessment = self._assessment
        followed = np.array([each.in_doubt for each in assessment.standings], bool) & self._reached
        sound = np.array([not each.failed or each.in_doubt for each in assessment.standings], bool)
        totals, paired_totals, suite_failed = self._totals, self._paired_totals, False
        for name in METRICS:
            if name not in self._rules:
                continue
            # Failed scenarios will be fixed or bypassed, so each metric must hold without them.
            # A share that only they pull down has nothing more to tell; their cost does.
            views = [sound] if sound.all() or METRICS[name].is_share else [sound, sound | True]
            weighed = [each for view in views if (each := assessment.weigh(name, view))]
            bar = self._doubt_z(name, following=bool(followed.any()))
            doubts = [each for each in weighed if each.doubt > bar]
            if doubts and (name in self._panels or any(each.skewed for each in doubts)):
                paired_totals = np.maximum(paired_totals, self._paired(name))
            elif doubts:
                totals = np.maximum(totals, self._widened())
            suite_failed |= name == TASK_SUCCESS and any(each.settled for each in weighed)
        if followed.any():
            totals = self._followed_up(totals, followed, suite_failed)
        return totals, paired_totals

    def _doubt_z(self, name: str, following: bool) -> float:
        # The first follow-ups are cheap, and test the suite as well: wait for what they show.
        eager = name == TASK_SUCCESS and (self._repeats_done or self._last or not following)
        doublings = math.log2(self._assessment.survey.depth)
        return (SUCCESS_DOUBT_Z if eager else DOUBT_Z) + DOUBT_Z_PER_DOUBLING * doublings

    @property
    def _last(self) -> bool:
        return self._repeats_done + 1 == self._repeats

    def _widened(self) -> Integers:
        """Every scenario that the edit reaches, at one multiple of its `runs`."""
        depth, runs = self._assessment.survey.depth, self._runs * self._reached
        if not 0 < depth * runs.sum() < MOST_WIDENED:
            return self._totals
        multiple = math.ceil(max(2 * depth, FEWEST_SAMPLES / runs.sum()))
        widened: Integers = np.minimum(runs * multiple, runs + limits.RUNS)
        return widened

    def _paired(self, name: str) -> Integers:
        again = name in self._panels
        if not again:
            self._panels[name] = choose_panel(self._assessment.survey.even[name], len(self._runs))
        members = self._panels[name] > 0
        pairs = min(max(self._runs[self._reached].sum(), FEWEST_SAMPLES), MOST_FIRST_PAIRS)
        # A doubt that lasts may rest on one scenario alone.
        fewest = FEWEST_SAMPLES if again and self._last else math.ceil(pairs / members.sum())
        wanted = np.maximum(2 * self._paired_totals, fewest)
        return np.where(members, np.minimum(wanted, limits.RUNS), 0)

    def _followed_up(self, totals: Integers, followed: Flags, suite_failed: bool) -> Integers:
        """Adds to `totals` the runs for each scenario in doubt, the steepest drops first."""
        deeper = np.minimum(2 * self._totals + 4, self._runs + limits.RUNS)
        if self._last:
            deeper = np.maximum(deeper, self._scenario_rule.runs_to_prove_collapse)
        tallies = self._assessment.survey.tallies
        changes = np.array([(after - before) / total for before, after, total in tallies])
        queue = np.flatnonzero(followed)
        queue = queue[np.argsort(changes[queue], kind="stable")]
        if suite_failed:
            # Following up a drop then only serves to name it.
            claims = np.array([e.target or e.min_pass_rate is not None for e in self._evidence])
            drops = queue[~claims[queue]]
            queue = np.concatenate([queue[claims[queue]], drops[:MOST_FOLLOWED_IN_A_FAILED_SUITE]])
        extra = np.maximum(deeper - totals, 0)[queue]
        affordable = totals.sum() + np.cumsum(extra) <= limits.SAMPLES // 2
        planned = totals.copy()
        planned[queue] += extra * affordable
        return planned


def _draws(wanted: Integers, held: Integers, paired: bool) -> list[Draw]:
    short = np.flatnonzero(wanted > held).tolist()
    return [Draw(index, int(wanted[index]), paired) for index in short]

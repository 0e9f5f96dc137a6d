"""The sequential rule: sample where the doubt is, then decide. docs/verdict.md explains it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from promptdiff import limits
from promptdiff.gating.errors import ConfigurationError
from promptdiff.gating.evidence import Conclusion, Draw, Evidence, MetricFinding
from promptdiff.gating.hints import size_hints
from promptdiff.gating.metrics import DOUBT_Z, METRICS, TASK_SUCCESS, Weighed, not_computed, weigh
from promptdiff.gating.panel import choose_panel
from promptdiff.gating.policy import GatePolicy
from promptdiff.gating.scenarios import ScenarioRule, Standing
from promptdiff.gating.series import Flags, Floats, Integers
from promptdiff.gating.survey import Survey

# Pass rates are the noisiest metric, so task_success is doubted on less evidence than the others:
# when nothing else would be drawn, and when this is the last chance to draw.
SUCCESS_DOUBT_Z = 0.7
FEWEST_WIDENED = 8  # samples an arm, over all scenarios
MOST_WIDENED = 10_000  # past this the noise is too small to be worth doubling the bill
FEWEST_PAIRS, MOST_FIRST_PAIRS = 8, 24
MOST_FOLLOWED_IN_A_FAILED_SUITE = 50
MOST_NAMED = 5  # more regressed scenarios than this are excused as task_success


class Experiment:
    """Call `next_round` and draw what it asks for until it asks for nothing; then `conclude`.

    Only the samples that were asked for are read, so a fuller cache changes nothing.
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
        self._evidence, self._strict, self._has_baseline = evidence, strict, has_baseline
        self._repeats = policy.repeats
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
        self._rounds = 0

    def next_round(self) -> list[Draw]:
        if not self._rounds:
            self._rounds = 1
            return [Draw(index, each.runs) for index, each in enumerate(self._evidence)]
        if self._rounds > self._repeats:
            return []
        totals, paired_totals = self._plan()
        draws = [
            Draw(index, int(wanted[index]), paired)
            for wanted, held, paired in (
                (totals, self._totals, False),
                (paired_totals, self._paired_totals, True),
            )
            for index in np.flatnonzero(wanted > held).tolist()
        ]
        if draws:
            self._totals, self._paired_totals = totals, paired_totals
            self._rounds += 1
            del self._survey, self._standings
        return draws

    def conclude(self, bypass: frozenset[str] = frozenset()) -> Conclusion:
        """Raises EvalIncompleteError if a sample that was asked for is missing."""
        metrics = self._metric_findings(bypass)
        scenarios = tuple(
            self._scenario_rule.finding(
                each.name, tally, standing, _excused(each, standing, bypass)
            )
            for each, tally, standing in zip(
                self._evidence, self._survey.tallies, self._standings, strict=True
            )
        )
        if self._failed_scenarios(bypass) or _blocking(metrics):
            return Conclusion(
                verdict="fail",
                scenarios=scenarios,
                metrics=metrics,
                to_excuse=self._to_excuse(bypass),
            )
        hints = size_hints(
            self._scenario_rule,
            samples=int(self._survey.even_totals[self._reached].sum()),
            fewest_runs=int(self._runs[self._reached].min(initial=limits.RUNS)),
            repeats=self._repeats,
        )
        return Conclusion(
            verdict="pass" if self._has_baseline else "measured",
            scenarios=scenarios,
            metrics=metrics,
            hints=tuple(hints),
        )

    @cached_property
    def _survey(self) -> Survey:
        return Survey(
            self._evidence,
            runs=self._runs,
            totals=self._totals,
            paired_totals=self._paired_totals,
            reached=self._reached,
            has_baseline=self._has_baseline,
        )

    @cached_property
    def _standings(self) -> list[Standing]:
        return [
            self._scenario_rule.standing(each, tally, max(self._rounds - 1, 0))
            for each, tally in zip(self._evidence, self._survey.tallies, strict=True)
        ]

    def _plan(self) -> tuple[Integers, Integers]:
        """The totals that the next round should bring each series up to."""
        followed = np.array([each.in_doubt for each in self._standings], bool) & self._reached
        # Failed scenarios will be fixed or bypassed, so the metrics must hold without them too.
        sound = np.array([not each.failed or each.in_doubt for each in self._standings], bool)
        views = [sound] if sound.all() else [sound, np.ones_like(sound)]
        last = self._rounds == self._repeats
        totals, paired_totals = self._totals, self._paired_totals
        for name in self._rules:
            lenient = name == TASK_SUCCESS and (last or not followed.any())
            doubt_z = SUCCESS_DOUBT_Z if lenient else DOUBT_Z
            weighed = [self._weigh(name, view, doubt_z) for view in views]
            # A share that only the failed scenarios pull down has nothing left to tell.
            relevant = weighed if name in METRICS and METRICS[name].read_amount else weighed[:1]
            doubts = [each for each in relevant if each and each.in_doubt]
            if doubts and (name in self._panels or any(each.skewed for each in doubts)):
                paired_totals = np.maximum(paired_totals, self._paired_more(name))
            elif doubts:
                totals = np.maximum(totals, self._widened(last))
            if name == TASK_SUCCESS and weighed[0] and weighed[0].settled:
                followed = self._worst_of(followed)
        deeper = 2 * self._totals + 4
        if last:
            deeper = np.maximum(deeper, self._scenario_rule.runs_to_prove_collapse)
        totals = np.maximum(totals, deeper * followed)
        return np.minimum(totals, self._runs + limits.RUNS), np.minimum(paired_totals, limits.RUNS)

    def _widened(self, last: bool) -> Integers:
        """Every scenario that the edit reaches, at one multiple of its `runs`."""
        survey = self._survey
        if survey.even_totals[self._reached].sum() >= MOST_WIDENED:
            return self._totals
        growth = 4 if last and survey.depth < 4 else 2
        depth = max(survey.depth * growth, FEWEST_WIDENED / self._runs[self._reached].sum())
        widened: Integers = self._runs * math.ceil(depth) * self._reached
        return widened

    def _paired_more(self, name: str) -> Integers:
        if name in self._panels:
            return 2 * self._paired_totals * (self._panels[name] > 0)
        self._panels[name] = choose_panel(self._survey.even[name], len(self._evidence))
        members = self._panels[name] > 0
        pairs = min(max(self._runs[self._reached].sum(), FEWEST_PAIRS), MOST_FIRST_PAIRS)
        return np.where(members, math.ceil(pairs / members.sum()), 0)

    def _worst_of(self, followed: Flags) -> Flags:
        """Once the suite as a whole has failed, following up a drop only serves to name it."""
        changes = np.array([(after - before) / n for before, after, n in self._survey.tallies])
        own_claim = np.array([e.target or e.min_pass_rate is not None for e in self._evidence])
        drops = np.flatnonzero(followed & ~own_claim)
        kept = followed.copy()
        kept[drops[np.argsort(changes[drops], kind="stable")][MOST_FOLLOWED_IN_A_FAILED_SUITE:]] = 0
        return kept

    def _weigh(self, name: str, included: Flags, doubt_z: float = DOUBT_Z) -> Weighed | None:
        """None when the metric cannot be computed on these scenarios."""
        survey, rule = self._survey, self._rules.get(name)
        reading = survey.read(name, included) if name in METRICS else None
        if reading is None:
            return None
        if rule is None:
            return Weighed(
                MetricFinding(
                    metric=name,
                    before=reading.before if self._has_baseline else None,
                    after=reading.after,
                    verdict="pass",
                    interval=reading.interval if self._has_baseline else None,
                )
            )
        skew, skewed, note = METRICS[name].skew, survey.skewed(name, included), ""
        if name in self._panels and (
            paired := survey.read_paired(name, included, self._panels[name])
        ):
            reading, skewed = paired, False
            note = f"measured again side by side, since {skew} could have explained the move"
        weighed = weigh(
            rule, reading, strict=self._strict, doubt_z=doubt_z, skewed=skewed, note=note
        )
        if skewed and weighed.finding.unresolved and weighed.in_doubt:
            note = f"{skew} could explain the move, and no round was left to measure it again"
            return weighed._replace(finding=replace(weighed.finding, note=note))
        return weighed

    def _metric_findings(self, bypass: frozenset[str]) -> tuple[MetricFinding, ...]:
        included = np.array([each.name not in bypass for each in self._evidence], bool)
        findings = []
        for name in {**METRICS, **self._rules}:
            if weighed := self._weigh(name, included):
                finding = weighed.finding
            elif name not in self._rules:
                continue
            elif self._weigh(name, np.ones_like(included)):
                note = "only bypassed scenarios produce it"
                finding = MetricFinding(
                    metric=name, before=None, after=None, verdict="pass", note=note
                )
            else:
                finding = not_computed(self._rules[name])
            findings.append(replace(finding, bypassed=finding.verdict == "fail" and name in bypass))
        return tuple(findings)

    def _failed_scenarios(self, bypass: frozenset[str]) -> list[str]:
        return [
            each.name
            for each, standing in zip(self._evidence, self._standings, strict=True)
            if standing.failed and not _excused(each, standing, bypass)
        ]

    def _to_excuse(self, bypass: frozenset[str]) -> tuple[str, ...]:
        """Scenarios come first: once they leave the metrics, those may pass, or newly fail."""
        names = sorted(bypass)
        failed = self._failed_scenarios(bypass)
        regressed = len(failed) - len(self._failed_scenarios(bypass | {TASK_SUCCESS}))
        if regressed > MOST_NAMED:
            names.append(TASK_SUCCESS)
        while more := self._failed_scenarios(frozenset(names)) or _blocking(
            self._metric_findings(frozenset(names))
        ):
            names += more
        return tuple(names)


def _excused(scenario: Evidence, standing: Standing, bypass: frozenset[str]) -> bool:
    regressed = standing.failed and standing.status == "regressed"
    return scenario.name in bypass or (regressed and TASK_SUCCESS in bypass)


def _blocking(metrics: Sequence[MetricFinding]) -> list[str]:
    return [each.metric for each in metrics if each.verdict == "fail" and not each.bypassed]

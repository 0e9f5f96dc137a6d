"""What the samples in hand say under the policy, and what a bypass leaves of that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from promptdiff.gating.evidence import Evidence, MetricFinding, ScenarioFinding
from promptdiff.gating.metrics import METRICS, TASK_SUCCESS, Weighed, not_computed, weigh
from promptdiff.gating.policy import Tolerance
from promptdiff.gating.scenarios import ScenarioRule, Standing
from promptdiff.gating.series import Flags, Floats
from promptdiff.gating.survey import Survey

MOST_NAMED = 5  # more regressed scenarios than this are excused as task_success


@dataclass(frozen=True, kw_only=True)
class Assessment:
    evidence: Sequence[Evidence]
    survey: Survey
    rules: Mapping[str, Tolerance]
    scenario_rule: ScenarioRule
    panels: Mapping[str, Floats]  # for each metric that was measured again side by side
    repeats_done: int

    @cached_property
    def standings(self) -> list[Standing]:
        return [
            self.scenario_rule.standing(each, tally, self.repeats_done)
            for each, tally in zip(self.evidence, self.survey.tallies, strict=True)
        ]

    def weigh(self, name: str, included: Flags) -> Weighed | None:
        """None when the metric cannot be computed on these scenarios."""
        reading = self.survey.read(name, included) if name in METRICS else None
        if reading is None:
            return None
        if name not in self.rules:
            compared = self.scenario_rule.has_baseline
            return Weighed(
                MetricFinding(
                    metric=name,
                    before=reading.before if compared else None,
                    after=reading.after,
                    verdict="pass",
                    interval=reading.interval if compared else None,
                )
            )
        panel = self.panels.get(name)
        paired = None if panel is None else self.survey.read_paired(name, included, panel)
        skewed = not paired and self.survey.skewed(name, included)
        weighed = weigh(self.rules[name], paired or reading, self.scenario_rule.strict, skewed)

        finding, skew, notes = weighed.finding, METRICS[name].skew, []
        if finding.unresolved and finding.verdict == "fail":
            notes.append("noise could explain the move, but the gate is strict")
        if paired:
            notes.append(f"measured again side by side, to rule out {skew}")
        elif finding.unresolved and skewed:
            notes.append(f"{skew} could explain the move, which was not measured side by side")
        elif finding.verdict == "fail" and self.survey.uneven:
            notes.append("its value leaves out the extra runs that only some scenarios got")
        return weighed._replace(finding=replace(finding, note="; ".join(notes)))

    def scenarios(self, bypass: frozenset[str]) -> tuple[ScenarioFinding, ...]:
        return tuple(
            self.scenario_rule.finding(each.name, tally, standing, _excused(each, standing, bypass))
            for each, tally, standing in zip(
                self.evidence, self.survey.tallies, self.standings, strict=True
            )
        )

    def metrics(self, bypass: frozenset[str]) -> tuple[MetricFinding, ...]:
        included = np.array([each.name not in bypass for each in self.evidence], bool)
        findings = []
        for name in {**METRICS, **self.rules}:
            if weighed := self.weigh(name, included):
                finding = weighed.finding
            elif name not in self.rules:
                continue
            elif self.weigh(name, np.ones_like(included)):
                note = "only bypassed scenarios produce it"
                finding = MetricFinding(
                    metric=name, before=None, after=None, verdict="pass", note=note
                )
            else:
                finding = not_computed(self.rules[name])
            findings.append(replace(finding, bypassed=finding.verdict == "fail" and name in bypass))
        return tuple(findings)

    def to_excuse(self, bypass: frozenset[str]) -> tuple[str, ...]:
        """Scenarios come first: once they leave the metrics, those may pass, or newly fail."""
        names = sorted(bypass)
        failed = self._failed_scenarios(bypass)
        if len(failed) - len(self._failed_scenarios(bypass | {TASK_SUCCESS})) > MOST_NAMED:
            names.append(TASK_SUCCESS)
        while more := self._blocking(frozenset(names)):
            names += more
        return tuple(names)

    def _blocking(self, bypass: frozenset[str]) -> list[str]:
        return self._failed_scenarios(bypass) or [
            each.metric for each in self.metrics(bypass) if blocks(each)
        ]

    def _failed_scenarios(self, bypass: frozenset[str]) -> list[str]:
        return [
            each.name
            for each, standing in zip(self.evidence, self.standings, strict=True)
            if standing.failed and not _excused(each, standing, bypass)
        ]


def blocks(finding: ScenarioFinding | MetricFinding) -> bool:
    return finding.verdict == "fail" and not finding.bypassed


def _excused(scenario: Evidence, standing: Standing, bypass: frozenset[str]) -> bool:
    regressed = standing.failed and standing.status == "regressed"
    return scenario.name in bypass or (regressed and TASK_SUCCESS in bypass)

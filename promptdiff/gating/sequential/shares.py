"""The named scenarios' mean pass rate and scores, which can fall with no clear drop in any one."""

import math
from collections.abc import Set

from promptdiff.gating.evidence import TASK_SUCCESS, Design
from promptdiff.gating.policy import Tolerance
from promptdiff.gating.sequential.effort import USUAL_RUNS, most_pairs
from promptdiff.gating.sequential.metric_test import MetricTest
from promptdiff.gating.sequential.readings import Reading, Values, error_seen, read
from promptdiff.gating.sequential.samples import Pair, Samples
from promptdiff.gating.sequential.scenarios import FAILED_BEFORE, Scenarios
from promptdiff.gating.statistics.intervals import Z_95
from promptdiff.gating.statistics.numbers import Numbers, mean

OPEN_ABOVE = math.log(1.0)  # the evidence for a common drop that keeps the suite open
MOST_FROM_ONE_SCENARIO = 1.5  # of that evidence; a larger drop is for the scenario's own test
SCORE_Z = 2.0
SCORE_COLLAPSE = 0.9
MOST_PAIRS = 700


class ShareTest(MetricTest):
    def __init__(
        self, design: Design, samples: Samples, rule: Tolerance, alpha: float, scenarios: Scenarios
    ) -> None:
        self._scenarios = scenarios
        self._gated = [case for case in scenarios.cases if design.cases[case].kind != "compare"]
        runs = mean([design.cases[case].runs for case in self._gated] or [USUAL_RUNS])
        super().__init__(design, samples, rule, alpha, most_pairs(MOST_PAIRS, design, runs))

    def is_suspect(self, left_out: Set[int]) -> bool:
        if self.rule.metric == TASK_SUCCESS:
            evidence = self._scenarios.screen.common_drop
            kept = [case for case in evidence if case not in left_out]
            total = sum(min(evidence[case], MOST_FROM_ONE_SCENARIO) for case in kept)
            total += FAILED_BEFORE * (TASK_SUCCESS in self.design.failed_before)
            return len(kept) > 1 and total > OPEN_ABOVE and self._could_be_past(left_out)
        # Scores have no history, so only the two arms' samples can raise a doubt.
        cases = [each for each in self.values(left_out).values() if each.old and each.new]
        reading = read(self.rule.metric, cases)
        if not (reading and reading.interval):
            return False
        error = (reading.interval.high - reading.interval.low) / 2 / Z_95
        if any(self.rule.metric in self.design.cases[case].named_scores for case in self._gated):
            # The interval leaves room for an unseen fall from 1 to 0, and so hides a small drop.
            error = error_seen([each for each in cases if not each.shared], len(cases))
        loss = (reading.before or 0) - reading.after
        collapsed = any(each.old.mean - each.new.mean > SCORE_COLLAPSE for each in cases)
        return (collapsed or loss > SCORE_Z * error) and self.is_past(left_out, self.rule.noise)

    def most_samples(self) -> int:
        """One scenario's drop is left to its own test."""
        is_idle = self.rule.metric == TASK_SUCCESS and not self._scenarios.guards[1:]
        return 0 if is_idle and not self.design.strict else super().most_samples()

    def start(self, left_out: Set[int]) -> dict[int, float]:
        cases = {case: each for case, each in self.values(left_out).items() if each.new}
        reached = {case: 1.0 for case, each in cases.items() if not each.shared}
        # Scenarios that the edit does not reach dilute the metric, so the others must fall further.
        allowed = self.rule.allowance(1.0) + self.rule.noise
        self.margin = allowed * len(cases) / max(len(reached), 1)
        return reached

    def outcome(self, pair: Pair) -> float:
        return pair.loss(self.rule.metric)

    def reading(self, left_out: Set[int]) -> Reading | None:
        return read(self.rule.metric, list(self.values(left_out).values()))

    def values(self, left_out: Set[int]) -> dict[int, Values]:
        kept = (case for case in self._gated if case not in left_out)
        return {case: share_values(self.rule.metric, case, self._scenarios) for case in kept}

    def _could_be_past(self, left_out: Set[int]) -> bool:
        reading = self.reading(left_out)
        if reading is None or not reading.before or reading.interval is None:  # 0 cannot fall
            return False
        return -reading.interval.low > self.rule.allowance(reading.before) + self.rule.noise


def share_values(metric: str, case: int, scenarios: Scenarios) -> Values:
    old, new = scenarios.samples.numbers(case, metric)
    if metric == TASK_SUCCESS and (before := scenarios.before(case)).runs > len(old):
        old = Numbers([1.0] * before.passes + [0.0] * (before.runs - before.passes))
    return Values(1.0, old, new, scenarios.samples.is_preference(case, metric))

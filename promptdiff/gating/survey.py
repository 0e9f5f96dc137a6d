"""The samples in hand after a round, read as metrics over any subset of the scenarios."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from promptdiff.gating.errors import EvalIncompleteError
from promptdiff.gating.evidence import Evidence, Observation
from promptdiff.gating.metrics import METRICS
from promptdiff.gating.readings import Reading, read_share
from promptdiff.gating.scenarios import Tally
from promptdiff.gating.series import Flags, Floats, Integers, Samples, Series

Arms = tuple[Sequence[Observation], Sequence[Observation]]


class Survey:
    def __init__(
        self,
        evidence: Sequence[Evidence],
        *,
        runs: Integers,
        totals: Integers,
        paired_totals: Integers,
        reached: Flags,
        has_baseline: bool,
    ) -> None:
        self._evidence, self._runs, self._reached = evidence, runs, reached
        self._totals, self._paired_totals = totals, paired_totals
        arms = [
            (
                each.baseline if has_baseline and not each.same_request else each.proposed,
                each.proposed,
            )
            for each in evidence
        ]
        samples = self._samples(arms, totals)
        self._every = {name: samples.series(metric.field) for name, metric in METRICS.items()}

        # A scenario is followed up because it looked bad, and its next samples tend to look
        # better. Counting them would flatter every edit, so the metrics read each scenario to
        # the same multiple of its `runs`.
        self.depth = float((totals / runs)[reached].min()) if reached.any() else 1.0
        even_totals = np.where(reached, runs * self.depth + 1e-9, runs).astype(np.intp)
        self.uneven = bool((even_totals < totals).any())
        even = samples.run < even_totals[samples.scenario]
        self.even = {
            name: series.where(even).weighted(self._weights(name))
            for name, series in self._every.items()
        }

    @cached_property
    def tallies(self) -> list[Tally]:
        passed = self._every["task_success"]
        before, after = (
            np.bincount(passed.scenario[arm == 1], minlength=len(self._totals)).tolist()
            for arm in (passed.before, passed.after)
        )
        return list(map(Tally, before, after, self._totals.tolist()))

    def read(self, name: str, included: Flags) -> Reading | None:
        even = _among(self.even[name], included)
        if read_amount := METRICS[name].read_amount:
            return read_amount(even)
        return read_share(even, _among(self._every[name], included))

    def skewed(self, name: str, included: Flags) -> bool:
        return bool(_among(self.even[name], included).skewed.any())

    def read_paired(self, name: str, included: Flags, panel: Floats) -> Reading | None:
        """Scenarios that the edit does not reach keep their place, on their shared samples."""
        stands_for = np.where(self._reached, panel, 1.0) * included
        series = _among(self._paired[name], stands_for > 0)
        read_amount = METRICS[name].read_amount
        if not (read_amount and series.reached.any()):
            return None
        return read_amount(series.weighted(self._weights(name) * stands_for))

    @cached_property
    def _paired(self) -> Mapping[str, Series]:
        arms = [
            (each.proposed, each.proposed)
            if each.same_request
            else (each.paired_baseline, each.paired_proposed)
            for each in self._evidence
        ]
        samples = self._samples(arms, np.where(self._reached, self._paired_totals, self._runs))
        return {name: samples.series(each.field) for name, each in METRICS.items() if each.skew}

    def _weights(self, name: str) -> Floats:
        return np.ones(len(self._runs)) if METRICS[name].by_scenario else self._runs.astype(float)

    def _samples(self, arms: Sequence[Arms], totals: Integers) -> Samples:
        for scenario, (before, after), total in zip(
            self._evidence, arms, totals.tolist(), strict=True
        ):
            if (held := min(len(before), len(after))) < total:
                raise EvalIncompleteError(
                    f"scenario {scenario.name!r} has {held} of the {total} samples asked for",
                    coverage=held / total,
                    version="proposed" if len(after) < total else "baseline",
                )
        return Samples(arms, totals, self._reached)


def _among(series: Series, included: Flags) -> Series:
    return series.where(included[series.scenario])

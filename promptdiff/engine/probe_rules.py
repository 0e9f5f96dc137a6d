"""Draws a fixed number of samples as a gate would, and leaves the deciding to the client."""

from promptdiff.contracts.job import Job
from promptdiff.contracts.result import Result
from promptdiff.engine.sampling.series import SeriesTable
from promptdiff.gating.evidence import Draw, Series


class ProbeRules:
    def __init__(self, job: Job, table: SeriesTable) -> None:
        self._table, self._is_drawn = table, False
        self._draws = [Draw(n, Series.PROPOSED, each.runs) for n, each in enumerate(job.scenarios)]

    def next_round(self) -> list[Draw]:
        draws, self._is_drawn = [] if self._is_drawn else self._draws, True
        return draws

    def certain_draws(self) -> list[Draw]:
        return []

    def most_samples(self) -> int:
        return sum(draw.total for draw in self._draws)

    def conclude(self, result: Result) -> None:
        result.verdict = "measured"
        result.samples = [
            [self._table.get(case, series).scored[n].observation for n in range(total)]
            for case, series, total in self._draws
        ]

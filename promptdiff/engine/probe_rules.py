"""Draws a fixed number of samples as a gate would, and leaves the deciding to the client."""

from promptdiff.contracts.job import Job
from promptdiff.contracts.result import Result
from promptdiff.engine.one_round import OneRound
from promptdiff.engine.sampling.series import SeriesTable
from promptdiff.gating.evidence import Draw, Series


class ProbeRules(OneRound):
    def __init__(self, job: Job, table: SeriesTable) -> None:
        super().__init__([Draw(n, Series.PROPOSED, s.runs) for n, s in enumerate(job.scenarios)])
        self._table = table

    def conclude(self, result: Result) -> None:
        result.verdict = "measured"
        result.samples = [
            [self._table.get(case, series).scored[n].observation for n in range(total)]
            for case, series, total in self._draws
        ]

"""Runs scenarios on variants of a suite's arm, which no revision has."""

import dataclasses
import os
from collections.abc import Callable, Hashable, Sequence

from msgspec.structs import replace

from promptdiff.authoring.search.asking import Answers, Ask
from promptdiff.authoring.spending import Spending
from promptdiff.changes.tracked_suites import TrackedSuite
from promptdiff.contracts.job import Job, Kind
from promptdiff.contracts.result import Output
from promptdiff.errors import Refusal
from promptdiff.gating.evidence import Observation
from promptdiff.suite.arm.arm import Arm
from promptdiff.suite.assembly.assemble import assemble
from promptdiff.suite.bench.bench import Bench

JobMaker = Callable[[Hashable, Sequence[int]], Job]  # for a variant and some cases; may refuse


def part_of(bench: Bench, cases: Sequence[int]) -> Bench:
    scenarios = tuple(bench.scenarios[case] for case in cases)
    return dataclasses.replace(bench, scenarios=scenarios, as_written=False)


def gate_job(suite: TrackedSuite, bench: Bench, baseline: Arm | None, proposed: Arm) -> Job:
    kinds: dict[str, Kind] = {each.name: "regression" for each in bench.scenarios}
    return assemble(
        *(suite.source, suite.file, bench, baseline, proposed),
        rules="gate",
        kinds=kinds,
        environment=os.environ,
        cached_arms=("baseline", "proposed"),
    )


def probe_job(suite: TrackedSuite, bench: Bench, variant: Arm, rival: Arm | None = None) -> Job:
    """A `pairwise` grader judges the variant against the rival.

    The variant is assembled as an old prompt is, since it too differs from the checkout.
    """
    job = gate_job(suite, bench, None if variant is suite.arm else variant, suite.arm)
    scenarios = [
        replace(each, proposed=each.baseline or each.proposed, baseline=None, dataset=None)
        for each in job.scenarios
    ]
    if rival and any(check.compares for each in scenarios for check in each.checks):
        other = probe_job(suite, bench, rival)
        both = zip(scenarios, other.scenarios, strict=True)
        scenarios = [replace(each, baseline=old.proposed) for each, old in both]
        job = replace(job, blobs=job.blobs | other.blobs, folders=job.folders | other.folders)
    transport = job.transport
    if variant.model != suite.arm.model and variant.model not in (transport.pricing or ()):
        transport = replace(transport, pricing=None)  # an old model need not be listed
    return replace(job, scenarios=tuple(scenarios), transport=transport, policy=None, probe=True)


class Prober:
    """Answers a search's asks. It remembers every sample, so asking twice costs nothing."""

    def __init__(self, spending: Spending, make_job: JobMaker) -> None:
        self._spending, self._make_job = spending, make_job
        self.samples: dict[tuple[Hashable, int], list[Observation]] = {}
        self.outputs: dict[tuple[Hashable, int], list[Output]] = {}
        self.refusals: dict[tuple[Hashable, int], str] = {}

    def __call__(self, asks: list[Ask]) -> Answers:
        wanted: dict[Hashable, dict[int, int]] = {}
        for variant, case, total in asks:
            is_known = len(self.samples.get((variant, case), ())) >= total
            if not is_known and (variant, case) not in self.refusals:
                totals = wanted.setdefault(variant, {})
                totals[case] = max(total, totals.get(case, 0))
        jobs = [each for variant, totals in wanted.items() for each in self._jobs(variant, totals)]
        if jobs:
            seen = sum(len(self.samples.get(key, ())) for keys, _ in jobs for key in keys)
            results = self._spending.evaluate([job for _, job in jobs], seen)
            for (keys, _), result in zip(jobs, results, strict=True):
                found = zip(keys, result.samples or (), result.scenarios, strict=True)
                for key, samples, entry in found:
                    self.samples[key], self.outputs[key] = samples, entry.proposed.outputs
        return [
            None if (variant, case) in self.refusals else self.samples[variant, case][:total]
            for variant, case, total in asks
        ]

    def _jobs(
        self, variant: Hashable, totals: dict[int, int]
    ) -> list[tuple[list[tuple[Hashable, int]], Job]]:
        try:
            job = self._make_job(variant, list(totals))
        except Refusal as refusal:
            if len(totals) > 1:  # it may be only one case that cannot be built
                return [job for each in totals.items() for job in self._jobs(variant, dict([each]))]
            self.refusals[variant, next(iter(totals))] = str(refusal)
            return []
        both = zip(job.scenarios, totals.values(), strict=True)
        scenarios = tuple(replace(each, runs=total) for each, total in both)
        return [([(variant, case) for case in totals], replace(job, scenarios=scenarios))]

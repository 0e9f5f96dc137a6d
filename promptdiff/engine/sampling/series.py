"""The samples of one arm on one scenario."""

from dataclasses import dataclass, field
from typing import NamedTuple

from promptdiff.contracts.job import ArmName
from promptdiff.contracts.request import Request
from promptdiff.engine.calls.routes import Route
from promptdiff.engine.preflight import ClearedJob, requests_of
from promptdiff.engine.sampling.cache_keys import Sample, key_of, sample_key
from promptdiff.engine.sampling.model_drift import Drift
from promptdiff.gating.evidence import Observation


class Outcome(NamedTuple):
    """What a report shows of a sample. Runs that share one are listed together."""

    text: str
    failures: tuple[str, ...]
    detail: str
    tool_calls: tuple[str, ...]
    truncated: str | None
    sandbox: str | None


class Scored(NamedTuple):
    observation: Observation
    outcome: Outcome
    model: str
    turns: int
    cached: bool
    judge_cost_usd: float
    judge_invalid: bool


@dataclass(eq=False, slots=True)
class Series:
    scenario: int
    request: Request
    route: Route
    key: bytes | None  # None when it is not cached
    drift: Drift
    paired: bool = False
    scored: dict[int, Scored] = field(default_factory=dict)
    wanted: int = 0

    def accepts(self, sample: Sample) -> bool:
        return not self.drift.outdated(self.route, sample.batch, reported_model(sample))

    def observations(self, start: int) -> list[Observation]:
        return [self.scored[index].observation for index in range(start, self.wanted)]


class Pair(NamedTuple):
    """A scenario's series. Where the edit does not reach it, the two are one."""

    baseline: Series | None
    proposed: Series

    def distinct(self) -> list[Series]:
        if self.baseline is None or self.baseline is self.proposed:
            return [self.proposed]
        return [self.baseline, self.proposed]

    def side_by_side(self) -> "Pair":
        """Series for this comparison alone, so that both are drawn under the same load."""
        keys = [series.key for series in self.distinct()]

        def twin(series: Series) -> Series:
            key = key_of("paired", keys, series.key) if all(keys) else None
            return Series(series.scenario, series.request, series.route, key, series.drift, True)

        return Pair(self.baseline and twin(self.baseline), twin(self.proposed))


def reported_model(sample: Sample) -> str:
    return sample.reply.models[0] if sample.reply.models else ""


def pairs_of(cleared: ClearedJob, drift: Drift) -> list[Pair]:
    job, pairs = cleared.job, []
    for number, scenario in enumerate(job.scenarios):
        arms: dict[ArmName, Series] = {}
        keys = set()
        for arm, request in requests_of(scenario):
            route = cleared.routes.of(request, arm)
            keys.add(key := sample_key(scenario, request, route))
            arms[arm] = Series(
                number, request, route, key if arm in job.cached_arms else None, drift
            )
        if job.rules == "gate" and len(arms) > len(keys):
            arms["baseline"] = arms["proposed"]
        pairs.append(Pair(arms.get("baseline"), arms["proposed"]))
    return pairs

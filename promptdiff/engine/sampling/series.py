"""The lists of samples that a job draws for each scenario, and where each is cached."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from promptdiff.contracts.job import ArmName
from promptdiff.contracts.reply import Step
from promptdiff.contracts.request import Request
from promptdiff.engine.calls.routes import Route
from promptdiff.engine.preflight import ClearedJob, requests_of
from promptdiff.engine.sampling.cache_keys import Sample, calls_key, key_of, sample_key
from promptdiff.engine.sampling.model_drift import Drift
from promptdiff.gating.evidence import Observation, Series


class Outcome(NamedTuple):
    """What a report shows of a sample. Runs that share one are listed together."""

    text: str
    failures: tuple[str, ...]
    detail: str
    tool_calls: tuple[str, ...]
    truncated: str | None
    sandbox: str | None
    notes: tuple[str, ...]


class Scored(NamedTuple):
    observation: Observation
    outcome: Outcome
    model: str
    turns: int
    cached: bool
    judge_cost_usd: float
    judge_invalid: bool
    says_nothing: str  # why, if it passed on no more than a score of 0 or a judge's silence
    no_artifact: bool  # it is left out of the pass rate. Under a gate it is a failure instead
    steps: tuple[Step, ...] = ()
    crashed: bool = False


class Replay(NamedTuple):
    """Where an application's calls are cached. Both samples of a pair have the same keys."""

    key: bytes
    of_arms: bytes  # the key of both arms' own samples
    # For a series of one comparison: the samples that show which calls the edit does not reach.
    proposed: "SampleSeries | None" = None
    old_samples: tuple[bytes, ...] = ()


_SEEDS_PER_SERIES = 100_000
_RIVALS = {Series.PROPOSED: Series.BASELINE, Series.PAIRED_PROPOSED: Series.PAIRED_BASELINE}


@dataclass(eq=False, slots=True)
class SampleSeries:
    scenario: int
    which: Series
    request: Request
    route: Route
    key: bytes | None  # None when it is not cached
    drift: Drift
    first_seed: int = 0  # added to the suite's `seed`, so that no two samples of an arm share one
    scored: dict[int, Scored] = field(default_factory=dict)
    wanted: int = 0
    # For a pairwise grader: the old prompt's series, whose samples this one's are judged against.
    rival: "SampleSeries | None" = None
    kept: dict[int, Sample] = field(default_factory=dict)  # whole, in a scenario that has one
    replay: Replay | None = None

    def accepts(self, sample: Sample) -> bool:
        return not self.drift.outdated(self.route, sample.batch, reported_model(sample))


def reported_model(sample: Sample) -> str:
    return sample.reply.models[0] if sample.reply.models else ""


class _Arm(NamedTuple):
    request: Request
    route: Route
    key: bytes


class SeriesTable:
    """Makes each series when it is first asked for: most rows of a large dataset never are."""

    def __init__(self, cleared: ClearedJob, drift: Drift) -> None:
        self._job, self._drift = cleared.job, drift
        self._made: dict[int, dict[Series, SampleSeries]] = {}
        self._arms: list[dict[ArmName, _Arm]] = []
        self._calls_keys: list[bytes | None] = []
        self._unreached: set[int] = set()
        copies: Counter[bytes] = Counter()
        for scenario in self._job.scenarios:
            arms = {}
            for name, request in requests_of(scenario):
                route = cleared.routes.of(request, name)
                arms[name] = _Arm(request, route, sample_key(scenario, request, route))
            if scenario.dataset is not None:
                # Rows with the same input would share a sample, and count one chance result twice.
                copy = copies[arms["proposed"].key]
                copies[arms["proposed"].key] += 1
                if copy:
                    arms = {n: a._replace(key=key_of("copy", a.key, copy)) for n, a in arms.items()}
            self._arms.append(arms)
            calls = next((calls_key(a.request) for a in arms.values() if a.request.app), None)
            if calls and scenario.dataset is not None:
                copies[calls] += 1
                calls = key_of("copy", calls, copies[calls])
            self._calls_keys.append(calls)

    def same_request(self, scenario: int) -> bool:
        """Whether the edit does not reach it. Under a gate, both arms then share their samples."""
        arms = self._arms[scenario]
        is_same = "baseline" in arms and arms["baseline"].key == arms["proposed"].key
        return is_same or scenario in self._unreached

    def can_replay(self, scenario: int) -> bool:
        """Whether its arms are two applications, whose equal calls get one answer."""
        arms = self._arms[scenario]
        cached = [name for name in self._job.cached_arms if name in arms and arms[name].request.app]
        return len(cached) == 2 and not self.same_request(scenario)

    def share_samples(self, scenario: int) -> None:
        """Call it before any of the scenario's samples is scored."""
        self._unreached.add(scenario)
        del self._made[scenario]

    def get(self, scenario: int, series: Series) -> SampleSeries:
        made = self._made.setdefault(scenario, {})
        if series not in made:
            request, route, _ = self._arms[scenario][
                "proposed" if series.is_proposed else "baseline"
            ]
            # Both samples of a pair get the same seed, as both arms' own samples do.
            first_seed = _SEEDS_PER_SERIES * min(max(series - 1, 0), 2)
            key = self._key(scenario, series)
            made[series] = SampleSeries(
                scenario, series, request, route, key, self._drift, first_seed
            )
            if key and request.app:
                made[series].replay = self._replay(scenario, series)
            if series in _RIVALS and self.is_pairwise(scenario):
                made[series].rival = self.get(scenario, _RIVALS[series])
        return made[series]

    def is_pairwise(self, scenario: int) -> bool:
        compares = any(check.compares for check in self._job.scenarios[scenario].checks)
        shared = self._job.rules == "gate" and self.same_request(scenario)
        return compares and "baseline" in self._arms[scenario] and not shared

    def drawn(self, scenario: int, *, proposed: bool) -> list[SampleSeries]:
        proposed = proposed or (self._job.rules == "gate" and self.same_request(scenario))
        made = sorted(self._made.get(scenario, {}).items(), key=lambda each: each[0])
        return [each for series, each in made if series.is_proposed == proposed and each.wanted]

    def every_series(self) -> Iterator[SampleSeries]:
        for made in self._made.values():
            yield from made.values()

    def every_key(self) -> list[bytes]:
        keys = (
            key
            for scenario, arms in enumerate(self._arms)
            for series in (Series if "baseline" in arms else [Series.PROPOSED])
            for key in (self._key(scenario, series), self._calls_key(scenario, series))
        )
        return list(filter(None, keys))

    def _replay(self, scenario: int, series: Series) -> Replay:
        key, of_arms = self._calls_key(scenario, series), self._calls_keys[scenario]
        assert key and of_arms
        if key == of_arms:
            return Replay(key, of_arms)
        old = (self._key(scenario, each) for each in (Series.BASELINE, Series.FRESH_BASELINE))
        return Replay(key, of_arms, self.get(scenario, Series.PROPOSED), tuple(filter(None, old)))

    def _calls_key(self, scenario: int, series: Series) -> bytes | None:
        if not (calls := self._calls_keys[scenario]) or not self._key(scenario, series):
            return None
        if series in (Series.BASELINE, Series.PROPOSED):
            return calls
        return key_of("calls", self._key(scenario, _RIVALS.get(series, series)))

    def _key(self, scenario: int, series: Series) -> bytes | None:
        arms, cached = self._arms[scenario], self._job.cached_arms
        if series in (Series.BASELINE, Series.PROPOSED):
            arm: ArmName = "proposed" if series.is_proposed else "baseline"
            return arms[arm].key if arm in cached else None
        both = [arm.key for name, arm in arms.items() if name in cached]
        return key_of("comparison", series.name, both) if len(both) == 2 else None

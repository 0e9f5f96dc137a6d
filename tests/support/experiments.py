"""Scripted arms, and the loop that the engine runs around an Experiment."""

import hashlib
from collections import Counter
from dataclasses import dataclass, replace

from promptdiff.gating import GatePolicy
from promptdiff.gating.evidence import Case, Design, History, Observation, Series
from promptdiff.gating.findings import Conclusion
from promptdiff.gating.policy import SUITE_POLICY
from promptdiff.gating.sequential.experiment import Experiment

ALWAYS_PASSED = History(40, 40, 5, 5)
CACHED = (Series.BASELINE, Series.PROPOSED)
_FIRST_RUN = dict(zip(Series, (0, 0, 1000, 2000, 2000), strict=True))


def arm(passed=True, latency_ms=1000.0, cost_usd=0.01, **others):
    """Each field is a value, a list to cycle through, or a function of the run's number.

    A cached series counts from 0, and the others from a multiple of 1,000.
    """
    fields = {"passed": passed, "latency_ms": latency_ms, "cost_usd": cost_usd, **others}

    def at(value, run):
        if isinstance(value, list):
            return value[run % len(value)]
        return value(run) if callable(value) else value

    return lambda run: Observation(**{name: at(value, run) for name, value in fields.items()})


PASSES, FAILS = arm(True), arm(False)


def scenario(name, before=PASSES, after=PASSES, runs=5, now=None, **settings):
    """`now` is the two arms as they behave today, if what is cached of them differs."""
    content = hashlib.sha256(name.encode()).hexdigest()
    return Case(name, runs, content=content, **settings), (before, after), now or (before, after)


def steady(count, **settings):
    return [scenario(f"steady {index}", **settings) for index in range(count)]


def rows(count, before=PASSES, after=PASSES, label="row", dataset="rows", runs=1, **settings):
    return [
        scenario(f"{label} {index}", before, after, runs, dataset=dataset, **settings)
        for index in range(count)
    ]


def flipping(size, down=0, up=0, **settings):
    """A dataset in which some rows flip for good."""
    return [
        *rows(down, PASSES, FAILS, "down", **settings),
        *rows(up, FAILS, PASSES, "up", **settings),
        *rows(size - down - up, **settings),
    ]


def policy(repeats=3, **changes):
    """The default without the JSON and judge metrics. A change is new fields, or False."""
    changes = {"schema_validity": False, "judge_score": False, **changes}
    rules = [
        replace(rule, **changes.get(rule.metric, {}))
        for rule in SUITE_POLICY.tolerances
        if changes.get(rule.metric) is not False
    ]
    return GatePolicy(tolerances=rules, repeats=repeats)


@dataclass
class Trial:
    rounds: list
    conclusion: Conclusion

    def metric(self, name):
        return {each.metric: each for each in self.conclusion.metrics}[name]

    @property
    def verdict(self):
        return self.conclusion.verdict

    @property
    def first(self):
        return self.conclusion.scenarios[0]

    @property
    def to_excuse(self):
        return self.conclusion.to_excuse

    @property
    def extra(self):
        return [draw for draws in self.rounds[1:] for draw in draws]

    @property
    def drawn(self):
        return Counter({(d.case, d.series): d.total for draws in self.rounds for d in draws})

    @property
    def calls(self):
        return self.drawn.total()


def design_of(scenarios, rules=None, bypass=(), **options):
    cases = [case for case, _, _ in scenarios]
    return Design(cases, rules or policy(), bypass=frozenset(bypass), **options)


def observer(scenarios):
    def observe(case, series, position):
        _, cached, now = scenarios[case]
        source = (cached if series in CACHED else now)[series.is_proposed]
        return source(_FIRST_RUN[series] + position)

    return observe


def run(scenarios, rules=None, **options):
    experiment, rounds = Experiment(design_of(scenarios, rules, **options), observer(scenarios)), []
    while draws := experiment.next_round():
        rounds.append(draws)
    return Trial(rounds, experiment.conclude())

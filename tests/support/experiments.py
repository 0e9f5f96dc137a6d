"""Scripted arms, and the loop that the engine runs around an Experiment."""

from dataclasses import dataclass, field, replace

from promptdiff.gating import DEFAULT_POLICY, GatePolicy
from promptdiff.gating.evidence import Evidence, Observation
from promptdiff.gating.sequential import Experiment


def arm(passed=True, latency_ms=1000.0, cost_usd=0.01, **others):
    """Each field is a value, a list to cycle through, or a function of the run's index."""
    fields = {"passed": passed, "latency_ms": latency_ms, "cost_usd": cost_usd, **others}

    def at(value, run):
        if isinstance(value, list):
            return value[run % len(value)]
        return value(run) if callable(value) else value

    return lambda run: Observation(**{name: at(value, run) for name, value in fields.items()})


PASSES, FAILS = arm(True), arm(False)


def scenario(name, before=PASSES, after=PASSES, runs=5, paired=None, **settings):
    """`paired` is the two arms as they behave when drawn side by side."""
    return {"name": name, "runs": runs, **settings}, (before, after), paired or (before, after)


def steady(count, **settings):
    return [scenario(f"steady {index}", **settings) for index in range(count)]


def policy(repeats=3, **changes):
    """The default without the JSON and judge metrics. A change is new fields, or False."""
    changes = {"schema_validity": False, "judge_score": False, **changes}
    rules = [
        replace(rule, **changes.get(rule.metric, {}))
        for rule in DEFAULT_POLICY.tolerances
        if changes.get(rule.metric) is not False
    ]
    return GatePolicy(tolerances=rules, repeats=repeats)


@dataclass
class Trial:
    experiment: Experiment
    evidence: list
    rounds: list = field(default_factory=list)

    def conclude(self, *bypass):
        return self.experiment.conclude(frozenset(bypass))

    def metric(self, name, *bypass):
        return {each.metric: each for each in self.conclude(*bypass).metrics}[name]

    @property
    def verdict(self):
        return self.conclude().verdict

    @property
    def first(self):
        return self.conclude().scenarios[0]

    @property
    def extra(self):
        return [draw for draws in self.rounds[1:] for draw in draws]


def run(scenarios, rules=None, surplus=0, **options):
    evidence = [Evidence(**settings) for settings, _, _ in scenarios]
    trial = Trial(Experiment(evidence, rules or policy(), **options), evidence)
    while draws := trial.experiment.next_round():
        trial.rounds.append(draws)
        for index, total, paired in draws:
            each, (_, arms, paired_arms) = evidence[index], scenarios[index]
            series = zip((each.baseline, each.proposed), arms, strict=True)
            if paired:
                series = zip((each.paired_baseline, each.paired_proposed), paired_arms, strict=True)
            for held, source in series:
                if source:
                    held.extend(map(source, range(len(held), total + surplus)))
    return trial

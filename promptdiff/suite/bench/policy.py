"""The policy that a suite's `gate` key asks for."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from promptdiff.contracts.checks import Check
from promptdiff.errors import Refusal, did_you_mean
from promptdiff.files.documents import is_comment_key
from promptdiff.gating.evidence import COST, LATENCY, TASK_SUCCESS, TOKENS
from promptdiff.gating.policy import SUITE_POLICY, GatePolicy, Tolerance
from promptdiff.suite.format.keys import Allowance, Gate

METRICS = [rule.metric for rule in SUITE_POLICY.tolerances]
USUAL_TOLERANCE = 0.01  # of a named metric
_GATE_KEYS = (*METRICS, "repeats", "strict")
_METRIC_NAME = re.compile(r"[^\W\d_][\w-]{0,59}")


def policy_for(gate: Gate, gated: Sequence[Check], every: Sequence[Check]) -> GatePolicy:
    """The checks of the gated scenarios decide which metrics there are."""
    known = named_metrics(every)
    for name in sorted(gate.named.keys() - known):
        keys = [*_GATE_KEYS, *known]
        hint = did_you_mean(name, keys) or f" The keys here are {', '.join(keys)}."
        raise Refusal(f'unknown key "{name}".{hint}')
    named = [Tolerance(metric=name, tolerance=USUAL_TOLERANCE) for name in named_metrics(gated)]
    tolerances, there_are = [], produced(gated)
    for default in (*SUITE_POLICY.tolerances, *named):
        name = default.metric
        declared = getattr(gate, name) if name in METRICS else gate.named.get(name)
        if isinstance(declared, Allowance):
            tolerances.append(_tolerance(default, declared))
        elif declared or (declared is None and name in there_are):
            tolerances.append(default)
    return GatePolicy(tolerances=tolerances, repeats=gate.repeats)


def produced(checks: Sequence[Check]) -> set[str]:
    scores = {name for check in checks for name in check.scores}
    return scores | {TASK_SUCCESS, COST, LATENCY} if checks else scores


def named_metrics(checks: Iterable[Check]) -> list[str]:
    return sorted({check.metric for check in checks if check.metric})


def check_metric_names(checks: Sequence[Check], scenarios: Iterable[str]) -> None:
    """A name is a key under `gate` and a word for --bypass, so it must mean one thing in both."""
    taken = {*_GATE_KEYS, TOKENS, *scenarios}
    for name in named_metrics(checks):
        if not _METRIC_NAME.fullmatch(name) or is_comment_key(name):
            raise Refusal(f'metric: "{name}" cannot name one. Use a word such as cited.')
        if name in taken:
            raise Refusal(f'metric: "{name}" already names a scenario or a setting. Rename it.')
        if len({check.compares for check in checks if check.metric == name}) > 1:
            raise Refusal(f'metric: "{name}" is both a preference and a score. Rename one.')


def _tolerance(default: Tolerance, declared: Allowance) -> Tolerance:
    rule = default
    if isinstance(declared.tolerance, str):
        rule = replace(rule, tolerance=0.0, relative=_share(declared.tolerance, rule.metric))
    elif declared.tolerance is not None:
        rule = replace(rule, tolerance=declared.tolerance, relative=0.0)
    if isinstance(declared.relative, str):
        rule = replace(rule, relative=_share(declared.relative, rule.metric))
    elif declared.relative is not None:
        rule = replace(rule, relative=declared.relative)
    return rule if declared.noise is None else replace(rule, noise=declared.noise)


def _share(written: str, metric: str) -> float:
    found = re.fullmatch(r"(\d+(?:\.\d+)?)\s*%", written.strip())
    if not found:
        raise Refusal(f'{metric}: "{written}" is neither a bare number nor a percentage like 10%.')
    return float(found[1]) / 100

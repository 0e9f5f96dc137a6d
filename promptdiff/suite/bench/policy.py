"""The policy that a suite's `gate` key asks for."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import get_args

from promptdiff.contracts.checks import Check
from promptdiff.errors import Refusal, did_you_mean
from promptdiff.gating import DEFAULT_POLICY, GatePolicy, Tolerance
from promptdiff.suite.format.keys import Allowance, Gate

METRICS = [rule.metric for rule in DEFAULT_POLICY.tolerances]
_FROM_GRADERS = {name for check in get_args(Check) for name in check.scores}


def policy_for(gate: Gate, check_types: set[type[Check]]) -> GatePolicy:
    """`check_types` are those of the gated scenarios: they decide which metrics there are."""
    tolerances = []
    for default in DEFAULT_POLICY.tolerances:
        declared = getattr(gate, default.metric)
        produced = any(
            default.metric in check.scores or default.metric not in _FROM_GRADERS
            for check in check_types
        )
        if isinstance(declared, Allowance):
            tolerances.append(_tolerance(default, declared))
        elif declared or (declared is None and produced):
            tolerances.append(default)
    return GatePolicy(tolerances=tolerances, repeats=gate.repeats)


def check_bypass(names: Iterable[str], scenarios: Iterable[str]) -> None:
    known = [*METRICS, *scenarios]
    for name in sorted(set(names).difference(known)):
        hint = did_you_mean(name, known) or f" The metrics are {', '.join(METRICS)}."
        raise Refusal(f'--bypass: no scenario or metric is named "{name}".{hint}')


def _tolerance(default: Tolerance, declared: Allowance) -> Tolerance:
    rule = default
    if isinstance(declared.tolerance, str):
        rule = replace(rule, tolerance=0.0, relative=_share(declared.tolerance, rule.metric))
    elif declared.tolerance is not None:
        rule = replace(rule, tolerance=declared.tolerance)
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

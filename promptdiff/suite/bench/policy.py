"""The policy that a suite's `gate` key asks for."""

import re
from dataclasses import replace
from typing import get_args

from promptdiff.contracts.checks import Check
from promptdiff.errors import Refusal
from promptdiff.gating.policy import SUITE_POLICY, GatePolicy, Tolerance
from promptdiff.suite.format.keys import Allowance, Gate

METRICS = [rule.metric for rule in SUITE_POLICY.tolerances]
_FROM_GRADERS = {name for check in get_args(Check) for name in check.scores}


def policy_for(gate: Gate, check_types: set[type[Check]]) -> GatePolicy:
    """`check_types` are those of the gated scenarios: they decide which metrics there are."""
    tolerances = []
    for default in SUITE_POLICY.tolerances:
        declared = getattr(gate, default.metric)
        if isinstance(declared, Allowance):
            tolerances.append(_tolerance(default, declared))
        elif declared or (declared is None and produces(check_types, default.metric)):
            tolerances.append(default)
    return GatePolicy(tolerances=tolerances, repeats=gate.repeats)


def produces(check_types: set[type[Check]], metric: str) -> bool:
    return any(metric in check.scores or metric not in _FROM_GRADERS for check in check_types)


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

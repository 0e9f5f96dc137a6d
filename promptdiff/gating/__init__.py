"""Numbers in, verdict out. No I/O, so any eval framework can use it: see docs/python-api.md."""

from promptdiff.gating.errors import ConfigurationError, EvalIncompleteError, IncomparableEvalError
from promptdiff.gating.policy import DEFAULT_POLICY, Bypass, GatePolicy, Tolerance
from promptdiff.gating.thresholds import GateReport, Measured, MetricMove, gate

__all__ = [
    "DEFAULT_POLICY",
    "Bypass",
    "ConfigurationError",
    "EvalIncompleteError",
    "GatePolicy",
    "GateReport",
    "IncomparableEvalError",
    "Measured",
    "MetricMove",
    "Tolerance",
    "gate",
]

"""Numbers in, verdict out. No I/O, so any eval framework can use it: see docs/python-api.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from promptdiff.gating.errors import ConfigurationError, EvalIncompleteError, IncomparableEvalError
from promptdiff.gating.policy import DEFAULT_POLICY, Bypass, GatePolicy, Tolerance

if TYPE_CHECKING:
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


def __getattr__(name: str) -> Any:
    """The hooks need only the policy, and each dataclass costs them a millisecond to define."""
    if name in __all__:
        return getattr(import_module("promptdiff.gating.thresholds"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

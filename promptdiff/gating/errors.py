"""The gate's refusals. No bypass lifts one."""

from typing import Literal

from promptdiff.errors import Refusal


class ConfigurationError(Refusal, ValueError):
    """A policy, bypass or measurement that makes no sense."""


class EvalIncompleteError(Refusal):
    """One side was not fully scored."""

    def __init__(self, message: str, coverage: float = 0.0, version: str = "") -> None:
        super().__init__(message)
        self.coverage = coverage
        self.version = version


class IncomparableEvalError(Refusal):
    """The two sides were not measured the same way."""

    def __init__(self, message: str, reason: Literal["judge", "variables"] = "judge") -> None:
        super().__init__(message)
        self.reason = reason

"""The literal gate: two sets of numbers against a policy's thresholds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from promptdiff.gating.errors import ConfigurationError, EvalIncompleteError, IncomparableEvalError
from promptdiff.gating.policy import (
    DEFAULT_POLICY,
    Bypass,
    GatePolicy,
    Tolerance,
    exceeds,
    name_tuple,
)

Verdict = Literal["pass", "repeat", "fail"]
MILDEST_FIRST: tuple[Verdict, ...] = ("pass", "repeat", "fail")


@dataclass(frozen=True, kw_only=True)
class Measured:
    """What one version of a prompt scored."""

    prompt: str
    version: str
    digest: str = ""
    examples: int = 0
    scored: int = 0
    metrics: Mapping[str, float] = field(default_factory=dict)
    variables: Sequence[str] = ()
    judge: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "metrics", dict(self.metrics))
        object.__setattr__(self, "variables", name_tuple(self.variables))
        if not 0 <= self.scored <= self.examples:
            raise ConfigurationError(
                f"{self.prompt} {self.version}: scored is {self.scored}; "
                f"it must lie between 0 and examples ({self.examples})"
            )

    @property
    def coverage(self) -> float:
        return self.scored / self.examples if self.examples else 0.0


@dataclass(frozen=True, kw_only=True)
class MetricMove:
    """A value that is missing or not finite is None, and so is the regression then."""

    metric: str
    before: float | None
    after: float | None
    regression: float | None  # how much worse; a gain is negative
    tolerance: float  # the allowance that held
    verdict: Verdict  # before any bypass
    bypassed: bool = False


@dataclass(frozen=True, kw_only=True)
class GateReport:
    prompt: str
    version: str
    digest: str
    baseline: str  # its version
    moves: tuple[MetricMove, ...]
    verdict: Verdict
    bypassed: tuple[str, ...] = ()  # the metrics that needed the bypass
    bypass: Bypass | None = None  # None unless it excused something

    def summary(self) -> str:
        lines = [f"{self.prompt} {self.version} against {self.baseline}: {self.verdict}"]
        lines += [f"  {_describe(move)}" for move in self.moves]
        if self.bypass:
            incident = f" ({self.bypass.incident})" if self.bypass.incident else ""
            lines.append(f"  bypassed by {self.bypass.by}: {self.bypass.reason}{incident}")
        return "\n".join(lines)

    def attributes(self) -> dict[str, str]:
        """The decision as flat strings, for a trace span or an audit log."""
        values = {
            "prompt": self.prompt,
            "version": self.version,
            "digest": self.digest,
            "verdict": self.verdict,
            "baseline": self.baseline,
        }
        if self.bypass:
            values["bypassed"] = ",".join(self.bypassed)
            values["bypass_by"] = self.bypass.by
            values["bypass_reason"] = self.bypass.reason
            if self.bypass.incident:
                values["bypass_incident"] = self.bypass.incident
        return {f"promptdiff.{key}": str(value) for key, value in values.items()}

    def permits(self, digest: str) -> bool:
        """Whether this very text may ship. A report with no digest vouches for none."""
        return self.verdict == "pass" and bool(digest) and digest == self.digest


def gate(
    baseline: Measured,
    candidate: Measured,
    *,
    policy: GatePolicy = DEFAULT_POLICY,
    bypass: Bypass | None = None,
) -> GateReport:
    """Raises EvalIncompleteError or IncomparableEvalError when no verdict would be sound."""
    _require_complete(candidate)
    _require_complete(baseline)
    _require_comparable(baseline, candidate)
    excused = bypass.metrics if bypass else ()
    moves = tuple(_move(rule, baseline, candidate, excused) for rule in policy.tolerances)
    bypassed = tuple(move.metric for move in moves if move.bypassed)
    standing = [move.verdict for move in moves if not move.bypassed]
    return GateReport(
        prompt=candidate.prompt,
        version=candidate.version,
        digest=candidate.digest,
        baseline=baseline.version,
        moves=moves,
        verdict=max(standing, key=MILDEST_FIRST.index, default="pass"),
        bypassed=bypassed,
        bypass=bypass if bypassed else None,
    )


def _require_complete(side: Measured) -> None:
    if side.coverage < 1:
        raise EvalIncompleteError(
            f"{side.prompt} {side.version} has {side.scored} of {side.examples} examples scored; "
            "score them all, and at least one, before gating",
            coverage=side.coverage,
            version=side.version,
        )


def _require_comparable(baseline: Measured, candidate: Measured) -> None:
    if baseline.judge != candidate.judge:
        raise IncomparableEvalError(
            f"{baseline.version} was scored by judge {baseline.judge!r} and {candidate.version} "
            f"by {candidate.judge!r}; score both with one judge",
            reason="judge",
        )
    if changed := set(baseline.variables) ^ set(candidate.variables):
        raise IncomparableEvalError(
            f"{baseline.version} and {candidate.version} take different variables "
            f"({', '.join(sorted(changed))}); measure both on examples that bind them all",
            reason="variables",
        )


def _move(
    rule: Tolerance, baseline: Measured, candidate: Measured, excused: Sequence[str]
) -> MetricMove:
    before, after = _finite(baseline, rule.metric), _finite(candidate, rule.metric)
    allowance = rule.allowance(before or 0.0)
    regression = None if before is None or after is None else rule.regression(before, after)
    verdict: Verdict = "pass"
    if regression is None or exceeds(regression, allowance + rule.noise):
        verdict = "fail"
    elif exceeds(regression, allowance):
        verdict = "repeat"
    return MetricMove(
        metric=rule.metric,
        before=before,
        after=after,
        regression=regression,
        tolerance=allowance,
        verdict=verdict,
        bypassed=verdict != "pass" and rule.metric in excused,
    )


def _finite(side: Measured, metric: str) -> float | None:
    value = side.metrics.get(metric)
    return float(value) if value is not None and math.isfinite(value) else None


def _describe(move: MetricMove) -> str:
    verdict = f"{move.verdict}, bypassed" if move.bypassed else move.verdict
    if move.regression is None:
        sides = (("baseline", move.before), ("candidate", move.after))
        lacking = " and the ".join(name for name, value in sides if value is None)
        return f"{move.metric}: {verdict} (not computed: missing or not finite for the {lacking})"
    line = f"{move.metric} {move.before:g} -> {move.after:g}: {verdict}"
    if move.verdict == "pass":
        return line
    return f"{line} (worse by {move.regression:g}, tolerance {move.tolerance:g})"

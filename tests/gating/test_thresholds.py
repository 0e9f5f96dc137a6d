import dataclasses
import math

import pytest

from promptdiff.gating import (
    Bypass,
    ConfigurationError,
    EvalIncompleteError,
    GatePolicy,
    IncomparableEvalError,
    Measured,
    Tolerance,
    gate,
)

METRICS = {
    "task_success": 0.91,
    "schema_validity": 1.0,
    "judge_score": 0.8,
    "p95_latency_ms": 1000,
    "cost_per_run": 0.01,
}


def measured(version="v2", metrics=None, **fields):
    fields = {"digest": f"digest-{version}", "examples": 10, "scored": 10, **fields}
    return Measured(prompt="triage", version=version, metrics=METRICS | (metrics or {}), **fields)


def bypass(*metrics, **fields):
    return Bypass(metrics=metrics, **{"by": "on-call", "reason": "outage", **fields})


BASELINE = measured("v1")


@pytest.mark.parametrize(
    ("metrics", "verdict"),
    [
        ({}, "pass"),
        ({"task_success": 0.90}, "pass"),
        ({"task_success": 0.899}, "fail"),
        ({"schema_validity": 0.999}, "fail"),
        ({"judge_score": 0.75}, "pass"),
        ({"judge_score": 0.74}, "repeat"),
        ({"judge_score": 0.73}, "repeat"),
        ({"judge_score": 0.729}, "fail"),
        ({"p95_latency_ms": 1250}, "pass"),
        ({"p95_latency_ms": 1251}, "fail"),
        ({"cost_per_run": 0.0105}, "pass"),
        ({"cost_per_run": 0.001}, "pass"),
        ({"cost_per_run": 0.0106, "task_success": 1}, "fail"),
        ({"cost_per_run": 0.0106, "judge_score": 0.74}, "fail"),
        ({"undeclared": math.nan}, "pass"),
    ],
)
def test_the_default_policy_has_inclusive_edges(metrics, verdict):
    assert gate(BASELINE, measured(metrics=metrics)).verdict == verdict


@pytest.mark.parametrize(("relative", "allowance"), [(0.001, 5), (0.1, 100)])
def test_the_larger_allowance_holds(relative, allowance):
    rule = Tolerance(
        metric="p95_latency_ms", direction="lower_is_better", tolerance=5, relative=relative
    )
    candidate = measured(metrics={"p95_latency_ms": 1050})
    (move,) = gate(BASELINE, candidate, policy=GatePolicy(tolerances=[rule])).moves
    assert (move.regression, move.tolerance) == (50, allowance)
    assert move.verdict == ("pass" if allowance >= 50 else "fail")


@pytest.mark.parametrize("value", [None, math.nan, math.inf])
def test_a_metric_that_is_not_a_number_fails_and_says_so(value):
    report = gate(BASELINE, measured(metrics={"judge_score": value}))
    assert report.verdict == "fail"
    assert "judge_score: fail (not computed" in report.summary()


@pytest.mark.parametrize(("examples", "scored", "coverage"), [(10, 9, 0.9), (0, 0, 0)])
def test_either_side_half_scored_is_refused_first(examples, scored, coverage):
    partial = measured("partial", examples=examples, scored=scored, judge="other")
    for sides in ((BASELINE, partial), (partial, BASELINE)):
        with pytest.raises(EvalIncompleteError) as refusal:
            gate(*sides, bypass=bypass(*METRICS))
        assert (refusal.value.coverage, refusal.value.version) == (coverage, "partial")


@pytest.mark.parametrize(("judge", "reason"), [("other", "judge"), ("", "variables")])
def test_sides_measured_differently_are_refused(judge, reason):
    with pytest.raises(IncomparableEvalError) as refusal:
        gate(BASELINE, measured(judge=judge, variables=["tone"]), bypass=bypass(*METRICS))
    assert refusal.value.reason == reason


def test_the_order_of_variables_does_not_matter():
    assert gate(measured(variables=["a", "b"]), measured(variables=["b", "a"])).verdict == "pass"


def test_a_bypass_excuses_what_it_names_and_goes_on_the_record():
    candidate = measured(metrics={"cost_per_run": 0.02})
    assert gate(BASELINE, candidate, bypass=bypass("task_success")).verdict == "fail"
    report = gate(BASELINE, candidate, bypass=bypass("cost_per_run", "judge_score", incident="42"))
    assert report.attributes() == {
        "promptdiff.prompt": "triage",
        "promptdiff.version": "v2",
        "promptdiff.digest": "digest-v2",
        "promptdiff.verdict": "pass",
        "promptdiff.baseline": "v1",
        "promptdiff.bypassed": "cost_per_run",
        "promptdiff.bypass_by": "on-call",
        "promptdiff.bypass_reason": "outage",
        "promptdiff.bypass_incident": "42",
    }


def test_only_a_pass_permits_and_only_its_own_digest():
    assert gate(BASELINE, measured()).permits("digest-v2")
    assert not gate(BASELINE, measured()).permits("digest-v1")
    assert not gate(BASELINE, measured(digest="")).permits("")
    assert not gate(BASELINE, measured(metrics={"judge_score": 0.74})).permits("digest-v2")


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: GatePolicy(tolerances=[Tolerance(metric="m")] * 2), "declared twice"),
        (lambda: GatePolicy(repeats=-1), "repeats"),
        (lambda: Tolerance(metric=" "), "name of a metric"),
        (lambda: Tolerance(metric="m", direction="up"), "direction"),
        (lambda: Tolerance(metric="m", tolerance=-1), "tolerance is -1"),
        (lambda: Tolerance(metric="m", noise=math.nan), "noise is nan"),
        (lambda: bypass("m", by=" "), "who"),
        (lambda: bypass("m", reason=""), "why"),
        (lambda: measured(scored=11), "scored is 11"),
    ],
)
def test_nonsense_is_refused(build, message):
    with pytest.raises(ConfigurationError, match=message):
        build()


def test_records_are_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        gate(BASELINE, measured()).verdict = "pass"

import pytest

from promptdiff.contracts.checks import LimitCheck
from promptdiff.contracts.order import Order
from promptdiff.engine.calls.routes import Routes
from promptdiff.errors import Refusal
from promptdiff.graders.registry import grader_for
from tests.support.measuring import measure, measuring_job, only_arm
from tests.support.project import scenario


def test_an_answer_may_take_the_limit_and_no_longer(grade):
    assert grade(LimitCheck(latency_ms=1)).passed
    assert grade(LimitCheck(latency_ms=0.5)).failures == ("expected at most 0.5 ms, took 1 ms",)


def test_a_cached_answer_is_held_to_the_limit_at_todays_price(folder, model):
    scenarios = [scenario("a", grader={"type": "limit", "costUsd": 0.0001})]
    for price, passes in ((1, 1), (100, 0)):
        pricing = {"m": {"input": price, "output": price}}
        result = measure(folder, model="m", pricing=pricing, scenarios=scenarios)
        assert only_arm(result).passes == passes
    assert len(model.requests) == 1


def test_a_limit_that_cannot_fail_is_refused():
    with pytest.raises(Refusal, match="latencyMs"):
        grader_for(LimitCheck())


def test_a_cost_limit_on_a_model_with_no_price_is_refused(folder):
    scenarios = [scenario("a", grader={"type": "limit", "costUsd": 1})]
    job = measuring_job(folder, model="m", baseUrl="https://llm.example.com", scenarios=scenarios)
    with pytest.raises(Refusal, match="`costUsd` could not fail"):
        Routes(job, Order(jobs=[job], environment={})).of(job.scenarios[0].proposed, "proposed")

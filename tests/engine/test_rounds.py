import threading
from itertools import cycle

from tests.support.endpoint import Answer
from tests.support.evaluations import evaluate
from tests.support.project import obedient


def test_the_next_round_starts_while_an_unrelated_call_is_still_out(folder, model):
    first, overtaken = threading.Lock(), threading.Event()

    def script(request):
        if sum("refund" in each.user for each in model.requests) > 10:
            overtaken.set()
        if "thanks" in request.user and first.acquire(blocking=False):
            return Answer("right", held_until=overtaken.is_set)
        return obedient(request)

    model.script = script
    result = evaluate(folder, "BREAK refund", timeoutMs=20_000, retries=0)
    assert (result.verdict, result.to_excuse) == ("fail", ["refund"])


def test_a_gateway_that_replays_one_unlucky_reply_proves_nothing(folder, model):
    def replay(request):
        unlucky = "kind" in request.system and "refund" in request.user
        return Answer("wrong" if unlucky else "right", id=str(hash((request.system, request.user))))

    model.script = replay
    result = evaluate(folder)
    assert (result.verdict, result.scenarios[0].proposed.total_runs) == ("pass", 1)
    assert "replayed" in result.warnings[0]


def test_a_free_model_is_gated_on_its_tokens(folder):
    result = evaluate(folder, "TOKENS 500")
    assert (result.cost_usd, result.to_excuse) == (0, ["cost_per_run"])
    assert "15 a run before, and 510 after" in result.metrics["cost_per_run"].note


def test_a_collapse_behind_a_replaying_gateway_is_no_pass(folder, model):
    model.script = lambda request: Answer(
        "wrong" if "kind" in request.system else "right",
        id=str(hash((request.system, request.user))),
    )
    result = evaluate(folder)
    assert result.verdict == "incomplete" and "Turn its cache off" in result.errors[0]


def test_a_refusal_of_no_known_kind_that_comes_and_goes_is_a_failed_sample(folder, model):
    turns = cycle([Answer("Something new", status=400), Answer("right")])
    model.script = lambda request: next(turns) if "kind" in request.system else Answer("right")
    result = evaluate(folder, concurrency=1)
    assert result.verdict == "fail"
    assert "Something new" in result.scenarios[0].proposed.outputs[0].failures[0]

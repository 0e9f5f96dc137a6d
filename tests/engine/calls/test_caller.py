import itertools

import pytest

from promptdiff.engine.calls import caller
from tests.support.endpoint import Answer
from tests.support.evaluations import evaluate
from tests.support.measuring import measure, only_arm
from tests.support.project import scenario

BROKEN_CALL = Answer(
    status=400,
    body={"error": {"message": "Bad", "code": "tool_use_failed", "failed_generation": "right <f"}},
)
JUDGE = {"type": "judge", "rubric": "triage.md", "model": "judge", "runner": "openai"}
PASS = '{"verdict": "pass"}'


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(caller, "FIRST_PAUSE_S", 0.002)


def in_turn(*answers):
    queue = iter(answers)
    return lambda request: next(queue, "right")


def test_what_the_prompt_caused_is_a_failed_sample_that_a_rerun_does_not_draw_again(folder, model):
    model.script = in_turn(*[BROKEN_CALL] * 4)
    pricing = {"scripted": {"input": 1, "output": 1}}
    for calls in (10, 0):
        arm = only_arm(measure(folder, runs=10, pricing=pricing))
        assert (arm.passes, arm.total_runs, folder.calls()) == (6, 10, calls)
    (failed,) = [output for output in arm.outputs if not output.passed]
    assert failed.text == "right <f"
    assert failed.failures == (
        "the model's function call or structured output was not valid (400: Bad)",
    )


def test_later_samples_that_pass_do_not_outdate_the_rejected_ones(folder, model):
    model.script = in_turn(BROKEN_CALL, BROKEN_CALL)
    measure(folder, runs=2)
    result = measure(folder, runs=4)
    assert (only_arm(result).passes, result.notes) == (2, [])


def test_an_edit_that_breaks_function_calls_fails_every_time(folder, model):
    turns = itertools.cycle([BROKEN_CALL, BROKEN_CALL, "right"])
    model.script = lambda request: next(turns) if "kind" in request.system else "right"
    assert [evaluate(folder, runs=10).verdict for _ in range(3)] == ["fail"] * 3


def test_many_rejections_in_a_row_do_not_stop_the_job(folder, model):
    model.script = lambda request: BROKEN_CALL
    assert only_arm(measure(folder, runs=30)).total_runs == 30


@pytest.mark.parametrize("reason", ["insufficient_system_resource", "never_heard_of"])
def test_what_the_provider_caused_is_retried_and_never_stored(folder, model, reason):
    model.script = lambda request: Answer("right", finish_reason=reason)
    assert reason in measure(folder).errors[0]
    assert folder.calls() == 3
    model.script = in_turn(Answer("wrong", finish_reason=reason))
    assert (only_arm(measure(folder)).passes, folder.calls()) == (1, 2)


def test_a_paused_turn_is_sent_back_and_graded_whole(folder, model):
    paused = [Answer(text, finish_reason="pause_turn") for text in ("It ", "is ")]
    model.script = in_turn(*paused)
    (output,) = only_arm(measure(folder, runner="anthropic")).outputs
    assert (output.text, output.truncated) == ("It is right", None)
    assert model.requests[1].body["messages"][1:] == [{"role": "assistant", "content": "It "}]


def test_a_turn_that_never_stops_pausing_ends_at_max_turns(folder, model):
    model.script = lambda request: Answer("On", finish_reason="pause_turn")
    (output,) = only_arm(measure(folder, runner="anthropic", maxTurns=3)).outputs
    assert (output.truncated, folder.calls()) == ("maxTurns (3)", 3)


def test_the_calls_of_a_rejected_reply_are_not_answered(folder, model):
    model.script = in_turn(Answer(None, [("now", {})], finish_reason="schema_enforcement_failed"))
    result = measure(folder, runner="anthropic", scenarios=[scenario("a", toolResults={"now": 1})])
    assert (only_arm(result).passes, folder.calls()) == (0, 1)


def test_reasoning_items_go_back_with_each_function_result(folder, model):
    model.script = in_turn(*(Answer(None, [("now", {})], reasoning=text) for text in "AB"))
    result = measure(folder, api="responses", scenarios=[scenario("a", toolResults={"now": 1})])
    items = model.requests[2].body["input"]
    assert only_arm(result).passes == 1
    assert [item.get("encrypted_content") or item["type"] for item in items] == [
        "message",
        *("A", "function_call", "function_call_output"),
        *("B", "function_call", "function_call_output"),
    ]


def judged_by_a_model_with_no_temperature(folder, model, **judge):
    def script(request):
        if request.body["model"] != "judge":
            return "right"
        if "temperature" not in request.body:
            return PASS
        error = {"message": "'temperature' does not support 0", "code": "unsupported_value"}
        return Answer(status=400, body={"error": error})

    model.script = script
    scenarios = [scenario("a", grader=JUDGE | {"baseUrl": model.url} | judge)]
    return measure(folder, runs=3, concurrency=1, scenarios=scenarios)


def test_a_judge_that_rejects_a_temperature_is_sent_one_only_once(folder, model):
    result = judged_by_a_model_with_no_temperature(folder, model, requestParams={"seed": 1})
    asked = [request.body for request in model.requests if request.body["model"] == "judge"]
    assert only_arm(result).passes == 3
    assert [(body.get("temperature"), body["seed"]) for body in asked] == [(0, 1), *[(None, 1)] * 3]


def test_a_setting_that_the_user_wrote_is_never_dropped(folder, model):
    result = judged_by_a_model_with_no_temperature(folder, model, requestParams={"temperature": 0})
    assert "'temperature' does not support 0" in result.errors[0]

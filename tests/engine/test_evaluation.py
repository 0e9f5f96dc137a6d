import asyncio
import itertools
import random

import pytest

from promptdiff.engine.calls import caller
from promptdiff.errors import Refusal
from tests.support.endpoint import Answer, Endpoint, never
from tests.support.evaluations import evaluate
from tests.support.project import obedient, scenario

ONE = [scenario("refund")]
CENT_A_CALL = {"scripted": {"input": 1000, "output": 0}}


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(caller, "FIRST_PAUSE_S", 0.002)


def test_repeats_are_different_samples_and_more_runs_buy_only_the_difference(folder, model):
    numbers = itertools.count()
    model.script = lambda request: f"right {next(numbers)}"
    assert evaluate(folder, scenarios=ONE, runs=3).calls == 6
    more = evaluate(folder, scenarios=ONE, runs=5)
    assert (more.calls, more.cached_calls) == (4, 6)
    assert len(more.scenarios[0].proposed.outputs) == 5


@pytest.mark.parametrize(
    ("keys", "calls"),
    [
        ({"requestParams": {"temperature": 0.1}}, 10),
        ({"model": "other"}, 10),
        ({"timeoutMs": 9000, "concurrency": 2, "headers": {"x": "${HOME}"}, "name": "n"}, 0),
        (
            {
                "scenarios": [
                    scenario("refund", grader={"type": "text", "contains": "is"}) | {"name": "x"}
                ]
            },
            0,
        ),
    ],
)
def test_only_what_can_change_an_answer_misses_the_cache(folder, keys, calls):
    evaluate(folder, scenarios=ONE)
    assert evaluate(folder, **{"scenarios": ONE} | keys).calls == calls


def test_a_seed_is_offset_so_that_repeats_are_independent(folder, model):
    evaluate(folder, scenarios=ONE, runs=3, requestParams={"seed": 7, "model": "ignored"})
    seeds = {(request.system, request.body["seed"]) for request in model.requests}
    assert len(seeds) == len(model.requests) == 6
    assert sorted(seed for system, seed in seeds if "kind" in system) == [7, 8, 9]
    assert {request.body["model"] for request in model.requests} == {"scripted"}


def test_the_arms_are_interleaved(folder, model):
    evaluate(folder, concurrency=1)
    arms = itertools.groupby("kind" in request.system for request in model.requests)
    assert max(len(list(in_a_row)) for proposed, in_a_row in arms if not proposed) <= 2


def test_a_rerun_calls_only_what_errored(folder, model):
    model.script = lambda r: Answer("too long", status=400) if "login" in r.user else obedient(r)
    result = evaluate(folder)
    assert (result.verdict, result.calls, result.scenarios[1].proposed.unscored) == (
        "incomplete",
        20,
        5,
    )
    assert "too long" in result.errors[0]
    model.script = obedient
    assert (evaluate(folder).calls, folder.calls()) == (10, 20 + 3 * 10 + 10)


@pytest.mark.parametrize("retries", [0, 2])
def test_retries_is_how_often_a_call_is_tried_again(folder, model, retries):
    model.script = lambda request: Answer(status=503)
    assert evaluate(folder, scenarios=ONE, retries=retries, runs=1).verdict == "incomplete"
    assert folder.calls() == 2 * (1 + retries)


def test_retry_after_is_honoured_and_is_no_part_of_latency(folder, model, monkeypatch):
    pauses, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: pauses.append(seconds) or sleep(0))
    answers = iter([Answer(status=429, headers={"retry-after": "100"})])
    model.script = lambda request: next(answers, "right")
    result = evaluate(folder, scenarios=ONE, concurrency=1, runs=1)
    assert (result.verdict, round(max(pauses))) == ("pass", 100)
    assert result.scenarios[0].baseline.mean_latency_ms < 100_000


def test_with_a_fifth_of_replies_broken_it_completes_and_counts_no_error(folder, model):
    chance, faults = (
        random.Random(1),
        [Answer(status=429), Answer(status=500), Answer(reset=True), Answer(held_until=never)],
    )
    model.script = lambda request: chance.choice(faults) if chance.random() < 0.2 else "right"
    result = evaluate(folder, runs=12, retries=20, timeoutMs=400)
    assert (result.verdict, result.calls) == ("pass", 57)
    assert {
        (s.baseline.passes, s.proposed.passes, s.proposed.total_runs) for s in result.scenarios
    } == {(7, 12, 12)}
    assert len(model.requests) > 57


def test_it_backs_off_after_a_429_and_recovers(folder, model):
    arrivals, peak_while_limited = itertools.count(1), []

    def script(request):
        number = next(arrivals)
        if number <= 16:
            return Answer(status=429, held_until=lambda: len(model.requests) >= 16)
        if number == 17:
            model.peak = 0
        if number <= 24:
            return Answer("right", held_until=lambda: len(model.requests) >= 24)
        if number == 25:
            peak_while_limited.append(model.peak)
        return Answer("right", held_until=lambda: number < 100 or model.peak == 16)

    model.script = script
    assert evaluate(folder, runs=50, retries=5).verdict == "pass"
    assert peak_while_limited[0] < 16 == model.peak


@pytest.mark.parametrize(
    "answer",
    [
        Answer(status=401),
        Answer(status=429, body={"error": {"code": "insufficient_quota"}}),
        Answer(status=400),
    ],
)
def test_an_error_that_will_hit_every_call_stops_the_job(folder, model, answer):
    model.script = lambda request: answer
    assert evaluate(folder, runs=200, retries=0).verdict == "incomplete"
    assert folder.calls() < 40


def test_the_total_budget_is_overshot_by_no_more_than_the_calls_in_flight(folder):
    keys = {"pricing": CENT_A_CALL, "concurrency": 4, "maxTotalUsd": 0.195}
    stopped = evaluate(folder, **keys)
    assert stopped.verdict == "incomplete"
    assert "Raise maxTotalUsd" in stopped.errors[0]
    assert 20 <= folder.calls() == stopped.calls <= 23
    assert evaluate(folder, **keys).calls == 30 - stopped.calls


def test_a_budget_that_ends_with_doubt_open_is_not_a_pass(folder, model):
    flips = itertools.cycle(["wrong", "wrong", "right"])
    model.script = lambda request: next(flips) if "kind" in request.system else "right"
    result = evaluate(folder, scenarios=ONE, pricing=CENT_A_CALL, concurrency=1, maxTotalUsd=0.095)
    assert (result.verdict, result.calls) == ("incomplete", 10)


def test_a_call_over_its_own_budget_is_an_error_and_is_not_retried(folder):
    result = evaluate(folder, scenarios=ONE, runs=1, pricing=CENT_A_CALL, maxBudgetUsd=0.001)
    assert "over the maxBudgetUsd of $0.001" in result.errors[0]
    assert (folder.calls(), result.cost_usd) == (2, pytest.approx(0.02))


def test_prices_come_from_the_suite_or_from_the_known_models(folder, model):
    usage = {
        "prompt_tokens": 3000,
        "completion_tokens": 1000,
        "prompt_tokens_details": {"cached_tokens": 2000},
    }
    model.script = lambda request: Answer("right", usage=usage)
    known = evaluate(folder, scenarios=ONE, runs=1, model="gpt-4o-mini")
    assert known.metrics["cost_per_run"].after == pytest.approx((150 + 150 + 600) / 1e6)
    pricing = {"gpt-4o-mini": {"input": 1, "output": 2, "cachedInput": 0.5}}
    listed = evaluate(folder, scenarios=ONE, runs=1, model="gpt-4o-mini", pricing=pricing)
    assert (listed.calls, listed.metrics["cost_per_run"].before) == (0, pytest.approx(0.004))


def test_cost_never_drops_out_silently(folder, model):
    with pytest.raises(Refusal, match="No price is known for scripted"):
        evaluate(folder, baseUrl="https://models.example.invalid/v1")
    with pytest.raises(Refusal, match="`pricing` has no entry for scripted"):
        evaluate(folder, pricing={"other": {"input": 1, "output": 1}})
    model.script = lambda request: Answer("right", usage=None)
    assert "has no `usage`" in evaluate(folder, pricing=CENT_A_CALL).errors[0]


def test_a_baseline_from_a_model_that_was_replaced_is_measured_again(folder, model):
    model.script = lambda request: Answer("right", model="spring")
    evaluate(folder)
    model.script = lambda request: Answer("right", model="autumn")
    result = evaluate(folder, "Be quick.")
    assert (result.verdict, result.calls, result.baseline.reported_models) == (
        "pass",
        30,
        ("autumn",),
    )
    assert "came from spring" in result.notes[0]
    assert evaluate(folder, "Be quick.").calls == 0


def test_a_slower_endpoint_is_not_blamed_on_the_edit(folder, model):
    gate = {"p95_latency_ms": {"tolerance": 250}}
    evaluate(folder, gate=gate)
    folder.calls()
    model.script = lambda request: Answer("right", delay=0.6)
    assert evaluate(folder, "Be quick.", gate=gate).verdict == "pass"
    assert any("quick" not in request.system for request in model.requests)
    assert evaluate(folder, "Be quick.", gate=gate).calls == 0


def test_a_scenario_that_the_edit_does_not_reach_is_drawn_once(folder):
    pinned = scenario("login", render={"vars": {"tone": "its own"}})
    folder.write("prompts/a.md", "{{tone}}")
    result = evaluate(
        folder, "its own", baselineSkills=["a.md"], scenarios=[pinned, scenario("refund")]
    )
    assert result.calls == 5 + 10


def test_credentials_go_only_to_their_own_endpoint(folder, model, monkeypatch):
    monkeypatch.setenv("A_KEY", "key-a")
    monkeypatch.setenv("B_KEY", "key-b")
    with Endpoint(obedient) as other:
        evaluate(
            folder,
            apiKeyEnv="A_KEY",
            headers={"x-team": "t-${A_KEY}"},
            baseline={"baseUrl": other.url, "apiKeyEnv": "B_KEY"},
        )
    assert {request.headers["authorization"] for request in other.requests} == {"Bearer key-b"}
    assert {request.headers["x-team"] for request in model.requests} == {"t-key-a"}


def test_the_function_loop_ends_at_max_turns(folder, model):
    model.script = lambda request: Answer(tool_calls=[("again", {})])
    looping = scenario("a", toolResults={"again": "once more"}, maxTurns=3, runs=1)
    result = evaluate(folder, scenarios=[looping], pricing=CENT_A_CALL)
    (output,) = result.scenarios[0].proposed.outputs
    assert (len(output.tool_calls), output.truncated) == (3, "maxTurns (3)")
    assert result.calls == len(model.requests)
    assert result.metrics["cost_per_run"].after == pytest.approx(0.03)


def test_a_command_grade_is_cached_with_its_sample(folder, tmp_path):
    grader = {"type": "command", "command": f'cat "$PROMPTDIFF_OUTPUT_FILE" >> {tmp_path}/seen'}
    for _ in range(2):
        evaluate(folder, mode="text", runs=2, scenarios=[scenario("a", grader=grader)])
    assert (tmp_path / "seen").read_text() == "a is right" * 4


def test_arms_that_share_an_endpoint_each_use_their_own_key(folder, model, monkeypatch):
    monkeypatch.setenv("OLD_KEY", "old")
    monkeypatch.setenv("NEW_KEY", "new")
    evaluate(folder, apiKeyEnv="OLD_KEY", proposed={"apiKeyEnv": "NEW_KEY"})
    used = {("Be kind." in r.system, r.headers["authorization"]) for r in model.requests}
    assert used == {(False, "Bearer old"), (True, "Bearer new")}


def test_a_key_is_needed_only_when_a_call_is(folder):
    evaluate(folder, scenarios=ONE)
    assert evaluate(folder, scenarios=ONE, apiKeyEnv="UNSET_KEY").verdict == "pass"
    with pytest.raises(Refusal, match="UNSET_KEY is not set"):
        evaluate(folder, "Be rude.", scenarios=ONE, apiKeyEnv="UNSET_KEY")


def test_twenty_failed_calls_in_a_row_stop_the_job(folder, model):
    model.script = lambda request: Answer(status=400)
    result = evaluate(folder, runs=50, concurrency=1, retries=0)
    assert (result.errors[0], folder.calls()) == ("Stopped after 20 calls in a row had failed.", 20)


def test_an_answered_call_starts_the_count_of_failures_again(folder, model):
    answers = itertools.cycle([*[Answer(status=400)] * 19, "right"])
    model.script = lambda request: next(answers)
    result = evaluate(folder, scenarios=ONE, runs=30, concurrency=1, retries=0)
    assert not any("in a row" in error for error in result.errors)
    assert folder.calls() > 20


def test_a_suite_that_never_passes_is_given_up_early(folder, model):
    model.script = lambda request: "wrong"
    result = evaluate(folder)
    assert result.nothing_passed and result.calls < 60

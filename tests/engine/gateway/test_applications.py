"""Applications on the standard library, through the engine in this process."""

import itertools
import json
import os
import sqlite3
import textwrap
from contextlib import closing

import httpx
import pytest
from msgspec import msgpack
from msgspec.structs import replace

from promptdiff import locations
from promptdiff.contracts.order import Order
from promptdiff.contracts.result import report_of
from promptdiff.engine.in_process import evaluate_in_process
from promptdiff.errors import Refusal
from promptdiff.report.content import wording
from promptdiff.report.formats import render
from promptdiff.suite.assembly.assemble import assemble
from promptdiff.suite.bench.bench import literal_kinds
from tests.support.endpoint import Answer
from tests.support.evaluations import parts_of
from tests.support.judges import blocks
from tests.support.project import Folder, obedient, scenario

KEY = "the-real-key-0123456789"
CLIENT = """\
import http.client, json, os
URL, KEY = os.environ["OPENAI_BASE_URL"], os.environ["OPENAI_API_KEY"]

def post(path, body, key=KEY):
    _, _, host, base = URL.split("/", 3)
    connection = http.client.HTTPConnection(host)
    connection.request("POST", f"/{base}{path}", json.dumps(body), {"Authorization": f"Bearer {key}"})
    reply = connection.getresponse()
    return reply.status, json.load(reply)

def ask(system, text):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
    return post("/chat/completions", {"model": "m", "messages": messages})[1]["choices"][0]["message"]["content"]
"""  # noqa: E501
EMBEDDED = {"data": [{"embedding": [1.0]}], "usage": {"prompt_tokens": 1}}
ONE_CALL = 'return ask("Route.", scenario["prompt"])'
PIPELINE = 'return ask("Route.", ask("Restate.", scenario["prompt"]))'


@pytest.fixture
def evaluate(tmp_path, model, monkeypatch):
    """Each side is the body of the function. With one side, it is measured."""
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    numbers = itertools.count()
    model.script = lambda r: f"{r.user} {next(numbers)}" if r.system == "Restate." else obedient(r)

    def parts(name, body, top, keys):
        folder = Folder(tmp_path / name, model)
        folder.write("app/client.py", CLIENT)
        opening = f"from client import *\n{top}\nasync def answer(scenario):\n"
        folder.write("app/bot.py", opening + textwrap.indent(body, "    "))
        usual = dict.fromkeys(["agent", "runner", "model", "baseUrl"]) | {
            "app": {"function": "app/bot.py#answer", "inputs": ["app/**"]},
            "scenarios": [scenario("refund")],
            "pricing": {"m": {"input": 1, "output": 2}},
            "concurrency": 2,
            "runs": 3,
        }
        folder.suite("suite.yaml", **usual | keys)
        return parts_of(folder.path / "suite.yaml")

    def run(*sides, top="", retest=False, dry_run=False, **keys):
        source, suite, bench, _, new = parts("new", sides[-1], top, keys)
        old = parts("old", sides[0], top, keys)[4] if sides[1:] else None
        kinds, both = literal_kinds(bench, first="regression"), ("baseline", "proposed")
        settings = {"kinds": kinds, "environment": os.environ, "cached_arms": both}
        job = assemble(source, suite, bench, old, new, rules="gate", **settings)
        model.requests.clear()
        order = Order(
            jobs=[replace(job, retest=retest)], environment=dict(os.environ), dry_run=dry_run
        )
        return evaluate_in_process(order, locations.cache_folder(), lambda progress: True)[0]

    return run


def only_output(result):
    (output,) = result.scenarios[0].proposed.outputs
    return output


def test_a_refactoring_costs_nothing_and_an_edit_replays_the_stages_before_it(evaluate, model):
    first = evaluate(PIPELINE)
    assert (first.verdict, first.calls, first.cost_usd) == ("measured", 6, pytest.approx(120e-6))
    refactored = evaluate(PIPELINE, f"# Tidied.\n{PIPELINE}")
    assert (refactored.verdict, model.requests) == ("pass", [])
    assert refactored.cached_calls == 6 and "not exercised" in refactored.notes[0]
    for metric in ("cost_per_run", "p95_latency_ms"):
        assert refactored.metrics[metric].after == pytest.approx(first.metrics[metric].after)
    assert evaluate(PIPELINE, PIPELINE.replace("Route.", "Route well.")).verdict == "pass"
    assert {request.system for request in model.requests} == {"Route.", "Route well."}
    evaluate(PIPELINE, retest=True)
    assert len(model.requests) == 6


def test_a_broken_stage_fails_on_fresh_pairs_that_share_the_earlier_stage(evaluate, model):
    result = evaluate(PIPELINE, PIPELINE.replace("Route.", "BREAK refund"))
    assert result.verdict == "fail"
    given = {
        s: {r.user for r in model.requests if r.system == s} for s in ("Route.", "BREAK refund")
    }
    assert given["Route."] == given["BREAK refund"] and len(given["Route."]) > 3
    trace = result.scenarios[0].trace
    assert [call.same for call in trace.baseline] == [call.same for call in trace.proposed]
    assert [(call.same, call.output[:5]) for call in trace.proposed] == [(1, "refun"), (0, "wrong")]
    page = render(report_of([result]), "html")
    assert "<ins>BREAK refund</ins>" in page.partition("The first request that differs")[2]


def test_a_providers_decline_is_not_blamed_on_the_edit(evaluate, model):
    two = {"scenarios": [scenario("refund"), scenario("login")]}
    evaluate(ONE_CALL, **two)
    model.script = lambda r: "wrong" if "refund" in r.user else "right"
    assert evaluate(ONE_CALL, ONE_CALL.replace("Route.", "Route well."), **two).verdict == "pass"


def test_equal_requests_and_equal_rows_are_drawn_apart(evaluate, model, tmp_path):
    Folder(tmp_path / "new").write("rows.csv", "prompt\nrefund\nrefund\n")
    rows = {"dataset": "rows.csv", "grader": scenario("")["grader"]}
    evaluate(f'ask("Route.", scenario["prompt"])\n{ONE_CALL}', scenarios=[rows])
    assert len(model.requests) == 4


def test_the_application_gets_a_token_that_dies_with_its_sample(evaluate, model, monkeypatch):
    monkeypatch.setenv("MY_OWN_NAME", KEY)
    body = """\
statuses = [post("/chat/completions", {}, key)[0] for key in ("", "guess")]
statuses += [post("/files", {})[0], post("/chat/completions", {})[0]]
return [ask("Route.", "a"), statuses, URL, KEY, os.environ["MY_OWN_NAME"] == KEY]"""
    result = evaluate(body, runs=1)
    _, statuses, url, token, is_replaced = json.loads(only_output(result).text)
    assert (statuses, is_replaced) == ([401, 401, 404, 400], True)
    assert [request.headers["authorization"] for request in model.requests] == [f"Bearer {KEY}"]
    assert any("POST /v1/files" in warning for warning in result.warnings)
    with pytest.raises(httpx.ConnectError):
        httpx.post(f"{url}/responses", headers={"authorization": token}, trust_env=False)


def test_a_crash_is_a_failed_sample_that_is_not_kept(evaluate, tmp_path):
    body = f'answer = ask("Route.", "a")\nopen({str(tmp_path / "needed")!r})\nreturn answer'
    result = evaluate(ONE_CALL, body)
    assert result.verdict == "fail"
    assert "raised FileNotFoundError" in only_output(result).failures[0]
    assert 'File "app/bot.py", line 5' in only_output(result).detail
    (tmp_path / "needed").touch()
    assert evaluate(ONE_CALL, body).verdict == "pass"


@pytest.mark.parametrize(
    ("body", "keys", "cause"),
    [
        ("pass", {}, "returned None"),
        ("os._exit(3)", {}, "ended its Python"),
        ("pass", {"top": "import nonesuch"}, "could not be loaded: it raised ModuleNotFoundError"),
        ('while True: ask("Route.", "a")', {"maxTurns": 2}, "made more than 2 calls"),
        ("", {"app": {"command": "echo oh >&2; exit 3", "inputs": "app"}}, "exited with 3"),
        ("", {"app": {"command": "sleep 60", "inputs": "app"}, "timeoutMs": 50}, "still running"),
    ],
)
def test_an_application_that_never_answers_earns_no_verdict(evaluate, body, keys, cause):
    result = evaluate(body, runs=1, **keys)
    assert result.verdict == "incomplete" and cause in result.errors[0]


def test_a_providers_failure_is_no_grade_even_if_the_application_hides_it(evaluate, model):
    model.script = lambda request: Answer(status=503)
    result = evaluate(f'try:\n    {ONE_CALL}\nexcept KeyError:\n    return "right"', retries=0)
    assert result.verdict == "incomplete" and "503" in result.errors[0]


def test_an_application_that_goes_around_the_gateway_has_no_cost(evaluate):
    result = evaluate(ONE_CALL, 'return "right"')
    assert "made no call through the gateway" in result.warnings[0]
    cost = result.metrics["cost_per_run"]
    assert (cost.after, cost.verdict) == (None, "fail")
    assert evaluate('return "right"', 'return "all right"').verdict == "pass"
    declared = {"cost_per_run": {"tolerance": "5%"}}
    assert evaluate('return "right"', 'return "all right"', gate=declared).verdict == "fail"


def test_the_budget_holds(evaluate, model):
    result = evaluate(PIPELINE, maxTotalUsd=0.00001, concurrency=1)
    assert "budget" in result.errors[0] and len(model.requests) == 1


def test_a_missing_key_is_named(evaluate, monkeypatch):
    result = evaluate(ONE_CALL, apiKeyEnv="TEAM_KEY", runs=1)
    assert result.lacks_key and "TEAM_KEY is not set" in result.errors[0]


def test_calls_on_import_are_made_once_and_belong_to_no_sample(evaluate, model):
    result = evaluate(ONE_CALL, top='ask("Index.", "corpus")')
    assert [request.system for request in model.requests].count("Index.") == 1
    assert result.metrics["cost_per_run"].after == pytest.approx(20e-6)


def test_calls_that_overlap_count_once_in_the_latency_also_when_replayed(evaluate, model):
    model.script = lambda r: Answer("right", delay=1 if r.system == "slow" else 0)
    body = """\
slow = asyncio.create_task(asyncio.to_thread(ask, "slow", "a"))
await asyncio.sleep(0.1)
return [await asyncio.to_thread(ask, "quick", "a"), await slow]"""
    for edit in ("", "# Replayed.\n"):
        (entry,) = evaluate(edit + body, top="import asyncio", runs=1).scenarios
        assert entry.proposed.mean_latency_ms == max(c.latency_ms for c in entry.trace.proposed)
    assert not model.requests


@pytest.mark.slow
def test_rows_that_an_edit_does_not_reach_do_not_hide_a_broken_branch(evaluate, model, tmp_path):
    rows = [f"{'login' if number % 20 else 'refund'} {number}" for number in range(200)]
    for side in ("old", "new"):
        Folder(tmp_path / side).write("rows.csv", "\n".join(["prompt", *rows]))
    routed = 'text = scenario["prompt"]\nreturn ask("{}" if "refund" in text else "Route.", text)'
    dataset = {"dataset": "rows.csv", "grader": scenario("")["grader"]}
    result = evaluate(routed.format("Bill."), routed.format("BREAK refund"), scenarios=[dataset])
    assert (result.verdict, result.scenarios[0].dataset.down) == ("fail", 10)
    assert [request.system for request in model.requests].count("Route.") == 190


def test_an_edit_that_reaches_no_graded_scenario_earns_no_verdict(evaluate):
    shown = {"name": "shown", "prompt": "other"}
    edited = f'if scenario["prompt"] == "other":\n    return "bad"\n{ONE_CALL}'
    result = evaluate(ONE_CALL, edited, scenarios=[scenario("refund"), shown])
    assert result.verdict == "incomplete" and "gate nothing" in result.errors[0]


def test_a_judge_compares_two_applications_and_is_not_asked_again_for_a_refactoring(
    evaluate, model
):
    def script(request):
        if request.body["model"] == "m":
            return request.system
        is_a_new = request.user.find("Curt.") < request.user.find("Route.")
        return json.dumps({"verdict": "pass", "winner": "B" if is_a_new else "A", "reason": "."})

    model.script = script
    judge = {"runner": "openai", "model": "judge", "criteria": "Kind"}
    pairwise = {"scenarios": [scenario("a", grader=judge | {"type": "pairwise"})]}
    curt = evaluate(ONE_CALL, ONE_CALL.replace("Route.", "Curt."), **pairwise)
    assert curt.metrics["preference"].verdict == "fail"
    judged = {"scenarios": [scenario("a", grader=judge | {"type": "judge"})]}
    evaluate(ONE_CALL, **judged)
    tidied = evaluate(ONE_CALL, f"# Tidied.\n{ONE_CALL}", **judged)
    assert (tidied.verdict, model.requests) == ("pass", [])


LOOKS_UP = """\
turns = [{"role": "user", "content": scenario["prompt"]}]
turn = post("/chat/completions", {"model": "m", "messages": turns})[1]["choices"][0]["message"]
result = {"role": "tool", "tool_call_id": turn["tool_calls"][0]["id"], "content": "Paid twice."}
post("/chat/completions", {"model": "m", "messages": [*turns, turn, result]})
return "Refunded."
"""


def looking_up(request):
    if request.body["model"] != "m":
        return json.dumps({"verdict": "pass", "reason": "."})
    return "Done." if request.body["messages"][1:] else Answer(tool_calls=[("find", {"id": 7})])


def forget_results():
    """As the samples of an earlier release were stored."""
    with closing(sqlite3.connect(locations.cache_folder() / "cache.sqlite")) as cache, cache:
        rows = cache.execute("SELECT rowid, value FROM entries WHERE kind = 'sample'").fetchall()
        for row, value in rows:
            sample = msgpack.decode(value)
            del sample["has_results"], sample["reply"]["tool_calls"][0]["result"]
            cache.execute(
                "UPDATE entries SET value = ? WHERE rowid = ?", (msgpack.encode(sample), row)
            )


def test_a_judge_sees_what_the_tools_returned_also_in_a_sample_from_before(evaluate, model):
    model.script = looking_up
    judge = {"type": "judge", "runner": "openai", "model": "judge", "criteria": "Grounded"}
    evaluate(LOOKS_UP, scenarios=[scenario("a")], runs=1)
    forget_results()
    evaluate(LOOKS_UP, scenarios=[scenario("a", grader=judge)], runs=1)
    (asked,) = model.requests
    assert blocks(asked)["tool_results"] == 'find({"id": 7}) returned: Paid twice.'


def test_a_dry_run_counts_an_applications_runs_and_says_so(evaluate, model):
    plan = evaluate(ONE_CALL, PIPELINE, dry_run=True).plan
    assert (plan.calls_needed, plan.counts_runs, model.requests) == (6, True, [])
    assert plan.calls_at_most < 1_500 and "counted as one call" in wording.plan(plan)


def test_a_text_is_embedded_once_for_all_samples(evaluate, model):
    model.script = lambda r: Answer("right") if "messages" in r.body else Answer(body=EMBEDDED)
    evaluate(f'post("/embeddings", {{"model": "m", "input": "corpus"}})\n{ONE_CALL}')
    assert [request.path for request in model.requests].count("/v1/embeddings") == 1


def test_follow_ups_and_tool_calls_reach_the_application_and_the_graders(evaluate, model):
    model.script = lambda r: Answer(f"to {r.user}", tool_calls=[(r.user, {})])
    talk = scenario("a", prompt="one", followUps=["two", "three"])
    talk["grader"] = {"type": "tool", "called": ["one", "two", "three"]}
    body = (
        'return [*(t["content"] for t in scenario["messages"][::2]), ask("", scenario["prompt"])]'
    )
    output = only_output(evaluate(body, scenarios=[talk], runs=1))
    assert (output.passed, json.loads(output.text)) == (True, ["one", "two", "to three"])


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"agent": "app/bot.py"}, "Remove `agent`"),
        ({"app": {"inputs": "app"}}, "either a `function` or a `command`"),
        ({"app": {"function": "bot.ts#answer", "inputs": "app"}}, "need a `command`"),
        ({"scenarios": [scenario("a", toolResults={"f": 1})]}, "runs its own"),
    ],
)
def test_a_key_that_an_application_cannot_use_is_refused(evaluate, keys, cause):
    with pytest.raises(Refusal, match=cause):
        evaluate(ONE_CALL, **keys)

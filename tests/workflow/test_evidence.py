"""A receipt is written, and reused, only for what was really tested."""

import json

import pytest

from tests.support.endpoint import Answer, Endpoint
from tests.support.project import PROMPT, SUITE, obedient, scenario

NEVER = [scenario("refund", grader={"type": "text", "equals": "never"})]


@pytest.mark.slow
@pytest.mark.parametrize("is_new", [False, True])
def test_a_suite_in_which_nothing_passes_is_incomplete_and_shows_why(hooked, is_new):
    if is_new:
        hooked.write("prompts/new.md", "A new prompt.")
        hooked.suite("prompts/new.promptdiff.yaml", agent="new.md", scenarios=NEVER)
    else:
        hooked.suite(scenarios=NEVER)
        hooked.save()
        hooked.edit("Be kind.")
    assert 'The first failure, in "refund": expected' in hooked.commit(code=1).text
    assert hooked.report(code=3)["suites"][0]["nothingPassed"]
    assert hooked.receipts() == []


def test_a_prompt_that_never_passed_can_be_mended(hooked):
    hooked.edit("BREAK refund BREAK login BREAK thanks")
    hooked.save()
    hooked.write(PROMPT, "Route each ticket.")
    assert "PASS" in hooked.commit().text


@pytest.mark.slow
def test_a_receipt_from_another_endpoint_is_not_reused_and_verify_names_it(
    project, remote, monkeypatch
):
    project.suite(baseUrl=None, pricing={"scripted": {"input": 1, "output": 1}})
    project.save()
    project.git("push", "--no-verify")
    project.edit("BREAK refund")
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    with Endpoint(lambda request: "right") as lenient:
        monkeypatch.setenv("OPENAI_BASE_URL", lenient.url)
        project.promptdiff()
    project.save()
    assert "OPENAI_BASE_URL" in project.promptdiff("verify").text
    assert lenient.url not in json.dumps(project.receipts())
    project.git("reset", "-q", "--soft", "HEAD~")
    monkeypatch.setenv("OPENAI_BASE_URL", project.endpoint.url)
    assert "regressed" in project.commit(code=1).text


@pytest.mark.slow
def test_a_target_that_was_committed_alone_has_one_verdict_whoever_asks(project, remote):
    project.edit("BREAK login")
    project.save()
    project.git("push", "--no-verify")
    project.suite(scenarios=[scenario("refund"), scenario("login", kind="target")])
    project.commit()
    project.edit("A typo is fixed.")
    project.commit()
    project.promptdiff("origin/main", "HEAD")
    project.promptdiff("verify")
    project.git("push")


@pytest.mark.slow
def test_a_broken_build_is_refused_when_it_is_added_and_never_blocks_its_repair(hooked):
    build = {"command": "python build.py", "inputs": ["build.py"]}
    hooked.write("prompts/build.py", "raise SystemExit('no such module')")
    hooked.suite("prompts/built.promptdiff.yaml", agent=None, build=build)
    assert "no such module" in hooked.commit(code=1).text
    hooked.save()
    script = """
import json, sys
for _ in json.load(sys.stdin):
    print(json.dumps({"messages": [{"role": "user", "content": "refund ticket"}]}))
"""
    hooked.write("prompts/build.py", script)
    assert "MEASURED" in hooked.commit().text


def test_a_suite_that_is_corrected_from_agent_to_build_is_measured_as_new(hooked):
    request = {"system": "Route.", "messages": [{"role": "user", "content": "refund ticket"}]}
    hooked.write("prompts/request.json", json.dumps(request))
    hooked.edit("{{#if vip}}Hurry.{{/if}}")  # only the application's own code can fill this
    hooked.suite(render={}, scenarios=[scenario("refund")])
    hooked.save()
    build = {"command": "cat request.json", "inputs": ["request.json", "triage.md"]}
    hooked.suite(agent=None, build=build, scenarios=[scenario("refund")])
    assert "MEASURED" in hooked.commit().text
    assert {each.system for each in hooked.endpoint.requests} == {"Route."}


@pytest.mark.slow
def test_correcting_the_model_that_init_guessed_is_measured_as_new(hooked, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    hooked.git("rm", "-q", SUITE)
    hooked.promptdiff("init", PROMPT, "--runner", "openai")
    hooked.edit(f"  - {scenario('refund')}", SUITE)
    hooked.save()
    (guess,) = (line for line in hooked.read(SUITE).splitlines() if line.startswith("model:"))
    hooked.write(SUITE, hooked.read(SUITE).replace(guess, "model: gpt-5.5"))
    assert "MEASURED" in hooked.commit().text
    hooked.edit("A typo is fixed.")
    hooked.promptdiff("HEAD~")
    assert {request.body["model"] for request in model.requests} == {"gpt-5.5"}


def test_correcting_a_model_that_no_longer_answers_is_measured_as_new(hooked, model):
    gone = Answer(status=404, body={"error": {"code": "model_not_found", "message": "It is gone."}})
    model.script = lambda request: (
        gone if request.body["model"] == "scripted" else obedient(request)
    )
    hooked.suite(model="successor")
    assert "MEASURED" in hooked.commit().text


def test_an_old_prompt_that_can_no_longer_be_read_does_not_block_its_repair(hooked):
    hooked.write("prompts/app.py", 'RULES = []\nRULES.append("Be brief.")\nP = "".join(RULES)\n')
    hooked.suite(agent="app.py#P")
    hooked.save()
    hooked.write("prompts/app.py", 'P = "Be brief."\n')
    assert "MEASURED" in hooked.commit().text


def test_an_unreached_edit_in_the_suite_alone_is_not_taken_for_an_arm_that_cannot_run(hooked):
    scenarios = [scenario("refund", render={"vars": {"tone": "dry"}})]
    hooked.edit("Be {{tone}}.")
    hooked.suite(render={"vars": {"tone": "kind"}}, scenarios=scenarios)
    hooked.save()
    hooked.suite(render={"vars": {"tone": "rude"}}, scenarios=scenarios)
    assert "No request holds this edit" in hooked.commit(code=1).text


@pytest.mark.slow
@pytest.mark.parametrize(("edit", "code"), [("A typo is fixed.", 0), ("BREAK refund", 1)])
def test_an_edit_beside_a_retired_models_successor_is_compared_on_the_successor(
    project, remote, model, edit, code
):
    gone = Answer(status=404, body={"error": {"code": "model_not_found", "message": "It is gone."}})
    model.script = lambda request: (
        gone if request.body["model"] == "scripted" else obedient(request)
    )
    project.suite(model="successor")
    project.edit(edit)
    assert "its text is run on the new model" in " ".join(project.commit(code=code).text.split())
    project.git("push")


def test_an_edit_that_reaches_only_a_scenario_that_gates_nothing_gets_no_receipt(hooked):
    basic = scenario("refund", render={"vars": {"tier": "basic"}})
    gold = scenario("login", kind="compare", render={"vars": {"tier": "gold"}})
    hooked.write(PROMPT, 'Route. {% if tier == "gold" %}Hurry.{% endif %}')
    hooked.suite(render={"syntax": "jinja"}, scenarios=[basic, gold])
    hooked.save()
    hooked.write(PROMPT, hooked.read(PROMPT).replace("Hurry", "Dawdle"))
    assert "reaches only scenarios that gate nothing" in hooked.commit(code=1).text
    assert hooked.receipts() == []

import hashlib
import json

import pytest

from tests.support.endpoint import Answer
from tests.support.project import PROMPT, SUITE, obedient, scenario

RECORD = "prompts/tone.md.calibration.json"


def judging(request):
    if "Rubric" not in request.system:
        return obedient(request)
    if "mumble" in request.user:
        return "I would rather not say."
    verdict = "pass" if "right" in request.user else "fail"
    return f'Not a pass or fail by instinct. {{"verdict": "{verdict}", "reason": "read it"}}'


@pytest.fixture
def judged(project, model):
    model.script = judging
    project.write("prompts/tone.md", "Rubric: be correct.\n")
    project.write("prompts/tone.fixtures/pass/good.md", "right")
    project.write("prompts/tone.fixtures/fail/bad.md", "wrong")
    use_judge(project, "judge-1")
    project.save()
    project.edit("Be kind.")
    return project


def use_judge(project, name, **keys):
    url = project.endpoint.url
    grader = {
        "type": "judge",
        "rubric": "tone.md",
        "model": name,
        "runner": "openai",
        "baseUrl": url,
    }
    project.suite(scenarios=[scenario("refund", grader=grader | keys)])
    project.git("add", SUITE)
    project.git("commit", "--no-verify", "-m", "Choose a judge")


def calibrate_as_told(project, why):
    refused = project.promptdiff(code=2, cwd="prompts")
    assert why in refused.text
    assert project.calls() == 0
    printed = project.shell(refused.step("run"), cwd="prompts").stdout
    project.calls()
    return printed


@pytest.mark.slow
def test_a_judge_grades_only_once_calibrated_and_a_new_one_regrades_without_arm_calls(
    judged, model
):
    assert "fail class: 1/1 (100%)" in calibrate_as_told(judged, "does not exist")
    record = json.loads(judged.read(RECORD))
    assert record["rubricSha256"] == hashlib.sha256(b"Rubric: be correct.\n").hexdigest()
    assert (record["accuracy"], record["fixtures"]) == (
        {"pass": 1, "fail": 1},
        {"pass": 1, "fail": 1},
    )
    assert record["verdicts"][1] == {"fixture": "fail/bad.md", "expected": "fail", "got": "fail"}

    assert judged.report()["suites"][0]["metrics"]["judge_score"]["after"] == 1
    assert judged.calls() == 20
    assert judged.report()["calls"] == 0

    use_judge(judged, "judge-2")
    calibrate_as_told(judged, "the record is for judge-1")
    judged.report()
    asked = [(request.body["model"], request.body["temperature"]) for request in model.requests]
    assert asked == [("judge-2", 0)] * 10
    assert judged.receipts()[-1]["judges"][0]["model"] == "judge-2"

    judged.calls()
    judged.edit("And be strict.", "prompts/tone.md")
    calibrate_as_told(judged, "the rubric has changed")


@pytest.mark.slow
def test_a_poor_judge_gets_its_record_but_may_not_grade(judged):
    judged.write("prompts/tone.fixtures/fail/unclear.md", "mumble")
    miss = 'miss: fail/unclear.md: expected fail, got invalid (it said "I would rather not say.")'
    assert miss in calibrate_as_told(judged, "not calibrated")
    assert "accuracy on the fail class is 50%" in judged.promptdiff(code=2).text


@pytest.mark.slow
def test_a_record_that_the_npm_tool_wrote_counts(judged):
    record = {
        "rubricSha256": hashlib.sha256(b"Rubric: be correct.\r\n").hexdigest(),
        "model": "judge-1",
        "runner": "openai",
        "ranAt": "2026-01-01T00:00:00.000Z",
        "fixtures": {"pass": 1, "fail": 1},
        "accuracy": {"pass": 1, "fail": 0.9},
        "verdicts": [],
    }
    judged.write(RECORD, json.dumps(record))
    judged.edit("BREAK refund", PROMPT)
    assert "the judge said fail: read it" in judged.promptdiff(code=1).text


@pytest.mark.slow
def test_a_record_made_at_another_endpoint_is_refused_and_holds_no_token(judged, model):
    token = "tk0123456789abcdef"
    url = model.url.replace("/v1", f"/{token}/v1")
    flags = ["--rubric", "prompts/tone.md", "--model", "judge-1", "--runner", "openai"]
    judged.promptdiff("calibrate", *flags, "--base-url", f"{url}/?key={token}")
    assert token not in judged.read(RECORD)
    assert "the record was made at http://127.0.0.1" in judged.promptdiff(code=2).text
    use_judge(judged, "judge-1", baseUrl=url)
    judged.promptdiff("--dry-run")


def test_a_current_model_is_calibrated_as_it_will_judge_and_its_cost_is_counted(judged, model):
    def current(request):
        if "temperature" in request.body:
            error = {"message": "Unsupported parameter: 'temperature'", "param": "temperature"}
            return Answer(status=400, body={"error": error})
        return Answer(judging(request), usage=(100_000, 0))

    model.script = current
    settings = {"reasoning": {"effort": "low"}}
    use_judge(judged, "gpt-5.5", api="responses", requestParams=settings)
    command = judged.promptdiff(code=2).step("run")
    assert "Cost: $1.00" in judged.shell(command).text
    assert {(r.path, r.body["reasoning"]["effort"]) for r in model.requests} == {
        ("/v1/responses", "low")
    }
    assert model.requests[0].body["temperature"] == 0
    assert judged.promptdiff("cache", "stats", "--json").json["spentTodayUsd"] == pytest.approx(1)
    assert "Raise --max-total-usd" in judged.shell(f"{command} --max-total-usd 0", code=3).text


def test_each_class_needs_a_fixture(judged):
    (judged.path / "prompts/tone.fixtures/fail/bad.md").unlink()
    flags = ["--rubric", "prompts/tone.md", "--model", "m", "--runner", "openai"]
    refused = judged.promptdiff("calibrate", *flags, "--base-url", judged.endpoint.url, code=2)
    assert "fail holds no .md file" in refused.text

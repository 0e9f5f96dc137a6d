import hashlib
import itertools
import json

import pytest

from tests.support.claude_stand_in import install_claude
from tests.support.endpoint import Answer
from tests.support.project import ORIGINAL, SUITE, scenario


@pytest.fixture
def arms(folder):
    folder.write("prompts/old.md", "---\nname: old\n---\nBREAK refund\n")
    folder.write("prompts/new.md", "Handle refunds.\n")
    folder.suite(
        baselineSkills=["old.md"], proposedSkills=["new.md"], runs=3, productionModel="big"
    )
    return folder


def compare(folder, *flags, **options):
    return folder.run("promptdiff", "compare", "--scenario", SUITE, *flags, **options)


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def test_the_first_scenario_is_a_target_and_the_rest_guard(arms):
    summary = compare(arms).text
    assert "refund (target) baseline 0/3 pass (0%)" in summary
    assert "could be sampling noise" in summary
    assert "not on the production model, big" in summary
    systems = {request.system for request in arms.endpoint.requests}
    assert systems == {f"{ORIGINAL}\nBREAK refund", f"{ORIGINAL}\nHandle refunds."}
    assert arms.calls() == 18


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "kind", "code"),
    [
        ("fine", "also fine", "target", 1),
        ("BREAK a", "BREAK a too", "target", 1),
        ("fine", "BREAK a", "regression", 1),
        ("fine", "BREAK a", "compare", 0),
    ],
)
def test_the_literal_rules(arms, old, new, kind, code):
    arms.write("prompts/old.md", old)
    arms.write("prompts/new.md", new)
    arms.suite(
        baseline=["old.md"], proposed={"skills": ["new.md"]}, scenarios=[scenario("a", kind=kind)]
    )
    assert ("FAIL:" in compare(arms, code=code).text) == bool(code)


def test_two_identical_arms_are_not_a_regression(folder, model):
    answers = itertools.cycle(["right", "wrong"])
    model.script = lambda request: next(answers)
    folder.suite(scenarios=[scenario("a", kind="regression")])
    (found,) = compare(folder, "--json", "--jobs", "1").json["suites"][0]["scenarios"]
    assert (found["baseline"]["passes"], found["proposed"]["passes"]) == (5, 0)
    assert found["verdict"] == "pass"


@pytest.mark.slow
def test_flags_and_keys_take_precedence_in_the_promised_order(arms):
    arms.write("here.md", "From the working directory.")
    arms.suite(
        baseline={"skills": ["old.md"], "model": "arm-key"},
        scenarios=[scenario("a", kind="compare"), scenario("b", runs=1)],
    )
    summary = compare(
        arms, "--model=shared-flag", "--runs", "2", "--proposed-skill", "here.md"
    ).text
    assert "baseline (arm-key) 2/2" in summary
    assert "proposed (shared-flag) 1/1" in summary
    assert any("working directory" in request.system for request in arms.endpoint.requests)
    assert "baseline (arm-flag)" in compare(arms, "--baseline-model", "arm-flag").text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--runs", "1", "--runs", "2"], "--runs is given twice"),
        (["--run", "1"], "unrecognized arguments"),
        (["--runs", "0"], "is not a whole number"),
        (["--cache-dir", "x"], "--cache-dir needs --cache"),
        (["--report", "ndjson"], "go together"),
        (["--mode", "artifact"], "does not support artifact mode"),
        (["--proposed", "nowhere.md"], "nowhere.md does not exist"),
        (["--seed", "prompts", "--sandbox", "prompts/boxes"], "lies inside the seed"),
    ],
)
def test_misuse_is_refused_before_any_call(arms, flags, message):
    assert message in compare(arms, *flags, code=2).stderr
    assert arms.calls() == 0


@pytest.mark.slow
def test_the_cache_serves_the_baseline_only_and_deleting_it_clears_it(arms):
    compare(arms, "--cache")
    assert arms.calls() == 18
    assert compare(arms, "--cache").text.count("(cached)") == 3
    assert arms.calls() == 9
    compare(arms, "--cache", "--runs", "5")
    assert arms.calls() == 15 + 6
    arms.shell("rm -r .promptdiff/cache")
    compare(arms, "--cache")
    assert arms.calls() == 18


@pytest.mark.slow
def test_ndjson_and_receipt_files_have_the_npm_tools_shape(arms):
    names = ["refund", "Log in / out!", "log-in-out", "日本語"]
    scenarios = [scenario(name, prompt="refund" if name == "refund" else "other") for name in names]
    arms.suite(
        baselineSkills=["old.md"],
        proposedSkills=["new.md"],
        runs=2,
        scenarios=scenarios,
        productionModel="big",
    )
    flags = ["--report", "ndjson", "--report-out", "runs.ndjson", "--receipts", "out"]
    compare(arms, *flags)
    compare(arms, *flags, "--proposed", "old.md", code=1)
    lines = [json.loads(line) for line in arms.read("runs.ndjson").splitlines()]
    rendered = {
        "baseline": sha256(f"{ORIGINAL}\nBREAK refund"),
        "proposed": sha256(f"{ORIGINAL}\nHandle refunds."),
    }
    counts = {"passes": 2, "totalRuns": 2, "passRate": 1, "costUsd": 0}
    assert len(lines) == 8
    assert lines[0] == {
        "version": 1,
        "ts": lines[0]["ts"],
        "comparison": "triage",
        "scenario": "refund",
        "kind": "target",
        "baseline": {"model": "scripted", "runner": "openai", **counts, "passes": 0, "passRate": 0},
        "proposed": {"model": "scripted", "runner": "openai", **counts},
        "deltaPassRate": 1,
        "samplingP": pytest.approx(1 / 3),
        "failedAssertions": [],
        "passed": True,
        "promptSha256": rendered,
        "productionModel": "big",
    }
    assert (lines[4]["passed"], len(lines[4]["failedAssertions"])) == (False, 1)

    slugs = {file.name.removesuffix(".receipt.json") for file in (arms.path / "out").iterdir()}
    assert slugs == {"refund", "log-in-out", "log-in-out-2", "scenario"}
    receipt = json.loads(arms.read("out/refund.receipt.json"))
    assert (receipt["command"], receipt["verdict"], receipt["samplingP"]) == ("compare", "fail", 1)
    assert receipt["prompts"]["agent"] == {"path": "prompts/triage.md", "sha256": sha256(ORIGINAL)}
    assert receipt["prompts"]["proposedSkills"][0]["path"] == "prompts/old.md"
    assert receipt["renderedPromptSha256"]["baseline"] == rendered["baseline"]


@pytest.mark.slow
def test_measure_reports_rates_and_exits_0_whatever_they_are(arms):
    measured = arms.run("promptdiff", "measure", "--scenario", SUITE, "--receipts", "out")
    assert "refund scripted 0/3 pass" in measured.text
    receipt = json.loads(arms.read("out/refund.receipt.json"))
    assert (receipt["verdict"], list(receipt["prompts"])) == ("measured", ["agent", "skills"])
    assert receipt["results"]["measured"]["passes"] == 0
    assert receipt["renderedPromptSha256"] == sha256(f"{ORIGINAL}\nBREAK refund")
    other = arms.run("promptdiff", "measure", "--scenario", SUITE, "--skill", "new.md")
    assert "refund scripted 3/3 pass" in other.text


def test_a_run_that_errors_satisfies_no_check(arms, model):
    model.script = lambda request: Answer(status=400)
    forbids = {"type": "text", "notContains": ["secret"]}
    arms.suite(scenarios=[scenario("a", grader=forbids)])
    report = compare(arms, "--json", "--receipts", "out", code=3).json
    arm = report["suites"][0]["scenarios"][0]["proposed"]
    assert (report["verdict"], arm["passes"], arm["totalRuns"], arm["unscored"]) == (
        "incomplete",
        0,
        0,
        5,
    )
    assert not (arms.path / "out").exists()


@pytest.mark.slow
def test_gate_switches_to_the_sequential_rule_and_takes_a_bypass(arms):
    flags = ["--gate", "--baseline", "new.md", "--proposed", "old.md", "--json"]
    assert compare(arms, *flags, code=1).json["suites"][0]["toExcuse"] == ["refund"]
    (suite,) = compare(arms, *flags, "--bypass", "refund", "--reason", "known").json["suites"]
    assert (suite["bypass"]["reason"], suite["metrics"]["task_success"]["verdict"]) == (
        "known",
        "pass",
    )


def test_a_waiver_makes_no_call_and_goes_into_the_receipt_files(arms):
    flags = ["--waive", "--reason", "An outage", "--receipts", "out"]
    assert "--waive needs --gate" in compare(arms, *flags, code=2).text
    assert "WAIVED" in compare(arms, "--gate", *flags).text
    receipt = json.loads(arms.read("out/refund.receipt.json"))
    assert (receipt["verdict"], receipt["waiver"]["reason"]) == ("waived", "An outage")
    assert "results" not in receipt
    assert arms.calls() == 0


def test_runner_against_runner_labels_the_arms_and_cautions_about_cost(arms, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", install_claude(tmp_path / "bin", "right").path)
    summary = compare(arms, "--proposed-runner", "claude-p", "--runs", "1").text
    assert "proposed (scripted via claude-p) 1/1" in summary
    assert "Compare costs with caution" in summary


def test_a_skill_folders_hash_covers_each_path_and_its_bytes(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", install_claude(tmp_path / "bin", "right").path)
    folder.write("prompts/s/SKILL.md", "body")
    folder.write("prompts/s/lib/x.py", "code")
    folder.suite(
        runner="claude-p", delivery="install", skills=["s"], runs=1, scenarios=[scenario("a")]
    )
    folder.run("promptdiff", "measure", "--scenario", SUITE, "--receipts", "out")
    (skill,) = json.loads(folder.read("out/a.receipt.json"))["prompts"]["skills"]
    assert skill == {"path": "prompts/s", "sha256": sha256("SKILL.md\0body\0lib/x.py\0code\0")}

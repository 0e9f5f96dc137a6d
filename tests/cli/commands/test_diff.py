import json

import pytest

from tests.support.endpoint import Answer, Endpoint
from tests.support.project import ORIGINAL, PROMPT, SUITE, Folder, Project, scenario, suite_keys


@pytest.mark.slow
def test_a_comparison_is_paid_for_once_and_its_receipt_spares_the_next_a_baseline(hooked):
    hooked.edit("Be kind.")
    first = hooked.report()
    assert (first["verdict"], first["calls"], first["cachedCalls"]) == ("pass", 30, 0)
    assert hooked.calls() == 30

    again = hooked.report()
    assert (again["calls"], again["cachedCalls"]) == (0, 30)
    hooked.commit()
    assert hooked.calls() == 0
    assert len(hooked.receipts()) == 1

    hooked.edit("Be quick.")
    hooked.report()
    arms = ["Be quick." in request.system for request in hooked.endpoint.requests]
    assert (arms.count(False), arms.count(True)) == (10, 15)


@pytest.mark.slow
def test_a_regression_fails_with_evidence_and_a_bypass_that_works_as_printed(project):
    project.edit("BREAK refund")
    failed = project.promptdiff(code=1)
    assert "regressed" in failed.text
    assert "- refund is right + wrong" in failed.text
    assert "wrong" in project.shell(failed.step("See every output")).stdout
    project.calls()

    project.shell(failed.step("Ship it anyway"))
    failure, bypass = project.receipts()
    assert (failure["verdict"], bypass["verdict"]) == ("fail", "pass")
    assert bypass["bypass"]["names"] == ["refund"]
    assert bypass["bypass"]["by"] == "Test User <test@example.invalid>"
    assert bypass["supersedes"] == [failure["id"]]
    assert project.report()["verdict"] == "pass"
    assert (project.calls(), len(project.receipts())) == (0, 2)

    project.edit("One more line.")
    project.promptdiff(code=1)


@pytest.mark.slow
def test_the_json_report_has_the_promised_keys(project):
    project.suite(pricing={"scripted": {"input": 100, "output": 200}})
    project.edit("Be kind.")
    report = project.report("--no-daemon")
    (suite,) = report["suites"]
    assert report["costUsd"] == pytest.approx(30 * 0.002)
    assert (suite["name"], suite["verdict"]) == ("triage", "pass")
    success = suite["metrics"]["task_success"]
    assert (success["before"], success["after"], success["verdict"]) == (1, 1, "pass")
    refund = suite["scenarios"][0]
    assert (refund["name"], refund["baseline"]["passes"], refund["proposed"]["totalRuns"]) == (
        "refund",
        5,
        5,
    )
    assert project.promptdiff("daemon", "status", "--json").json["pid"] is None


@pytest.mark.slow
def test_the_sides_are_those_that_git_diff_would_pick(project):
    def version(name):
        project.write(PROMPT, name)

    version("base")
    project.save()
    project.git("switch", "-qc", "side")
    version("side")
    project.save()
    project.git("switch", "-q", "main")
    version("head")
    project.save()
    version("staged")
    project.git("add", PROMPT)
    version("worktree")
    expected = {
        "": ("head", "worktree"),
        "--staged": ("head", "staged"),
        "--cached HEAD~": ("base", "staged"),
        "HEAD~": ("base", "worktree"),
        "side main": ("side", "head"),
        "side..": ("side", "head"),
        "main...side": ("base", "side"),
        "HEAD^!": ("base", "head"),
        "HEAD~ -- prompts": ("base", "worktree"),
        PROMPT: ("head", "worktree"),
    }
    for words, sides in expected.items():
        (prompt,) = project.report("--dry-run", *words.split())["suites"][0]["prompts"]
        assert (prompt["before"], prompt["after"]) == sides, words


@pytest.mark.slow
def test_paths_pick_suites_from_any_folder(project):
    project.write("other/triage.md", "Other.\n")
    project.suite("other/o.promptdiff.yaml")
    project.edit("Be kind.")
    assert [s["name"] for s in project.report("--dry-run")["suites"]] == ["o", "triage"]
    picked = project.report("--dry-run", "--", "triage.md", cwd="other")
    assert [suite["name"] for suite in picked["suites"]] == ["o"]
    assert "No suite reads nowhere" in project.promptdiff("--", "nowhere", code=2).text


@pytest.mark.slow
def test_a_json_grader_gates_schema_validity_without_a_schema(project, model):
    model.script = lambda request: (
        "Billing." if "prose" in request.system else '{"queue": "billing"}'
    )
    grader = {"type": "json", "assert": ['queue == "billing"']}
    project.suite(runs=8, scenarios=[scenario("refund", grader=grader)])
    project.edit("Be kind.")
    assert project.report()["suites"][0]["metrics"]["schema_validity"]["after"] == 1
    project.edit("Answer in prose.")
    assert project.report(code=1)["suites"][0]["metrics"]["schema_validity"]["verdict"] == "fail"


@pytest.mark.slow
def test_a_dry_run_plans_and_spends_nothing(project):
    project.suite(pricing={"scripted": {"input": 100, "output": 200}})
    project.edit("Be kind.")
    project.report()
    project.edit("Be quick.")
    project.calls()
    before = project.snapshot()
    plan = project.report("--dry-run")["plan"]
    assert (plan["callsNeeded"], plan["callsCached"]) == (25, 5)
    assert plan["estimatedCostUsd"] == pytest.approx(0.05)
    assert plan["callsAtMost"] > 25 and 0.05 < plan["costAtMostUsd"] <= 5
    assert project.calls() == 0
    assert project.snapshot() == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "words", "code", "message"),
    [
        ({"modle": "x"}, [], 2, f'{SUITE}: unknown key "modle". Did you mean "model"?'),
        ({"agent": "gone.md"}, [], 2, "agent: prompts/gone.md does not exist"),
        ({}, ["nonesuch"], 2, 'Unknown revision "nonesuch"'),
        ({}, ["--nonesuch"], 2, "unrecognized arguments: --nonesuch"),
        ({}, ["--bypass", "refnud", "--reason", "x"], 2, 'Did you mean "refund"?'),
        ({}, ["--waive"], 2, "say why"),
        ({}, ["--output", "prompts"], 2, "prompts cannot be written as a file"),
        ({"apiKeyEnv": "NO_SUCH_KEY"}, [], 2, "NO_SUCH_KEY is not set"),
        (
            {
                "scenarios": [
                    scenario("a"),
                    scenario("b", grader={"type": "json", "assert": ["a ="]}),
                ]
            },
            [],
            2,
            'scenario "b"',
        ),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(project, keys, words, code, message):
    project.suite(**keys)
    project.edit("Be kind.")
    before = project.snapshot()
    refused = project.promptdiff("--no-daemon", *words, code=code)
    assert message in refused.stderr
    assert (refused.stdout, refused.stderr.count("promptdiff: ")) == ("", 1)
    assert project.calls() == 0
    assert project.snapshot() == before


def test_a_folder_that_is_no_repository_is_refused(folder):
    assert "is not in a git repository" in folder.promptdiff(code=2).stderr


def test_a_sha256_repository_is_refused(tmp_path):
    folder = Folder(tmp_path)
    folder.run("git", "init", "-q", "--object-format=sha256")
    assert "uses sha256 object ids" in folder.promptdiff(code=2).stderr


@pytest.mark.slow
def test_a_dead_endpoint_is_incomplete_and_records_nothing(project):
    with Endpoint() as gone:
        project.suite(baseUrl=gone.url, retries=0)
    project.save()
    project.edit("Be kind.")
    before = project.snapshot()
    stopped = project.promptdiff(code=3)
    assert stopped.text.count("Error:") == 1
    assert gone.url.removeprefix("http://").removesuffix("/v1") in stopped.text
    assert project.snapshot() == before

    project.shell(stopped.step("Ship it untested"))
    assert project.report()["suites"][0]["verdict"] == "waived"


def test_a_change_to_the_tests_alone_is_validated_and_named(project):
    project.suite(scenarios=[scenario("refund", kind="compare"), scenario("login", runs=2)])
    (suite,) = project.report()["suites"]
    assert suite["benchChanges"] == [
        "scenario demoted to kind compare: refund",
        "runs lowered: login",
        "scenario removed: thanks",
    ]
    project.suite(scenarios=[scenario("refund", grader={"type": "text", "regex": ["("]})])
    assert 'scenario "refund"' in project.promptdiff(code=2).stderr
    assert (project.calls(), project.receipts()) == (0, [])


@pytest.mark.slow
def test_a_new_prompt_is_measured_and_held_to_its_minimum(tmp_path, model):
    project = Project.create(tmp_path, model)
    project.write(PROMPT, "BREAK refund")
    project.suite()
    report = project.report()
    assert (report["verdict"], report["suites"][0]["verdict"], report["calls"]) == (
        "pass",
        "measured",
        15,
    )
    project.suite(scenarios=[scenario("refund", minPassRate=0.8)])
    assert "below its minimum" in project.promptdiff(code=1).text


@pytest.mark.slow
def test_a_new_suite_compares_with_the_prompt_as_it_was_before_a_rename(project):
    project.git("rm", "-q", SUITE)
    project.save()
    project.git("mv", PROMPT, "prompts/router.md")
    project.edit("BREAK login", "prompts/router.md")
    project.suite(agent="router.md")
    assert project.report(code=1)["suites"][0]["toExcuse"] == ["login"]


def test_frontmatter_alone_needs_no_call_unless_it_sets_the_model(project):
    project.write(PROMPT, f"---\nowner: support\n---\n{ORIGINAL}")
    assert f"Not exercised: the frontmatter of {PROMPT}" in project.promptdiff().text
    assert project.receipts()[0]["verdict"] == "pass"
    project.write(PROMPT, f"---\ntemperature: 1.5\n---\n{ORIGINAL}")
    assert "{from: triage.md#temperature}" in project.promptdiff(code=2).text
    assert project.calls() == 0


@pytest.mark.slow
def test_a_target_is_asserted_once_and_then_guards(project):
    targets = [scenario("refund", kind="target"), scenario("login")]
    project.edit("BREAK refund")
    project.save()
    project.suite(scenarios=targets)
    project.edit("Try harder.")
    assert "target missed" in project.promptdiff(code=1).text
    project.write(PROMPT, ORIGINAL)
    assert "target met" in project.promptdiff().text
    project.save()
    project.edit("Be kind.")
    assert project.report()["suites"][0]["scenarios"][0]["kind"] == "regression"


@pytest.mark.slow
def test_a_failure_stands_until_it_is_retested(project, model):
    healthy = model.script
    model.script = lambda request: "wrong" if "Be kind" in request.system else healthy(request)
    project.edit("Be kind.")
    project.promptdiff(code=1)
    model.script = healthy
    project.calls()
    project.promptdiff(code=1)
    assert project.calls() == 0

    project.promptdiff("cache", "clear")
    outweighed = project.promptdiff(code=1)
    assert "A failure stands until it is retested" in outweighed.text
    project.calls()
    project.shell(outweighed.step("Measure it afresh"))
    assert project.calls() == 30
    failure, retest = project.receipts()
    assert (retest["supersedes"], retest["retest"]["reason"]) == ([failure["id"]], "…")
    project.promptdiff()


@pytest.mark.slow
def test_a_dearer_prompt_fails_until_its_cost_is_bypassed(project):
    project.suite(pricing={"scripted": {"input": 100, "output": 100}})
    project.edit("TOKENS 50")
    failed = project.promptdiff(code=1)
    assert "--bypass cost_per_run" in failed.step("Ship it anyway")
    project.shell(failed.step("Ship it anyway"))
    gate = {"p95_latency_ms": False, "cost_per_run": {"tolerance": "400%"}}
    project.suite(pricing={"scripted": {"input": 100, "output": 100}}, gate=gate)
    assert "policy loosened: cost_per_run" in project.promptdiff().text


@pytest.mark.slow
def test_a_slower_prompt_fails_on_latency(project, model):
    model.script = lambda request: Answer("right", delay=2 if "Ponder" in request.system else 0)
    project.suite(gate=None)
    project.edit("Ponder.")
    assert project.report(code=1)["suites"][0]["toExcuse"] == ["p95_latency_ms"]


@pytest.mark.slow
def test_changed_variables_are_incomparable_until_the_bench_binds_both(project):
    project.write(PROMPT, "Serve {{user}}.")
    project.suite(scenarios=[scenario("refund", render={"vars": {"user": "a customer"}})])
    project.save()
    project.write(PROMPT, "Serve {{client}}.")
    refused = project.promptdiff(code=2)
    assert "their variables differ (client, user)" in refused.text
    assert "--waive" in refused.text
    project.suite(scenarios=[scenario("refund", render={"vars": {"user": "a", "client": "b"}})])
    assert project.report()["verdict"] == "pass"


@pytest.mark.slow
def test_a_report_goes_to_a_file_in_the_format_of_its_name(project):
    project.edit("Be kind.")
    for name, start in {"r.html": "<!doctype", "out/r.xml": "<?xml", "r.json": "{"}.items():
        assert "PASS" in project.promptdiff("--output", name).stdout
        assert project.read(name).lower().startswith(start)


@pytest.mark.slow
def test_suites_in_json_and_toml_share_the_yaml_suites_receipt(project):
    project.edit("Be kind.")
    receipt = project.report()["suites"][0]["receipt"]
    (project.path / SUITE).unlink()
    keys = suite_keys(project.endpoint.url)
    as_json = project.write("prompts/triage.promptdiff.json", json.dumps(keys))
    assert project.report()["suites"][0]["receipt"] == receipt
    as_json.unlink()
    toml = [f"{key} = {json.dumps(keys[key])}" for key in ("agent", "runner", "model", "baseUrl")]
    toml.append("gate.p95_latency_ms = false")
    for each in keys["scenarios"]:
        toml += ["[[scenarios]]", f'name = "{each["name"]}"', f'prompt = "{each["prompt"]}"']
        toml.append('grader = {type = "text", contains = ["right"]}')
    project.write("prompts/triage.promptdiff.toml", "\n".join(toml))
    assert project.report()["suites"][0]["receipt"] == receipt


@pytest.mark.slow
def test_a_retest_that_is_cut_short_goes_on_where_it_stopped(project, model):
    project.edit("Be kind.")
    project.promptdiff()
    model.script = lambda r: Answer(status=400) if "login" in r.user else "right"
    stopped = project.promptdiff("--retest", "--reason", "a new provider", code=3)
    model.script = lambda request: "right"
    project.calls()
    project.shell(stopped.step("Try again"))
    assert project.calls() == 10
    assert project.receipts()[-1]["retest"]["reason"] == "a new provider"

"""The action's main step and the GitLab jobs, on clones as those systems make them."""

import json
import os
import re
import shutil

import pytest
import yaml

from tests.support.forge import ROOT, TOKEN, pull_event
from tests.support.project import (
    ORIGINAL,
    PROMPT,
    SCENARIOS,
    Project,
    obedient,
    scenario,
)


def push_branch(project, name, text, to="origin"):
    """As a teammate with no key and no hooks."""
    project.git("switch", "-qc", name, "main")
    project.write(PROMPT, text)
    commit = project.save()
    project.git("push", "-q", "--no-verify", to, name)
    project.git("switch", "-q", "main")
    return commit


def merge(remote, number):
    before = remote.id_of("main")
    remote.git("update-ref", "refs/heads/main", f"refs/pull/{number}/merge")
    return before


def verdicts(repository):
    return [receipt["verdict"] for receipt in repository.receipts()]


@pytest.mark.slow
def test_auto_evaluates_once_publishes_and_comments_on_a_pass(project, remote, forge):
    push_branch(project, "kind", f"{ORIGINAL}Be kind, @team.\n")
    done = forge.pull_request(remote, 1, "kind", arguments="--json", env={"A_KEY": "Route each t"})
    assert done.json["verdict"] == "pass" and "::stop-commands::" in done.stderr
    assert project.calls() > 0
    assert verdicts(remote) == ["pass"]
    (comment,) = forge.bodies(1)
    for part in ("✅ PASS", "+ Be kind, @team.", "refund is right", f"{forge.url}/team/remote/"):
        assert part in comment
    (html,) = forge.folder.glob("runner-*/promptdiff-reports/report.html")
    assert "refund is right" in html.read_text()
    assert not any("Route each t" in file.read_text() for file in html.parent.iterdir())

    assert remote.receipts()[0]["id"] in forge.push(remote, merge(remote, 1), shell="sh").text
    assert project.calls() == 0


@pytest.mark.slow
def test_main_stays_green_as_its_tests_and_prompt_move_under_a_pull_request(
    project, remote, model, forge
):
    model.script = lambda r: "wrong" if "First" in r.system and "Last" in r.system else obedient(r)
    push_branch(project, "first", f"First.\n{ORIGINAL}")
    push_branch(project, "last", f"{ORIGINAL}Last.\n")
    forge.pull_request(remote, 1, "first")
    project.suite(scenarios=[scenario(name) for name in (*SCENARIOS, "added")])
    project.save()
    project.git("push", "-q", "origin", "main")
    forge.pull_request(remote, 1, "first")
    assert verdicts(remote) == ["pass", "pass"]
    project.calls()
    forge.push(remote, merge(remote, 1))
    assert project.calls() == 0

    forge.pull_request(remote, 2, "last", code=1)
    (comment,) = forge.bodies(2)
    assert "regressed" in comment
    project.calls()
    queue = "refs/heads/gh-readonly-queue/main/pr-2"
    remote.git("update-ref", queue, "refs/pull/2/merge")
    event = {"merge_group": {"base_sha": remote.id_of("main")}}
    failed = forge.action(forge.checkout(queue, model), "merge_group", queue, event, code=1)
    assert project.calls() == 0

    # The printed way out works in a clone that has neither the test merge nor CI's cache.
    project.git("pull", "-q")
    for command in re.findall(r": +(git .*)", failed.stdout.replace(":\n", ":")):
        project.shell(command)
    assert "Bypassed" in forge.pull_request(remote, 2, "last").text


@pytest.mark.slow
def test_a_read_only_token_and_a_broken_suite_still_give_the_verdict(project, remote, forge):
    forge.may_comment = forge.may_push = False
    push_branch(project, "kind", f"{ORIGINAL}Be kind.\n")
    text = forge.pull_request(remote, 1, "kind").text
    assert "may not comment" in text and "Receipts cannot be pushed" in text
    forge.may_comment = True
    forge.pull_request(remote, 1, "kind")
    project.git("switch", "-q", "kind")
    project.suite(agent="missing.md")
    project.save()
    project.git("push", "-q", "--no-verify", "origin", "kind")
    forge.pull_request(remote, 1, "kind", code=2)
    (comment,) = forge.bodies(1)
    assert "missing.md" in comment and "PASS" not in comment


@pytest.fixture
def fork(project, remote):
    project.git("clone", "-q", "--bare", str(remote.path), str(remote.path.parent / "fork.git"))
    return Project(remote.path.parent / "fork.git", project.endpoint)


def offer(project, remote, fork):
    """Opens pull request 1 from the fork with what the worktree holds, and its receipts."""
    head = project.save()
    project.git("push", "-qf", "--no-verify", str(fork.path), "HEAD", "refs/notes/*")
    project.git("push", "-qf", "--no-verify", "origin", "HEAD:refs/pull/1/head")
    return head


def test_a_forks_suite_never_runs_whatever_the_event(project, remote, fork, forge, model):
    ran, base = forge.folder / "ran", remote.id_of("main")
    project.write("prompts/build.sh", f"touch {ran}")
    project.suite(agent=None, build={"command": "sh build.sh", "inputs": ["build.sh"]})
    head = offer(project, remote, fork)
    event = pull_event(1, base, head, "team/fork")
    runs = [
        ("pull_request_target", "main", event, "auto", 1, "comes from team/fork"),
        ("pull_request", "refs/pull/1/head", event, "evaluate", 2, "add --trust"),
        ("issue_comment", "refs/pull/1/head", {}, "auto", 1, "on no branch"),
    ]
    for name, ref, event, mode, code, said in runs:
        runner, env = forge.checkout(ref, model), {"GITHUB_SHA": base}
        done = forge.action(runner, name, "refs/heads/main", event, mode=mode, code=code, env=env)
        assert said in done.text
    assert (ran.exists(), project.calls()) == (False, 0)


@pytest.mark.slow
def test_a_forks_receipt_is_its_word_and_is_not_kept(project, remote, fork, forge, model):
    options = {"source": "team/fork"}
    model.script = lambda request: "right"  # on the fork's machine, anything passes
    project.edit("BREAK refund")
    project.promptdiff("--no-daemon")
    head, model.script = offer(project, remote, fork), obedient
    project.calls()
    assert "in team/fork" in forge.pull_request(remote, 1, head, **options).text
    assert "the fork's word" in forge.bodies(1)[0]
    assert (project.calls(), verdicts(remote)) == (0, [])

    before = merge(remote, 1)
    assert "regressed" in forge.push(remote, before, code=1).text
    remote.git("update-ref", "refs/heads/main", before)
    project.promptdiff("sync", "--fetch-only")
    project.promptdiff("HEAD^", "HEAD", "--waive", "--reason", "trust me")
    project.git("push", "-q", "--no-verify", str(fork.path), "refs/notes/*")
    assert "regressed" in forge.pull_request(remote, 1, head, code=1, **options).text
    remote.git("update-ref", "-d", "refs/notes/promptdiff")
    assert "a waiver" in forge.pull_request(remote, 1, head, mode="verify", code=1, **options).text


@pytest.mark.slow
def test_a_suites_command_does_not_get_the_token(project, remote, forge):
    seen = forge.folder / "environment"
    grader = {"type": "command", "command": f"env >{seen}; git config --list >>{seen}; true"}
    project.suite(mode="text", scenarios=[scenario("refund", grader=grader)], runs=1)
    project.save()
    project.git("push", "-q", "--no-verify", "origin", "main")
    push_branch(project, "kind", f"{ORIGINAL}Be kind.\n")
    forge.pull_request(remote, 1, "kind")
    assert "GITHUB_SHA" in seen.read_text()
    assert TOKEN not in seen.read_text() and "Authorization" not in seen.read_text()


@pytest.mark.slow
def test_evaluate_shows_its_own_numbers_under_its_own_receipt(project, remote, model, forge):
    before = project.id_of("HEAD")
    project.edit("Be kind.")
    project.commit()
    project.git("push", "-q")
    model.script = lambda r: "wrong" if r.user.startswith("thanks") else obedient(r)
    forge.push(remote, before, mode="evaluate", arguments="--max-total-usd 2 --output r.json")
    (written,) = forge.folder.glob("runner-*/work/r.json")
    (suite,) = json.loads(written.read_text())["suites"]
    (receipt,) = (each for each in remote.receipts() if each["id"] == suite["receipt"])
    assert receipt["metrics"]["task_success"]["after"] == pytest.approx(2 / 3)


@pytest.mark.slow
def test_a_first_push_a_tag_and_the_nightly_recheck(project, remote, model, forge):
    assert "measured" in forge.push(remote, "0" * 40).text.lower()
    project.edit("BREAK refund")
    project.save()
    project.git("tag", "-am", "Broken", "v1")
    project.write(PROMPT, ORIGINAL)
    project.save()
    project.git("push", "-q", "--no-verify", "origin", "main", "v1")
    assert "regressed" in forge.push(remote, "0" * 40, "refs/tags/v1", code=1).text

    workflow = yaml.safe_load((ROOT / "examples/ci/github-nightly.yml").read_text())
    inputs = workflow["jobs"]["recheck"]["steps"][-1]["with"]
    for code in (0, 1):
        runner = forge.checkout("main", model)
        forge.action(runner, "schedule", "refs/heads/main", {}, code=code, **inputs)
        model.script = lambda request: obedient(request) if "login" in request.user else "wrong"


@pytest.mark.slow
def test_a_tag_on_mains_tip_fails_while_that_prompt_is_unproven(project, remote, forge):
    project.edit("BREAK refund")
    project.save()
    project.edit("No worse than the commit before.")
    project.save()
    project.git("tag", "v1")
    project.git("push", "-q", "--no-verify", "origin", "main", "v1")
    tag = (remote, "0" * 40, "refs/tags/v1")
    assert "No receipt" in forge.push(*tag, mode="verify", code=1).text
    failed = forge.push(*tag, code=1)
    assert "regressed" in failed.text and "No prompt differs" not in failed.text
    assert "HEAD" not in failed.step("Ship it anyway")
    forge.push(*tag, mode="evaluate", code=1)

    for label in ("In your clone, first", "Ship it anyway", "run this job again"):
        project.shell(re.search(rf"{label}:\s+(.*)", failed.stdout)[1])
    assert "This is production" not in forge.push(*tag, mode="verify").text


@pytest.mark.slow
def test_recheck_tests_production_where_that_is_not_the_default_branch(project, remote, forge):
    project.write(".promptdiffconfig", "[promptdiff]\nproduction = live\n")
    project.edit("Live.")
    project.promptdiff("--no-daemon")
    live = project.save()
    project.write(PROMPT, ORIGINAL)
    project.save()
    refs = ("main", f"{live}:refs/heads/live", f"{live}:refs/tags/v1", "refs/notes/*")
    project.git("push", "-q", "--no-verify", "origin", *refs)
    for base, label in (("", "origin/live"), ("v1", "v1")):
        project.calls()
        runner = forge.checkout("main", project.endpoint)
        done = forge.action(runner, "schedule", "refs/heads/main", {}, mode="recheck", base=base)
        assert f"→ {label}" in done.text
        assert {"Live." in each.system for each in project.endpoint.requests} == {True}


@pytest.mark.slow
def test_gitlab_compares_a_merged_result_with_the_target_as_it_is_now(project, remote, forge):
    jobs = yaml.safe_load((ROOT / "examples/ci/gitlab.yml").read_text())
    parted = project.id_of("HEAD")
    push_branch(project, "last", f"{ORIGINAL}Last.\n")
    project.write(PROMPT, f"First.\n{ORIGINAL}")
    target = project.save()
    project.git("merge", "-q", "--no-verify", "--no-edit", "last")
    project.git("push", "-q", "--no-verify", "origin", f"{target}:refs/heads/main", "HEAD:refs/m/1")
    variables = {
        "API_V4_URL": f"{forge.url}/api/v4",
        "COMMIT_SHA": project.id_of("HEAD"),
        "DEFAULT_BRANCH": "main",
        "MERGE_REQUEST_DIFF_BASE_SHA": parted,
        "MERGE_REQUEST_EVENT_TYPE": "merged_result",
        "MERGE_REQUEST_IID": "4",
        "MERGE_REQUEST_PROJECT_ID": "3",
        "MERGE_REQUEST_SOURCE_PROJECT_ID": "9",
        "MERGE_REQUEST_TARGET_BRANCH_SHA": target,
        "PIPELINE_SOURCE": "merge_request_event",
        "PROJECT_ID": "3",
        "SERVER_URL": forge.url,
    }

    def run(code, **changed):
        runner = forge.checkout("refs/m/1", project.endpoint)
        # The runner signs its clone in with the job's token, which may not push.
        url = f"{forge.url}/team/remote".replace("//", "//gitlab-ci-token:job@")
        runner.git("remote", "set-url", "origin", url)
        named = {f"CI_{name}": value for name, value in (variables | changed).items()}
        env = os.environ | named | {"GITLAB_CI": "true", "PROMPTDIFF_CI_TOKEN": TOKEN}
        runner.shell(" && ".join(jobs["prompts"]["script"]), env=env, code=code)
        assert "<testcase" in runner.read(jobs[".promptdiff"]["artifacts"]["reports"]["junit"])

    run(1)
    assert project.calls() == 0  # it is from another project
    run(0, MERGE_REQUEST_SOURCE_PROJECT_ID="3")
    (comment,) = forge.bodies(4)
    assert "+ Last." in comment and "+ First." not in comment
    assert verdicts(remote) == ["pass"]


@pytest.mark.slow
def test_the_examples_work_as_written_with_a_copy_of_promptdiff(project, remote, forge):
    copy = project.path / ".github/actions/promptdiff"
    for name in ("promptdiff", "examples"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "action.yml", copy)
    for name in ("github.yml", "github-nightly.yml"):
        project.write(f".github/workflows/{name}", (ROOT / "examples/ci" / name).read_text())
    assert shutil.which("actionlint"), "install actionlint"
    project.run("actionlint")
    before = project.id_of("HEAD")
    project.commit()
    project.git("push", "-q")
    assert "No prompt differs" in forge.push(remote, before).text

    workflow = ".github/workflows/github.yml"
    project.write(workflow, project.read(workflow).replace("mode:", "mood:"))
    assert '"mood" is not defined' in project.run("actionlint", code=1).text


@pytest.mark.slow
def test_main_stays_red_until_the_prompt_that_failed_is_mended(project, remote, forge):
    def push(**options):
        before = remote.id_of("main")
        project.save()
        project.git("push", "-q", "--no-verify")
        return forge.push(remote, before, **options)

    fit = remote.id_of("main")[:7]
    project.edit("BREAK refund")
    assert push(code=1).stdout.count("FAIL") == 1
    project.calls()
    project.write("unrelated.txt", "x")
    assert "reached production, but failed" in push(code=1).text
    assert project.calls() == 0
    project.suite(apiKeyEnv="UNSET_KEY", runs=6)
    assert re.search("reached production, but failed.*UNSET_KEY", push(code=2).text)
    project.suite()
    project.edit("No worse than the commit before.")
    push(code=1)
    project.write(PROMPT, f"{ORIGINAL}Mended.\n")
    failed = remote.id_of("main")[:7]
    assert re.findall(r"(\w{7}) → \w{7} PASS", push().text) == [failed, fit]
    project.write("unrelated.txt", "y")
    assert "No prompt differs" in push(mode="verify").text

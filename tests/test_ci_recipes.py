import os
import shutil

import pytest
import yaml

from tests.support.project import ORIGINAL, PROMPT, Folder, Project


@pytest.fixture
def action(remote, pytestconfig, tmp_path_factory):
    """Runs the action's main step on a commit fetched as actions/checkout fetches it."""

    def run(commit, code, **variables):
        runner = Project.create(tmp_path_factory.mktemp("runner"), remote.endpoint)
        runner.git("remote", "add", "origin", f"file://{remote.path}")
        runner.git("fetch", "-q", "--depth=1", "origin", commit)
        runner.git("checkout", "-q", "FETCH_HEAD")
        summary = runner.write(".git/summary.md", "")
        usual = {"MODE": "verify", "DEFAULT_BRANCH": "main", "GITHUB_STEP_SUMMARY": str(summary)}
        script = pytestconfig.rootpath / "scripts/action"
        runner.run("bash", str(script), env={**os.environ, **usual, **variables}, code=code)
        return summary.read_text()

    return run


@pytest.mark.slow
def test_the_action_catches_two_passing_pull_requests_that_fail_together(project, model, action):
    model.script = lambda r: "wrong" if "First" in r.system and "Last" in r.system else "right"
    start = project.id_of("HEAD")
    for branch, text in (("first", f"First.\n{ORIGINAL}"), ("last", f"{ORIGINAL}Last.\n")):
        project.git("switch", "-qc", branch, "main")
        project.write(PROMPT, text)
        project.commit()
        project.git("push", "origin", branch)
    assert "Receipt" in action("last", 0, PULL_REQUEST_BASE=start)
    assert "Receipt" in action("last", 0)

    project.git("merge", "--no-edit", "--no-verify", "first")
    project.git("push", "--no-verify", "origin", "HEAD:main", "HEAD:refs/pull/2/merge")
    before, merged = project.id_of("first"), project.id_of("HEAD")
    pull = {"GITHUB_REF": "refs/pull/2/merge", "GITHUB_SHA": merged, "PULL_REQUEST_BASE": start}
    assert project.id_of("HEAD^")[:12] in action(merged, 1, **pull)
    assert "No receipt" in action("main", 1, BEFORE_PUSH=before)
    assert "regressed" in action("main", 1, BEFORE_PUSH=before, MODE="evaluate")
    assert "measured" in action("first", 0, BEFORE_PUSH="0" * 40, MODE="evaluate").lower()


@pytest.mark.slow
def test_the_gitlab_jobs_run(project, remote, pytestconfig):
    jobs = yaml.safe_load((pytestconfig.rootpath / "examples/ci/gitlab.yml").read_text())
    base = project.id_of("HEAD")
    project.edit("Be kind.")
    project.commit()
    project.git("push")
    runner = project.clone(remote, "runner", hooks=False)
    environment = {
        **os.environ,
        "CI_MERGE_REQUEST_DIFF_BASE_SHA": base,
        "CI_COMMIT_BEFORE_SHA": base,
    }
    for job in ("verify prompts", "evaluate prompts"):
        runner.shell(" && ".join(jobs[job]["script"]), env=environment)
        assert "<testcase" in runner.read("prompts.xml")
        (runner.path / "prompts.xml").unlink()


@pytest.mark.slow
def test_actionlint_accepts_the_example_workflow_and_knows_the_actions_inputs(
    tmp_path, pytestconfig
):
    root, repository = pytestconfig.rootpath, Folder(tmp_path)
    repository.run("git", "init", "-q")
    workflow = (root / "examples/ci/github.yml").read_text()
    repository.write(".github/actions/promptdiff/action.yml", (root / "action.yml").read_text())
    repository.write(".github/workflows/prompts.yml", workflow)
    assert shutil.which("actionlint"), "install actionlint"
    repository.run("actionlint")
    repository.write(".github/workflows/prompts.yml", workflow.replace("mode:", "mood:"))
    assert '"mood" is not defined' in repository.run("actionlint", code=1).text

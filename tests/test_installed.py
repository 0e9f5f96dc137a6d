"""promptdiff as users get it: from a wheel, from a git URL, and through pre-commit."""

import os
import shutil
import sys

import pytest
import yaml

from tests.support.project import ORIGINAL, PROMPT, Folder, Project

pytestmark = pytest.mark.slow


@pytest.fixture
def source(tmp_path, pytestconfig):
    """The files of this checkout, as a repository with one commit."""
    checkout, copy = Folder(pytestconfig.rootpath), Project.create(tmp_path / "source", None)
    listed = checkout.run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for name in filter(None, listed.stdout.split("\0")):
        if (checkout.path / name).exists():
            (copy.path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(checkout.path / name, copy.path / name)
    copy.save()
    return copy


def hide_this_checkout(monkeypatch):
    folders = os.environ["PATH"].split(os.pathsep)
    others = [folder for folder in folders if not shutil.which("git-promptdiff", path=folder)]
    monkeypatch.setenv("PATH", os.pathsep.join(others))


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_runs_the_main_job(project, source, tmp_path, monkeypatch, origin):
    environment, requirement = tmp_path / "environment", f"git+file://{source.path}"
    uv = shutil.which("uv")
    assert uv, "run the tests through scripts/uv"
    if origin == "wheel":
        source.run(uv, "build", "--wheel")
        (requirement,) = source.path.glob("dist/*.whl")
    source.run(uv, "venv", "--python", sys.executable, str(environment))
    source.run(uv, "pip", "install", "--python", str(environment), str(requirement))
    shutil.rmtree(source.path)
    hide_this_checkout(monkeypatch)
    monkeypatch.setenv("PATH", str(environment / "bin"), prepend=os.pathsep)

    project.promptdiff("install")
    project.edit("BREAK refund")
    assert "regressed" in project.commit(code=1).text
    project.write(PROMPT, f"{ORIGINAL}Be kind.\n")
    assert "<svg" in project.promptdiff("--format", "html").stdout
    project.commit()
    assert [receipt["verdict"] for receipt in project.receipts()] == ["fail", "pass"]
    assert "EXIT STATUS" in project.promptdiff("--help").stdout
    assert "git-promptdiff[local]" in project.promptdiff("demo", code=2).stderr


def test_the_pre_commit_framework_runs_both_hooks(project, remote, source, monkeypatch):
    hooks = [{"id": "promptdiff"}, {"id": "promptdiff-verify"}]
    entry = {"repo": f"file://{source.path}", "rev": source.id_of("HEAD"), "hooks": hooks}
    project.promptdiff("uninstall")
    hide_this_checkout(monkeypatch)
    project.write(".pre-commit-config.yaml", yaml.safe_dump({"repos": [entry]}))
    project.run(sys.executable, "-m", "pre_commit", "install", "-t", "pre-commit", "-t", "pre-push")
    project.commit()
    assert project.calls() == 0

    project.edit("BREAK refund")
    assert "regressed" in project.git("commit", "-am", "Break", code=1).text
    project.write(PROMPT, f"{ORIGINAL}Be kind.\n")
    project.git("add", PROMPT)
    project.edit("BREAK login")
    assert "PASS" in project.git("commit", "-m", "Only what is staged").text
    project.git("push")
    assert [receipt["verdict"] for receipt in remote.receipts()] == ["fail", "pass"]
    project.save()
    assert "No receipt" in project.git("push", code=1).text


def test_the_hooks_survive_pre_commit_being_installed_before_and_after(project):
    local = {"id": "hello", "name": "hello", "entry": "true", "language": "system"}
    project.write(
        ".pre-commit-config.yaml", yaml.safe_dump({"repos": [{"repo": "local", "hooks": [local]}]})
    )
    project.save()
    for number, installer in enumerate(["pre-commit", "promptdiff", "pre-commit", "promptdiff"]):
        project.run(installer, "install")
        project.edit(f"Rule {number}.")
        printed = project.commit().text
        assert (printed.count("hello.."), printed.count("PASS")) == (1, min(number, 1))
    project.promptdiff("uninstall")
    project.edit("BREAK refund")
    assert project.commit().text.count("hello..") == 1


def test_the_demo_commits_the_better_prompt_then_blocks_and_blames_the_shorter_one(tmp_path):
    demo = Project(tmp_path / "demo")
    blame = demo.promptdiff("demo", ".").text.partition("$ git promptdiff blame")[2]
    assert "- Reply with only the JSON object" in blame
    assert [receipt["verdict"] for receipt in demo.receipts()] == ["pass", "fail"]
    assert demo.git("log", "--format=%s").stdout.splitlines()[0] == "Give worked examples"

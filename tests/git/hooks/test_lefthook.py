import os
import sys

import pytest

from tests.support.hooks import (
    add_hook,
    adopt_lefthook,
    assert_gated,
    diagnosis,
    tracked_and_new_files,
    use_hook_tools,
    without_fallback,
)


@pytest.fixture
def tools(project, monkeypatch):
    use_hook_tools(monkeypatch)
    without_fallback(project)


def test_a_config_that_cannot_be_edited_gets_the_line_to_add(project):
    config = '{\n  // ours\n  "pre-commit": {}\n}\n'
    project.write("lefthook.jsonc", config)
    line = '"extends": [".lefthook/promptdiff.yml"],'
    assert line in project.promptdiff("install", code=2).text
    assert project.read("lefthook.jsonc") == config
    project.write("lefthook.jsonc", config.replace("{", "{" + line, 1))
    project.promptdiff("install")


@pytest.mark.slow
def test_the_gate_outlasts_an_edit_to_the_config_and_reaches_a_teammate(tools, project, remote):
    adopt_lefthook(project)
    assert "pre-commit would not run" in diagnosis(project.path)
    project.promptdiff("install")
    project.edit("post-merge:\n  jobs:\n    - run: echo merged", "lefthook.yml")
    os.utime(project.path / "lefthook.yml", (0, 0))  # lefthook compares whole seconds
    assert "linted" in project.commit().text
    assert "pre-push (run by lefthook)" in diagnosis(project.path)
    assert not any(sys.prefix.encode() in it for it, _ in tracked_and_new_files(project).values())
    project.write("a.txt", "a")
    assert_gated(project)

    teammate = project.clone(remote, "teammate", hooks=False)
    teammate.run("lefthook", "install")
    teammate.edit("BREAK login")
    assert "regressed" in teammate.commit(code=1).text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("lefthook.yml", "source_dir: tools/hooks\n"),
        (".config/lefthook.toml", '[pre-commit.commands.lint]\nrun = "true"\n'),
        (".lefthook.json", '{"pre-commit": {"parallel": true, "jobs": [{"run": "true"}]}}'),
    ],
)
def test_install_comes_first_and_uninstall_restores_every_file(tools, project, name, config):
    project.write(name, config)
    project.edit("BREAK refund")
    before = tracked_and_new_files(project)
    project.promptdiff("install")
    project.run("lefthook", "install")
    assert "regressed" in project.commit(code=1).text
    project.promptdiff("uninstall")
    assert tracked_and_new_files(project) == before
    assert not list(project.path.glob(".git/hooks/pre-push.old"))
    project.commit()


@pytest.mark.slow
def test_a_push_in_which_lefthook_sees_no_files_is_checked(tools, project, remote):
    command = "  commands:\n    mine:\n      run: echo mine-$((1 + 1))\n"
    adopt_lefthook(project, f"pre-push:\n{command}")
    project.promptdiff("install")
    project.save()
    project.git("push")
    project.git("switch", "-qc", "broken")
    project.edit("BREAK refund")
    project.save()
    project.git("switch", "-q", "main")
    refused = project.git("push", "origin", "broken", code=1).text
    assert "mine-2" not in refused
    assert "No receipt" in refused


@pytest.mark.slow
def test_the_users_job_and_promptdiff_both_get_the_refs(tools, project, remote):
    job = "  jobs:\n    - run: cut -d ' ' -f 1 | sed 's/^/pushing /'\n      use_stdin: true\n"
    adopt_lefthook(project, f"pre-push:\n  parallel: true\n{job}")
    project.promptdiff("install")
    project.edit("Be kind.")
    project.save()
    moved = remote.path.rename(remote.path.with_name("R&D (old) $x.git"))
    project.git("remote", "set-url", "origin", str(moved))
    refused = project.git("push", code=1).text
    assert "pushing refs/heads/main" in refused
    assert "No receipt" in refused


@pytest.mark.slow
def test_a_hook_of_the_users_is_not_handed_to_lefthook_to_rename(tools, project):
    adopt_lefthook(project)
    add_hook(project, ".git/hooks/pre-push", "echo mine")
    before = tracked_and_new_files(project)
    assert "lefthook would stop running" in project.promptdiff("install", code=2).text
    assert tracked_and_new_files(project) == before


@pytest.mark.slow
def test_doctor_sees_each_way_that_lefthook_is_off(tools, project, monkeypatch):
    adopt_lefthook(project)
    project.promptdiff("install")
    project.run("lefthook", "install")
    for local, cause in {
        "pre-push: {skip: true}": "`skip` or `only`",
        "pre-push: {only: [{ref: main}]}": "`skip` or `only`",
        "pre-commit: {scripts: {promptdiff: {skip: true}}}": "`skip` or `only`",
        "pre-commit: {exclude_tags: [promptdiff]}": "exclude_tags",
        "pre-push: {scripts: {promptdiff: {use_stdin: false}}}": "does not pass it the refs",
        "pre-push: [": "cannot read its config",
    }.items():
        project.write("lefthook-local.yml", local)
        assert cause in diagnosis(project.path)
    project.write("lefthook-local.yml", "pre-commit: {skip: [merge, rebase]}")
    assert "run by lefthook" in diagnosis(project.path)

    project.write("lefthook-local.yml", "pre-push: {parallel: true, jobs: [{use_stdin: true}]}")
    add_hook(project, "older", '[ "$1" = version ] && echo 2.1.10 || lefthook "$@"')
    monkeypatch.setenv("LEFTHOOK_BIN", "./older")
    assert "only one of its parallel jobs" in diagnosis(project.path)
    (project.path / ".lefthook/promptdiff.yml").unlink()
    assert "no script for promptdiff" in diagnosis(project.path)
    monkeypatch.setenv("LEFTHOOK", "0")
    assert "LEFTHOOK=0" in diagnosis(project.path)

import sys

import pytest

from tests.support.hooks import add_hook


@pytest.mark.slow
@pytest.mark.parametrize("shebang", ["#!/bin/sh", "#!/usr/bin/env bash"])
def test_an_existing_hook_runs_first_under_its_own_name_and_is_restored(project, shebang):
    add_hook(project, ".git/hooks/pre-commit", 'echo "I am ${0##*/}"; [ ! -e veto ]', shebang)
    original = project.read(".git/hooks/pre-commit")
    project.promptdiff("install")
    project.promptdiff("install")
    project.write("a.txt", "a")
    assert project.commit().stderr == "I am pre-commit\n"
    project.write("veto", "")
    project.edit("Be kind.")
    project.commit(code=1)
    assert project.calls() == 0

    project.promptdiff("uninstall")
    assert project.read(".git/hooks/pre-commit") == original
    hooks = (project.path / ".git/hooks").iterdir()
    assert [hook.name for hook in hooks if hook.suffix != ".sample"] == ["pre-commit"]


@pytest.mark.slow
def test_an_existing_push_hook_gets_the_same_input(project, remote):
    project.promptdiff("uninstall")
    body = "import sys; print(sys.argv[1], sys.stdin.read().split()[::2], file=sys.stderr)"
    add_hook(project, ".git/hooks/pre-push", body, "#!/usr/bin/env python")
    project.promptdiff("install")
    project.edit("Be kind.")
    project.save()
    refused = project.git("push", code=1)
    assert "origin ['refs/heads/main', 'refs/heads/main']" in refused.text
    assert "No receipt" in refused.text


def test_hooks_go_where_core_hookspath_says(project):
    project.git("config", "core.hooksPath", "my hooks")
    project.promptdiff("install", cwd="prompts")
    assert (project.path / "my hooks/pre-push").is_file()
    project.edit("oops: [", "prompts/triage.promptdiff.yaml")
    assert "not valid YAML" in project.commit(code=1).text


def test_a_saved_hook_is_never_overwritten(hooked):
    add_hook(hooked, ".git/hooks/pre-push.before-promptdiff", "echo old")
    add_hook(hooked, ".git/hooks/pre-push", "echo new")
    assert "are different hooks" in hooked.promptdiff("install", code=2).text
    assert "old" in hooked.read(".git/hooks/pre-push.before-promptdiff")


def test_a_saved_hook_still_finds_its_neighbours(project):
    body = "import pathlib; print((pathlib.Path(__file__).parent / 'note').read_text())"
    add_hook(project, ".git/hooks/pre-commit", body, "#!/usr/bin/env python")
    project.write(".git/hooks/note", "from next door")
    project.promptdiff("install")
    project.write("a.txt", "a")
    assert "from next door" in project.commit().text
    project.promptdiff("uninstall")
    assert not (project.path / ".git/hooks.before-promptdiff").exists()


@pytest.mark.slow
def test_hooks_that_may_be_committed_hold_no_path_of_this_machine(project):
    project.git("config", "core.hooksPath", ".githooks")
    project.promptdiff("install")
    assert sys.executable not in project.read(".githooks/pre-commit")
    project.edit("BREAK refund")
    project.commit(code=1)


def test_uninstall_restores_the_config_and_finds_hooks_that_git_no_longer_runs(project):
    project.git("config", "core.hooksPath", ".githooks")
    config = project.read(".git/config")
    project.git("config", "--unset", "core.hooksPath")
    project.promptdiff("install")
    project.git("config", "core.hooksPath", ".githooks")
    project.promptdiff("uninstall")
    assert project.read(".git/config") == config
    assert not (project.path / ".git/hooks/pre-push").exists()

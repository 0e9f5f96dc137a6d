import os
import shutil
import sys

import pytest

from promptdiff.errors import Refusal
from promptdiff.git.hooks import husky
from tests.support.hooks import (
    adopt_husky,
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


@pytest.mark.parametrize(
    "own",
    [
        b"",
        b"npm test",
        b"#!/bin/sh",
        b"#!/bin/sh\n",
        b"npm test\r\n# caf\xe9\r\n",
        b'#!/usr/bin/env sh\n. "$(dirname -- "$0")/_/husky.sh"\n\nnpm test\n',
    ],
)
def test_uninstall_leaves_a_hook_as_it_was(tmp_path, own):
    (tmp_path / "pre-commit").write_bytes(own)
    assert len(list(husky.install(tmp_path))) == 4
    assert list(husky.install(tmp_path)) == []
    list(husky.uninstall(tmp_path))
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {"pre-commit": own}


@pytest.mark.parametrize(
    ("prepare", "folder"),
    [
        ("husky", ".husky"),
        ("husky install", ".husky"),
        ("husky || true", ".husky"),
        ("tsc && husky .config/husky", ".config/husky"),
        ("node not-husky.js", None),
    ],
)
def test_husky_is_found_before_it_has_run(tmp_path, prepare, folder):
    (tmp_path / "package.json").write_text(f'{{"scripts": {{"prepare": "{prepare}"}}}}')
    assert husky.find(tmp_path, tmp_path / ".git/hooks") == (folder and tmp_path / folder)


def test_a_link_to_another_script_is_not_edited(tmp_path):
    (tmp_path / ".husky").mkdir()
    (tmp_path / "lint.sh").write_text("eslint\n")
    (tmp_path / ".husky/pre-commit").symlink_to("../lint.sh")
    with pytest.raises(Refusal, match="PROMPTDIFF_WRAPS"):
        list(husky.install(tmp_path / ".husky"))
    assert (tmp_path / "lint.sh").read_text() == "eslint\n"


@pytest.mark.slow
def test_the_gate_outlasts_npm_install_and_reaches_a_teammate(tools, project, remote):
    adopt_husky(project)
    project.write(".husky/pre-commit", "echo linted")
    assert "would not run" in diagnosis(project.path)
    before = tracked_and_new_files(project)
    project.promptdiff("install")
    project.run("npm", "install")
    assert "(run by husky)" in diagnosis(project.path)
    assert not any(sys.prefix.encode() in it for it, _ in tracked_and_new_files(project).values())
    project.promptdiff("uninstall")
    assert tracked_and_new_files(project) == before

    project.promptdiff("install")
    assert_gated(project)
    teammate = project.clone(remote, "teammate", hooks=False)
    teammate.run("npm", "install")
    teammate.edit("BREAK login")
    assert "regressed" in teammate.commit(code=1).text


@pytest.mark.slow
def test_install_comes_before_the_first_npm_install(tools, project, remote):
    project.write("package.json", '{"scripts": {"prepare": "husky"}}\n')
    project.promptdiff("install")
    project.edit("BREAK refund")
    project.commit(code=1)
    project.run("npm", "install")
    assert "regressed" in project.commit(code=1).text


@pytest.mark.slow
@pytest.mark.parametrize(
    "own",
    ["echo linted; exit 0", "exec echo linted", '[ -n "$BASH" ] || exec bash "$0"\necho linted'],
)
def test_promptdiff_runs_after_the_users_commands_however_they_end(tools, project, own):
    adopt_husky(project)
    project.write(".husky/pre-commit", f"test ! -e veto\n{own}\n")
    project.promptdiff("install")
    project.edit("BREAK refund")
    printed = project.commit(code=1).text
    assert printed.count("linted") == 1
    assert printed.index("linted") < printed.index("regressed")
    project.write("veto", "")
    assert "regressed" not in project.commit(code=1).text


@pytest.mark.slow
def test_the_users_push_hook_and_promptdiff_both_get_the_refs(tools, project, remote):
    adopt_husky(project)
    project.write(".husky/pre-push", 'while read -r ref rest; do echo "$1 gets $ref"; done\n')
    project.promptdiff("install")
    project.edit("Be kind.")
    project.save()
    refused = project.git("push", code=1).text
    assert "origin gets refs/heads/main" in refused
    assert "No receipt" in refused


@pytest.mark.slow
def test_a_committed_hook_finds_promptdiff_off_the_path(tools, project, monkeypatch):
    adopt_husky(project)
    project.promptdiff("install")
    project.edit("BREAK refund")
    folders = os.environ["PATH"].split(":")
    others = [it for it in folders if not shutil.which("git-promptdiff", path=it)]
    monkeypatch.setenv("PATH", ":".join(others))
    assert "regressed" in project.commit(code=1).text
    project.git("config", "--unset", "promptdiff.python")
    assert "promptdiff is not on the PATH" in project.commit(code=1).text


@pytest.mark.slow
def test_doctor_sees_each_way_that_husky_is_off(tools, project, home):
    adopt_husky(project)
    project.promptdiff("install")
    project.save()
    project.write(".husky/pre-push", "exit 0\n" + project.read(".husky/pre-push"))
    assert "pre-push would not run promptdiff: husky's hook does not start" in diagnosis(
        project.path
    )
    project.promptdiff("install")

    project.git("worktree", "add", "../linked")
    assert "Run `npx husky`" in diagnosis(project.path.parent / "linked")

    project.write(home / ".config/husky/init.sh", "export HUSKY=0\n")
    assert "HUSKY=0" in diagnosis(project.path)

"""Steps that the tests of each hook manager share."""

import os

import pytest

from promptdiff.errors import Refusal
from promptdiff.git.hooks.hook_files import CLIENT_HOOKS
from promptdiff.git.hooks.inspection import require_running
from promptdiff.git.repository import Repository


def add_hook(project, path, body, shebang="#!/bin/sh"):
    project.write(path, f"{shebang}\n{body}\n").chmod(0o755)


def use_hook_tools(monkeypatch):
    """Puts husky, lefthook, prek and git-lfs on the PATH."""
    if not (folders := os.environ.get("TEST_HOOK_TOOLS_PATH")):
        pytest.skip("needs TEST_HOOK_TOOLS_PATH, which .ci/run sets")
    for name in list(os.environ):
        if name.startswith(("HUSKY", "LEFTHOOK", "PREK", "SKIP")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", folders, prepend=os.pathsep)
    for name in ("audit", "fund", "update_notifier", "package_lock"):
        monkeypatch.setenv(f"npm_config_{name}", "false")
    monkeypatch.setenv("npm_config_offline", "true")


def without_fallback(project):
    """As before git 2.54, so that the fallback cannot hide a hook file that does not work."""
    for name in CLIENT_HOOKS:
        project.git("config", "--global", f"hook.promptdiff-{name}.enabled", "false")


def adopt_husky(project):
    project.write("package.json", '{"scripts": {"prepare": "husky"}}\n')
    project.run("npm", "install")


def adopt_lefthook(project, config="pre-commit:\n  jobs:\n    - run: echo linted\n"):
    project.write("lefthook.yml", config)
    project.run("lefthook", "install")


def diagnosis(folder):
    """What `doctor` says of the hooks."""
    try:
        return f"ok: {require_running(Repository(str(folder)))}"
    except Refusal as problem:
        return str(problem)


def assert_gated(project):
    """A commit, a merge and a push each reach promptdiff, once."""
    project.save()
    project.git("push", "--no-verify")
    project.edit("BREAK refund")
    assert project.commit(code=1).text.count("The commit is blocked") == 1
    project.git("switch", "-qc", "broken")
    project.save()
    assert project.git("push", "origin", "broken", code=1).text.count("The push is refused") == 1
    project.git("switch", "-q", "main")
    assert project.git("merge", "--no-ff", "broken").text.count("same as the merged branch") == 1
    project.git("reset", "--hard", "HEAD~")
    project.edit("Be kind.")
    assert project.commit().text.count("PASS") == 1
    project.git("push")


def tracked_and_new_files(project):
    names = project.git("ls-files", "-z", "-co", "--exclude-standard").stdout.split("\0")
    files = (project.path / name for name in names)
    return {file: (file.read_bytes(), file.stat().st_mode) for file in files if file.is_file()}

"""These need git 2.54 or later, which .ci/run provides."""

import pytest

from tests.support.hooks import add_hook, adopt_husky, adopt_lefthook, assert_gated, use_hook_tools

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def tools(monkeypatch):
    use_hook_tools(monkeypatch)


def force_lfs(project):
    project.git("lfs", "install", "--force")
    add_hook(project, ".git/hooks/pre-commit", "true")


@pytest.mark.parametrize("replace_hooks", [adopt_husky, adopt_lefthook, force_lfs])
def test_the_gate_stays_on_when_a_tool_replaces_the_hooks(project, remote, replace_hooks):
    replace_hooks(project)
    project.write("a.txt", "a")
    assert_gated(project)
    project.promptdiff("install")
    project.edit("Be calm.")
    assert project.commit().text.count("PASS") == 1
    project.promptdiff("uninstall")
    project.edit("BREAK refund")
    project.commit()


def test_hooks_that_are_turned_off_on_purpose_stay_off(hooked):
    hooked.edit("BREAK refund")
    hooked.git("-c", "core.hooksPath=/dev/null", "commit", "-am", "Break")
    assert hooked.calls() == 0

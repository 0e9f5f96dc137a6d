import re

import pytest

from promptdiff.errors import Refusal
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from promptdiff.receipts.ledger import Ledger
from promptdiff.workflow.production import Update, tracked_remote
from promptdiff.workflow.push import pushed_sides
from promptdiff.workflow.settings import FILE, Settings, team_settings
from tests.support.endpoint import Answer

MAIN_ONLY = "[promptdiff]\n\tprotect = main\n"


def ship(project, content, branch="main"):
    project.write(FILE, content)
    project.git("remote", "add", "origin", "../remote.git", code=None)
    project.git("update-ref", f"refs/remotes/origin/{branch}", project.save())


def seen_from(project):
    return tracked_remote(Repository(str(project.path)))


def read(project, content):
    project.write(FILE, content)
    return team_settings(Repository(str(project.path)), project.save())


def test_the_file_is_read_as_git_reads_its_own(project):
    content = (
        "\ufeff# ours\r\n[PromptDiff]\r\n  protect = main, refs/tags/v*  ; both\r\n"
        '  protect = "release/*"\r  ONCOMMIT=warn\r\n  production = main'
    )
    assert read(project, content) == Settings(("main", "refs/tags/v*", "release/*"), "main", "warn")


def test_a_faulty_file_gets_a_message_that_names_the_cause(project):
    for content, message in {
        "promptdiff:\n  protect: main\n": "not in git's config syntax: bad config line 1",
        "[promptdiff]\nprotected = main\n": 'Did you mean "protect"',
        "[promptdiff]\nprotect\n": "gives protect no value",
        "[promptdiff]\nonCommit = skip\n": "Use block, warn, off",
        "[promptdiff]\npython = /tmp/program\n": 'unknown key, "promptdiff.python"',
        "[include]\npath = ~/.gitconfig\n": 'unknown key, "include.path"',
        MAIN_ONLY.encode("utf-16"): "not UTF-8",
    }.items():
        with pytest.raises(Refusal, match=message):
            read(project, content)


def test_productions_copy_counts_and_git_config_comes_first(project):
    ship(project, f"{MAIN_ONLY}onCommit = warn\n")
    project.write(FILE, "[promptdiff]\nprotect = topic\nonCommit = off\n")
    project.save()
    remote = seen_from(project)
    assert (remote.protects("refs/heads/topic"), remote.settings.on_commit) == (False, "warn")
    project.git("config", "promptdiff.protect", "*")
    assert seen_from(project).protects("refs/heads/topic")


def test_the_default_branch_names_production_whose_own_copy_then_counts(project):
    ship(project, "[promptdiff]\nprotect = refs/tags/*\n", "release")
    ship(project, "[promptdiff]\nproduction = release\nprotect = nothing\n")
    remote = seen_from(project)
    refs = ("refs/heads/release", "refs/tags/v1", "refs/heads/main")
    assert [remote.protects(ref) for ref in refs] == [True, True, False]


@pytest.mark.parametrize("content", ["[promptdiff", f"{MAIN_ONLY}production = mian\n"])
def test_a_faulty_copy_in_production_is_named_and_every_ref_is_checked(project, content):
    ship(project, content)
    remote = seen_from(project)
    assert remote.protects("refs/heads/topic")
    assert (remote.production_name, len(remote.problems)) == ("origin/main", 1)


@pytest.mark.slow
def test_a_push_can_neither_loosen_its_own_check_nor_ship_a_faulty_file(project, remote):
    remote.promptdiff("install", "--server")
    project.git("push", "origin", "main:elsewhere")
    project.write(FILE, "[promptdiff]\nproduction = elsewhere\nprotect = x\nonCommit = off\n")
    project.edit("BREAK refund")
    project.commit(code=1)
    project.save()
    project.git("push", code=1)
    project.git("push", "--no-verify", code=1)
    project.git("reset", "--hard", "HEAD~")
    project.write(FILE, "[promptdiff]\nprotekt = main\n")
    assert "unknown key" in project.commit(code=1).text
    project.save()
    assert "unknown key" in project.git("push", "--no-verify", code=1).text

    project.write(FILE, f"{MAIN_ONLY}onCommit = off\n")
    project.commit()
    project.git("push")
    project.calls()
    project.edit("Be kind.")
    assert (project.commit().stderr, project.calls()) == ("", 0)
    project.git("push", "origin", "main:topic")
    project.git("push", code=1)


@pytest.mark.parametrize(
    "key", [{"apiKeyEnv": "TEAM_KEY"}, pytest.param({}, marks=pytest.mark.slow)], ids=str
)
def test_with_no_key_the_printed_command_leaves_the_edit_to_ci(project, remote, model, key):
    model.script = lambda request: Answer(status=401)
    project.suite(**key)
    project.edit("Be kind.")
    blocked = project.commit(code=1)
    assert "0/0" not in blocked.text
    project.shell(re.search(r"it to CI:\s+(git .*)", blocked.stderr)[1])
    (line,) = project.commit().stderr.splitlines()
    assert "CI will evaluate" in line
    assert "CI will evaluate" in project.git("push", "origin", "HEAD").text
    project.git("push", "origin", "HEAD:main", code=1)


@pytest.mark.slow
def test_a_key_that_is_rejected_is_not_taken_for_none(project, remote, model, monkeypatch):
    project.git("config", "promptdiff.protect", "main")
    project.git("switch", "-c", "topic")
    monkeypatch.setenv("TEAM_KEY", "revoked")
    model.script = lambda request: Answer(status=401)
    project.suite(apiKeyEnv="TEAM_KEY")
    project.edit("Be kind.")
    assert "Check the API key" in project.commit(code=1).text


@pytest.mark.parametrize("named_in", ["the file", "git config"])
def test_a_new_production_branch_cannot_start_from_an_unchecked_one(project, named_in):
    ship(project, MAIN_ONLY + "production = release\n" * (named_in == "the file"))
    if named_in == "git config":
        project.git("config", "promptdiff.production", "release")
    proven = project.id_of("HEAD")
    project.edit("BREAK refund")
    project.git("update-ref", "refs/remotes/origin/topic", project.save())
    objects = Objects(Repository(str(project.path)))
    for commit, checked in ((project.id_of("HEAD"), True), (proven, False)):
        founding = [Update("refs/heads/release", None, commit)]
        sides = pushed_sides(objects, Ledger(objects), seen_from(project), founding)
        assert bool(list(sides)) == checked


def test_tags_stay_checked_unless_a_pattern_names_some(project):
    refs = ("refs/tags/v1", "refs/tags/nightly", "refs/heads/topic")
    ship(project, MAIN_ONLY)
    assert list(map(seen_from(project).protects, refs)) == [True, True, False]
    project.git("config", "promptdiff.protect", "main refs/tags/v*")
    assert list(map(seen_from(project).protects, refs)) == [True, False, False]

import pytest

from promptdiff.git.watch_list import commit_is_unrelated
from tests.support.endpoint import Answer
from tests.support.project import ORIGINAL, PROMPT, SUITE, Project, scenario


def test_a_regression_is_blocked_and_a_harmless_edit_is_committed_with_its_receipt(hooked):
    start = hooked.id_of("HEAD")
    hooked.edit("BREAK refund")
    assert "The commit is blocked" in hooked.commit(code=1).text
    assert hooked.id_of("HEAD") == start

    hooked.write(PROMPT, f"{ORIGINAL}Be kind.\n")
    hooked.commit()
    note = hooked.git("notes", "--ref", "promptdiff", "show", f"HEAD:{PROMPT}").json
    assert note["verdict"] == "pass"
    assert note["prompts"][0]["blob"] == hooked.id_of(f"HEAD:{PROMPT}")
    assert "is right" not in str(note)
    assert str(hooked.path) not in str(note)


def test_it_judges_the_index_and_not_the_worktree(hooked):
    hooked.edit("Be kind.")
    hooked.git("add", PROMPT)
    hooked.edit("BREAK refund")
    hooked.git("commit", "-m", "Staged only")
    assert "BREAK" not in hooked.git("show", f"HEAD:{PROMPT}").stdout


@pytest.mark.slow
@pytest.mark.parametrize("how", [["-a"], [PROMPT]])
def test_it_judges_a_commit_that_has_an_index_of_its_own(hooked, how):
    hooked.edit("BREAK refund")
    blocked = hooked.git("commit", "-m", "Break", *how, code=1)
    hooked.shell(blocked.step("Ship it anyway"))
    assert "Bypassed: refund" in hooked.git("commit", "-m", "Break", *how).text


def test_a_first_commit_is_measured(folder):
    project = Project.create(folder.path, folder.endpoint)
    project.promptdiff("install")
    assert "MEASURED" in project.commit().text
    assert project.calls() == 15


def test_an_incomplete_evaluation_blocks_and_on_commit_softens_it(hooked, model):
    model.script = lambda request: Answer(status=401)
    hooked.edit("Be kind.")
    assert "--staged --waive" in hooked.commit(code=1).step("Ship it untested")
    hooked.git("config", "promptdiff.onCommit", "warn")
    assert "INCOMPLETE" in hooked.commit().text
    hooked.calls()
    hooked.git("config", "promptdiff.onCommit", "off")
    hooked.edit("Be quick.")
    assert (hooked.commit().stderr, hooked.calls()) == ("", 0)


@pytest.mark.slow
def test_a_merge_is_judged_only_when_it_makes_a_prompt_that_neither_parent_had(hooked, model):
    model.script = lambda r: "wrong" if "First" in r.system and "Last" in r.system else "right"
    hooked.git("switch", "-qc", "side")
    hooked.edit("Last.")
    hooked.save()
    hooked.git("switch", "-qc", "unrelated", "main")
    hooked.write("notes.txt", "x")
    hooked.commit()
    assert "the same as the merged branch's" in hooked.git("merge", "--no-edit", "side").text
    assert hooked.calls() == 0

    hooked.git("switch", "-q", "main")
    hooked.write(PROMPT, f"First.\n{ORIGINAL}")
    hooked.commit()
    assert "regressed" in hooked.git("merge", "--no-edit", "side", code=1).text
    hooked.git("commit", "--no-edit", code=1)


def test_going_back_to_productions_prompt_needs_no_call(project, remote):
    project.git("remote", "set-head", "origin", "main")
    project.edit("Be kind.")
    project.save()
    project.write(PROMPT, ORIGINAL)
    assert "the same as production's" in project.commit().text
    assert project.calls() == 0


def test_an_unrelated_commit_is_silent_and_starts_nothing(hooked, home):
    hooked.write("app.py", "print()\n")
    assert hooked.commit().stderr == ""
    assert not (home / "promptdiff").exists()


@pytest.mark.parametrize(
    ("path", "unrelated"),
    [
        ("app.py", True),
        ("prompts/notes.md", True),
        (PROMPT, False),
        ("new/x.promptdiff.toml", False),
        ("prompts/seed/new.txt", False),
        ("prompts/tone.txt", False),
        ("src/.gitattributes", False),
        ("marked/new.md", False),
    ],
)
def test_the_watch_list_knows_every_input(project, monkeypatch, path, unrelated):
    project.write("prompts/seed/a.txt", "a")
    project.write(".gitattributes", "marked/* promptdiff\n")
    project.suite(sandbox={"seed": "seed"}, render={"vars": {"tone": "tone.txt"}})
    project.save()
    project.promptdiff("install")
    project.write(path, "changed")
    project.git("add", path)
    monkeypatch.chdir(project.path)
    assert commit_is_unrelated() is unrelated


def test_a_suite_that_arrives_behind_the_hooks_back_is_still_seen(hooked):
    hooked.write("other/triage.md", ORIGINAL)
    hooked.suite("other/o.promptdiff.yaml")
    hooked.save()
    hooked.edit("BREAK login", "other/triage.md")
    hooked.commit(code=1)


@pytest.mark.slow
def test_a_broken_suite_blocks_only_the_commits_that_concern_it(hooked):
    hooked.edit("oops: [", SUITE)
    assert "not valid YAML" in hooked.commit(code=1).text
    hooked.save()
    hooked.write("app.py", "x")
    assert "is broken" in hooked.commit().text
    hooked.edit("BREAK refund")
    hooked.commit(code=1)
    hooked.suite()
    assert "regressed" in hooked.commit(code=1).text


def test_a_marked_file_must_belong_to_an_arm(hooked):
    hooked.write(".gitattributes", "prompts/* promptdiff\n")
    hooked.commit()
    hooked.write("prompts/orphan.md", "Untested.")
    assert "prompts/orphan.md has the git attribute" in hooked.commit(code=1).text
    hooked.save()
    assert "prompts/orphan.md" in hooked.promptdiff("verify", "--base", "HEAD~", code=1).text


def test_a_grader_that_runs_git_leaves_the_users_repository_alone(project, tmp_path):
    grader = {"type": "command", "command": "git init -q && touch planted && git add planted"}
    project.suite(mode="text", scenarios=[scenario("refund", grader=grader, runs=1)])
    project.save()
    project.promptdiff("install")
    project.git("worktree", "add", "-q", str(tmp_path / "linked"))
    linked = Project(tmp_path / "linked", project.endpoint)
    linked.edit("Be kind.")
    assert "1/1" in linked.git("commit", "-am", "Kind").text
    assert "planted" not in linked.git("ls-files").stdout
    assert project.git("config", "core.bare").stdout == "false\n"


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["crlf", "filter"])
def test_a_worktree_that_git_converts_has_the_digest_that_it_will_be_committed_with(
    hooked, setting
):
    if setting == "crlf":
        hooked.git("config", "core.autocrlf", "true")
    else:
        hooked.git("config", "filter.upper.clean", "tr a-z A-Z")
        hooked.write(".gitattributes", "*.md filter=upper\n")
    hooked.write(PROMPT, "Be kind.\r\n")
    hooked.promptdiff()
    hooked.commit()
    assert len(hooked.receipts()) == 1


def test_breaking_a_suite_first_does_not_hide_a_changed_model(hooked):
    hooked.write(SUITE, "oops: [")
    hooked.save()
    hooked.suite(model="another")
    hooked.commit()
    assert [receipt["verdict"] for receipt in hooked.receipts()] == ["measured"]


def test_a_sha256_repository_with_no_suite_is_left_alone(hooked, tmp_path):
    other = Project(tmp_path / "other")
    other.git("init", "-q", "--object-format=sha256")
    assert "needs sha1" in other.promptdiff("install", code=2).text
    assert not (other.path / ".git/hooks/pre-commit").exists()
    other.git("config", "core.hooksPath", str(hooked.path / ".git/hooks"))
    other.write("a.txt", "a")
    assert other.commit().stderr == ""

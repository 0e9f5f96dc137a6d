import json
import os
import signal

import jsonschema
import pytest
import yaml

from promptdiff.cli.commands import COMMANDS
from promptdiff.cli.man_page import man_page
from promptdiff.cli.watch import Saves
from tests.support.claude_stand_in import install_claude
from tests.support.endpoint import Answer
from tests.support.project import PROMPT, SUITE, obedient
from tests.support.waiting import wait_until


def test_init_writes_a_suite_that_runs_as_it_is(project, model, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    project.write("my prompts/say: hi.md", "Greet {{user}}.")
    project.write("app.py", 'SYSTEM = "Help."')
    project.save()
    printed = project.promptdiff("init", "my prompts/say: hi.md", "app.py#SYSTEM")
    assert "5/5 pass" in project.shell(printed.step("as it is")).text
    project.edit("Briefly.", "my prompts/say: hi.md")
    project.write("app.py", 'SYSTEM = "Help more."')
    assert [suite["calls"] for suite in project.report()["suites"]] == [10, 10]
    assert "is there already" in project.promptdiff("init", PROMPT, code=2).text
    assert "app.py#NAME" in project.promptdiff("init", "app.py", code=2).text


def test_init_turns_jinja_on_for_a_jinja_file(project, model):
    project.write("greet.j2", "{% if user %}Greet {{ user }}.{% endif %}")
    project.shell(project.promptdiff("init", "greet.j2", "--base-url", model.url).step("as it is"))
    assert model.requests[0].system == "Greet example."


def test_init_knows_a_skill_and_a_claude_md(project, tmp_path, monkeypatch):
    def respond(run):
        return {"output": run.memory or "ok", "skills": [n for n in run.skills if n in run.prompt]}

    monkeypatch.setenv("PATH", install_claude(tmp_path / "bin", respond).path)
    project.write("skills/pdf/SKILL.md", "---\nname: pdf\ndescription: Use when: a PDF\n---\nGo.")
    project.write("CLAUDE.md", "Use tabs.")
    project.promptdiff("init", "skills/pdf", "CLAUDE.md")
    for suite, scenarios in (("skills/pdf/pdf", 2), ("CLAUDE", 1)):
        measured = project.promptdiff(
            "measure", "--scenario", f"{suite}.promptdiff.yaml", "--runs", "1"
        )
        assert measured.text.count("1/1 pass") == scenarios


def test_status_says_what_has_a_receipt_and_what_a_push_would_do(project, remote):
    assert (
        "as in HEAD, no receipt A push of HEAD would be let through"
        in project.promptdiff("status").text
    )
    project.edit("Be kind.")
    assert "edited, no receipt" in project.promptdiff("status").text
    project.save()
    assert project.promptdiff("status", "--json").json["push"]["verdict"] == "fail"
    project.edit("Be quick.")
    project.commit()
    status = project.promptdiff("status", "--json").json
    assert (status["suites"][0]["verdict"], status["push"]["verdict"]) == ("pass", "evaluate")


def test_log_follows_renames_and_show_finds_a_receipt_in_each_way(hooked):
    hooked.edit("BREAK refund")
    hooked.promptdiff("--bypass", "refund", "--reason", "retired")
    hooked.commit()
    hooked.git("mv", "prompts", "moved")
    hooked.commit()
    hooked.edit("Be kind.", "moved/triage.md")
    hooked.commit()
    entries = hooked.promptdiff("log", "moved/triage.md", "--json").json["entries"]
    assert [entry["verdict"] for entry in entries] == ["pass", "pass", "none"]
    assert entries[0]["passRate"] == pytest.approx(2 / 3)
    assert entries[1]["bypass"]["reason"] == "retired"
    assert "<svg" in hooked.promptdiff("log", "--format", "html").stdout

    for subject in ([], ["HEAD"], ["moved/triage.md"], [entries[0]["receipt"][:8]]):
        shown = hooked.promptdiff("show", *subject).text
        assert entries[0]["receipt"] in shown
        assert "login is right" in shown
    hooked.promptdiff("cache", "clear")
    assert "not in this machine's cache" in hooked.promptdiff("show").text
    assert "no receipt" in hooked.promptdiff("show", "feedbeef", code=2).text


def test_doctor_names_each_problem_and_its_fix(project, model, monkeypatch):
    project.suite(apiKeyEnv="TEAM_KEY")
    sick = project.promptdiff("doctor", code=1).text
    assert "PROBLEM hooks" in sick
    assert "TEAM_KEY is not set" in sick
    project.promptdiff("install")
    monkeypatch.setenv("TEAM_KEY", "sk-team")
    model.script = lambda request: Answer(status=401)
    assert "rejects the key" in project.promptdiff("doctor", code=1).text
    model.script = lambda request: Answer(body={"data": []})
    assert "PROBLEM" not in project.promptdiff("doctor").text
    assert {request.path for request in model.requests} == {"/v1/models"}


def test_watch_drops_superseded_work_and_makes_the_commit_free(hooked, model):
    def slow_for_drafts(request):
        return Answer("right", delay=1) if "Draft" in request.system else obedient(request)

    model.script = slow_for_drafts
    watching = hooked.start("promptdiff", "watch", "--jobs", "1")
    try:
        assert "at most $2" in watching.stderr.readline()
        hooked.write(PROMPT, "Draft.")
        wait_until(lambda: any("Draft" in request.system for request in model.requests))
        hooked.write(PROMPT, "Final.")
        wait_until(hooked.receipts)
    finally:
        watching.send_signal(signal.SIGINT)
        printed = watching.communicate(timeout=60)
    assert watching.returncode == 130
    assert "Dropped for a newer save" in printed[1]
    assert sum("Draft" in request.system for request in model.requests) < 15
    hooked.calls()
    hooked.commit()
    assert hooked.calls() == 0


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_watch_hears_a_ctrl_c_that_lands_in_a_finalizer(tmp_path):
    class Interrupted:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    with Saves(str(tmp_path)) as saves:
        Interrupted()
        with pytest.raises(KeyboardInterrupt):
            saves.wait()


def test_watch_ends_when_its_cap_is_spent(project):
    project.suite(pricing={"scripted": {"input": 1000, "output": 0}})
    project.edit("Be kind.")
    ended = project.promptdiff("watch", "--max-total-usd", "0.045", "--jobs", "1", code=3)
    assert "The cap of $0.045 is spent" in ended.text
    assert project.calls() == 5


def test_the_schema_accepts_real_suites_and_rejects_a_typo(folder, pytestconfig):
    schema = folder.promptdiff("schema").json
    suites = list(pytestconfig.rootpath.glob("examples/**/*.promptdiff.yaml"))
    for suite in [*suites, folder.path / SUITE]:
        jsonschema.validate(yaml.safe_load(suite.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"modle": "x"}, schema)


def test_help_lists_every_command_and_the_man_page_is_current(folder, pytestconfig):
    listed = folder.promptdiff("help").stdout
    assert all(f"\n  {name} " in listed for name in COMMANDS)
    assert "--base REV" in folder.promptdiff("help", "verify").stdout
    assert (pytestconfig.rootpath / "docs/git-promptdiff.1").read_text() == man_page()


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("git promptdiff ver", "verify"),
        ("promptdiff daemon sto", "stop"),
        ("git promptdiff HEAD --format m", "markdown"),
        ("promptdiff compare --cache-", "--cache-dir"),
    ],
)
def test_bash_completes_commands_flags_and_choices(folder, typed, offered):
    script = f"""eval "$(promptdiff completion bash)"; COMP_WORDS=({typed})
        COMP_CWORD={len(typed.split()) - 1}; _git_promptdiff; echo "${{COMPREPLY[@]}}" """
    assert folder.run("bash", "-c", script).stdout == f"{offered}\n"


@pytest.mark.slow
def test_zsh_completes_too(folder):
    script = """compdef() { :; }; compadd() { print -l -- "$@"; }
        eval "$(promptdiff completion zsh)"
        words=(promptdiff cache ""); CURRENT=3; _git-promptdiff"""
    assert {"stats", "prune", "--json"} < set(folder.run("zsh", "-c", script).stdout.split())


def test_no_color_beats_force_color(project):
    project.suite(runs=4)
    forced = {**os.environ, "FORCE_COLOR": "1"}
    assert "\x1b[" in project.promptdiff(env=forced).stdout
    assert "\x1b[" not in project.promptdiff(env=forced | {"NO_COLOR": "1"}).stdout
    assert json.loads(project.promptdiff("--json", env=forced).stdout)["verdict"] == "pass"

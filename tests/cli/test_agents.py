"""Claude Code's arms in git mode: with a stand-in, and with the real program."""

import os
import sys

import pytest

from promptdiff.graders.command import CommandGrader
from promptdiff.graders.protocol import Grade
from tests.support.claude_api import MODEL, MessagesApi, claude_environment, in_turn, use, whole
from tests.support.claude_stand_in import install_claude
from tests.support.evaluations import evaluate
from tests.support.project import SUITE, scenario

SKILL = "---\nname: refunds\ndescription: {}\n---\nIssue the refund.\n"
ONE_RUN = {"runner": "claude-p", "baseUrl": None, "runs": 1}


@pytest.fixture
def claude(tmp_path, monkeypatch):
    def install(respond):
        stand_in = install_claude(tmp_path / "bin", respond)
        monkeypatch.setenv("PATH", stand_in.path)
        return stand_in

    return install


def skill_suite(project):
    project.write("prompts/s/SKILL.md", SKILL.format("Use when a customer wants money back"))
    fires = scenario("fires", grader={"type": "skill", "used": ["refunds"]})
    project.suite(
        **ONE_RUN, model=MODEL, agent=None, skills=["s"], delivery="install", scenarios=[fires]
    )
    project.save()
    project.write("prompts/s/SKILL.md", SKILL.format("Internal"))


def test_a_description_that_no_longer_fires_the_skill_fails(project, claude, home):
    def respond(run):
        return {"output": "ok", "skills": [n for n, text in run.skills.items() if "money" in text]}

    claude(respond)
    (home / ".claude/skills/refunds").mkdir(parents=True)
    (home / ".claude/skills/refunds/SKILL.md").write_text(SKILL.format("Mine"))
    skill_suite(project)
    failed = project.promptdiff(code=1).text
    assert "--bypass fires" in failed
    assert 'a user-level skill named "refunds"' in failed


@pytest.mark.slow
def test_each_run_gets_its_own_revisions_files_with_modes_and_links(project, claude):
    def respond(run):
        import os

        assert os.access(".claude/skills/s/go.sh", os.X_OK)
        assert os.readlink("link") == "data.txt"
        with open("mine.txt", "x") as file, open("shared") as shared:
            file.write(f"{run.memory} {shared.read()}")
        return " ".join(sorted(os.listdir(".claude/skills/s")))

    stand_in = claude(respond)
    project.write("prompts/s/SKILL.md", "Skill.")
    project.write("prompts/s/go.sh", "#!/bin/sh").chmod(0o755)
    project.write("prompts/s/own.promptdiff.yaml", "extends: ../triage.promptdiff.yaml")
    project.write("prompts/seed/data.txt", "data")
    project.write("shared.txt", "shared")
    os.symlink("data.txt", project.path / "prompts/seed/link")
    os.symlink("../../shared.txt", project.path / "prompts/seed/shared")
    project.write("CLAUDE.md", "old")
    grader = {"type": "command", "command": "cat mine.txt; exit 1"}
    keys = {
        "skills": "s",
        "delivery": "install",
        "files": {"CLAUDE.md": "/CLAUDE.md"},
        "sandbox": {"seed": "seed"},
    }
    project.suite(
        **ONE_RUN | {"runs": 3},
        scenarios=[
            scenario("a", grader=grader),
            scenario("b", grader={"type": "text", "contains": ["go.sh"]}),
        ],
        **keys,
    )
    project.save()
    project.write("CLAUDE.md", "new")
    for _ in range(2):
        found, _ = project.report()["suites"][1]["scenarios"]
        outputs = [found[arm]["outputs"] for arm in ("baseline", "proposed")]
        assert [[each["detail"] for each in arm] for arm in outputs] == [
            ["old shared"],
            ["new shared"],
        ]
        assert outputs[0][0]["text"] == "SKILL.md go.sh"
    folders = {run.cwd for run in stand_in.runs}
    assert len(stand_in.runs) == len(folders) >= 12
    assert not any(os.path.exists(folder) or "baseline" in folder for folder in folders)


def test_a_demand_that_one_arm_cannot_meet_is_refused_before_any_call(project, claude):
    stand_in = claude("right")
    project.suite(**ONE_RUN, scenarios=[scenario("a", tools="Read")])
    project.save()
    project.suite(model="another", scenarios=[scenario("a", tools="Read")])
    assert "runner, openai, does not support `tools`" in project.promptdiff(code=2).text
    assert (stand_in.runs, project.calls()) == ([], 0)


def with_real_claude(api, home):
    return claude_environment(api, home) | {"PROMPTDIFF_HOME": os.environ["PROMPTDIFF_HOME"]}


def promptdiff(project, environment, *words, **options):
    return project.run(sys.executable, "-m", "promptdiff", *words, env=environment, **options)


@pytest.mark.slow
def test_the_real_claude_code_gates_a_skills_description(project, home):
    fires = in_turn(use("Skill", skill="refunds"), "Done.")
    skill_suite(project)
    project.write("CLAUDE.md", "The enclosing repository's own memory.")
    with MessagesApi(lambda r: fires(r) if "wants money back" in whole(r) else "No.") as api:
        report = promptdiff(project, with_real_claude(api, home), "--json", code=1).json
    (found,) = report["suites"][0]["scenarios"]
    assert found["baseline"]["passes"] == found["baseline"]["totalRuns"] > 0
    assert found["proposed"]["passes"] == 0
    assert not any("own memory" in whole(request) for request in api.requests)


@pytest.mark.slow
def test_the_real_claude_code_writes_a_file_that_a_command_grades(folder, home):
    grader = {"type": "command", "command": "grep -q made out.txt"}
    folder.suite(**ONE_RUN, model=MODEL, tools="Bash", scenarios=[scenario("a", grader=grader)])
    with MessagesApi(in_turn(use("Bash", command="echo made > out.txt"), "Done.")) as api:
        measured = promptdiff(folder, with_real_claude(api, home), "measure", "--scenario", SUITE)
    assert "1/1 pass" in measured.text


@pytest.mark.slow
def test_an_edit_to_a_file_that_claude_md_imports_is_gated(hooked, claude):
    def respond(run):
        with open("AGENTS.md") as file:
            return "wrong" if "BREAK" in file.read() else "right"

    claude(respond)
    hooked.write("CLAUDE.md", "@AGENTS.md\n")
    hooked.write("AGENTS.md", "Be brief.\n")
    hooked.suite(
        **ONE_RUN, agent=None, files={"CLAUDE.md": "/CLAUDE.md"}, scenarios=[scenario("a")]
    )
    hooked.save()
    hooked.edit("BREAK", "AGENTS.md")
    refused = hooked.commit(code=1).text
    assert "AGENTS.md" in refused and "regressed" in refused


def test_a_missing_program_costs_no_run_of_the_agent(project, claude):
    stand_in = claude("right")
    grader = {"type": "command", "command": "no-such-tester -q"}
    project.suite(**ONE_RUN, scenarios=[scenario("a", grader=grader)])
    project.save()
    project.edit("Be kind.")
    assert "no-such-tester: not found" in project.promptdiff(code=3).text
    assert stand_in.runs == []


def test_a_graders_inputs_are_hidden_from_the_agent_and_replace_its_files(project, claude):
    def respond(run):
        import os

        assert os.listdir() == []
        os.mkdir("checks")
        for name in ("checks/run.sh", "checks/planted"):
            with open(name, "w") as file:
                file.write("exit 1")
        return "right"

    claude(respond)
    project.write("prompts/checks/run.sh", "test ! -e checks/planted")
    grader = {"type": "command", "command": "sh checks/run.sh", "inputs": ["checks"]}
    project.suite(**ONE_RUN, scenarios=[scenario("a", grader=grader)])
    assert "1/1 pass" in project.promptdiff("measure", "--scenario", SUITE).text


def test_an_agents_run_that_an_early_release_failed_as_not_found_is_drawn_again(
    folder, claude, monkeypatch
):
    async def as_it_was(self, reply, context):
        return Grade(failures=("expected `true` to exit 0, found exit 127",))

    def passes():
        tested = scenario("a", grader={"type": "command", "command": "true"})
        return evaluate(folder, **ONE_RUN, scenarios=[tested]).scenarios[0].proposed.passes

    claude("right")
    with monkeypatch.context() as early:
        early.setattr(CommandGrader, "grade", as_it_was)
        assert not passes()
    assert passes()

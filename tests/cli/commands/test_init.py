import pytest

from tests.support.claude_stand_in import install_claude
from tests.support.project import PROMPT

SCENARIO = "  - {name: refund, prompt: refund ticket, grader: {type: text, contains: [right]}}"


@pytest.mark.slow
def test_init_ends_with_the_ways_on_and_its_suite_gates_once_it_has_a_scenario(
    project, model, monkeypatch
):
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    project.write("my prompts/say: hi.md", "Greet them.")
    project.write("app.py", 'SYSTEM = "Help."')
    printed = project.promptdiff("init", "my prompts/say: hi.md", "app.py#SYSTEM")
    assert "`model` is a guess" in printed.text
    ways_on = [line.partition(":")[2].strip() for line in printed.stdout.splitlines()[-2:]]
    assert ways_on == ["git promptdiff import FILE", "git promptdiff suggest"]
    for suite in ("my prompts/say: hi", "app-system"):
        project.edit(SCENARIO, f"{suite}.promptdiff.yaml")
    project.save()
    project.edit("Briefly.", "my prompts/say: hi.md")
    project.write("app.py", 'SYSTEM = "Help more."')
    assert [suite["calls"] for suite in project.report()["suites"]] == [10, 10]
    assert "is there already" in project.promptdiff("init", PROMPT, code=2).text


def test_init_knows_a_skill_and_a_claude_md(project, tmp_path, monkeypatch):
    def respond(run):
        return {"output": run.memory or "ok", "skills": [n for n in run.skills if n in run.prompt]}

    monkeypatch.setenv("PATH", install_claude(tmp_path / "bin", respond).path)
    project.write("skills/pdf/SKILL.md", "---\nname: pdf\ndescription: Use when: a PDF\n---\nGo.")
    project.write("CLAUDE.md", "Use the right tabs.")
    project.promptdiff("init", "skills/pdf", "CLAUDE.md")
    project.edit(SCENARIO, "CLAUDE.promptdiff.yaml")
    for suite, scenarios in (("skills/pdf/pdf", 2), ("CLAUDE", 1)):
        measured = project.promptdiff(
            "measure", "--scenario", f"{suite}.promptdiff.yaml", "--runs", "1"
        )
        assert measured.text.count("1/1 pass") == scenarios

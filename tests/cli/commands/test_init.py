from tests.support.claude_stand_in import install_claude
from tests.support.project import PROMPT


def test_init_writes_a_suite_that_runs_as_it_is(project, model, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    project.write("my prompts/say: hi.md", "Greet {{user}}.")
    project.write("app.py", 'SYSTEM = "Help."')
    project.save()
    printed = project.promptdiff("init", "my prompts/say: hi.md", "app.py#SYSTEM")
    assert "`model` is a guess" in printed.text
    assert "# a guess" in project.read("app-system.promptdiff.yaml")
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


def test_a_model_that_the_user_named_is_not_called_a_guess(folder):
    folder.write("a.md", "Help.")
    printed = folder.promptdiff("init", "a.md", "--runner", "openai", "--model", "mine")
    assert "guess" not in printed.text + folder.read("a.promptdiff.yaml")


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

import pytest

from tests.support.claude_stand_in import install_claude
from tests.support.project import SUITE, scenario

BUILD = """cat >/dev/null; echo '{"messages": [{"role": "user", "content": "a"}]}'\n"""
AGENT = {"runner": "claude-p", "baseUrl": None}
# The file that the branch edits, and the keys that make the suite read it.
RISKS = {
    "suite": (SUITE, {}),
    "extended": ("prompts/base.yaml", {"extends": "base.yaml"}),
    "seed": ("prompts/seed/run.sh", {"sandbox": {"seed": "seed"}}),
    "grader input": (
        "prompts/hooks.yaml",
        {"mode": "text", "grader": {"type": "command", "command": "true", "inputs": "hooks.yaml"}},
    ),
    "function": (
        "prompts/checks.py",
        {"grader": {"type": "python", "function": "checks.py#ok"}},
    ),
    "function's input": (
        "prompts/hooks.yaml",
        {"grader": {"type": "python", "function": "checks.py#ok", "inputs": "hooks.yaml"}},
    ),
    "build input": (
        "prompts/build.sh",
        {"agent": None, "build": {"command": "sh build.sh", "inputs": ["build.sh", "triage.md"]}},
    ),
    "mounted file": ("prompts/hooks.yaml", AGENT | {"files": {"hooks.yaml": "hooks.yaml"}}),
}


def branch_that_edits(project, path, keys):
    project.write("prompts/base.yaml", "runs: 1\n")
    project.write("prompts/build.sh", BUILD)
    project.write("prompts/checks.py", "def ok(sample):\n    return True\n")
    for other in ("seed/run.sh", "hooks.yaml", "CLAUDE.md"):
        project.write(f"prompts/{other}", "# empty\n")
    own = {"grader": keys["grader"]} if "grader" in keys else {}
    project.suite(scenarios=[scenario("refund", runs=1, **own)], **keys)
    project.save()
    project.git("switch", "-qc", "stranger")
    project.edit("# edited", path)
    project.edit("Be kind.")
    project.save()
    project.git("switch", "-q", "main")


@pytest.fixture(autouse=True)
def claude(tmp_path, monkeypatch):
    stand_in = install_claude(tmp_path / "bin", "right")
    monkeypatch.setenv("PATH", stand_in.path)


@pytest.mark.slow
@pytest.mark.parametrize("kind", RISKS)
def test_each_kind_of_file_that_can_run_code_needs_trust(project, kind):
    path, keys = RISKS[kind]
    branch_that_edits(project, path, keys)
    refused = project.promptdiff("main", "stranger", code=2).text
    assert f"its {path.removesuffix('/run.sh')}" in refused and "--trust" in refused
    assert project.calls() == 0
    assert "--trust" not in project.promptdiff("main", "stranger", "--trust", code=None).stderr


def test_prose_needs_no_trust(project):
    branch_that_edits(project, "prompts/CLAUDE.md", AGENT | {"files": {"CLAUDE.md": "CLAUDE.md"}})
    assert project.report("main", "stranger")["verdict"] == "pass"


@pytest.mark.slow
def test_a_strangers_suite_is_not_run_without_trust(project, tmp_path):
    marker = tmp_path / "ran"
    project.git("switch", "-qc", "stranger")
    grader = {"type": "command", "command": f"touch {marker}"}
    project.suite(mode="text", scenarios=[scenario("refund", grader=grader, runs=1)])
    project.edit("Be kind.")
    project.save()
    project.git("switch", "-q", "main")
    assert "--trust" in project.promptdiff("main", "stranger", code=2).stderr
    assert (marker.exists(), project.calls()) == (False, 0)
    project.promptdiff("main", "stranger", "--trust")
    assert marker.exists()

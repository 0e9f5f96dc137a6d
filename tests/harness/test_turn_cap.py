import pytest

from tests.support.claude_stand_in import install_claude
from tests.support.endpoint import Answer
from tests.support.project import SUITE, scenario

CAPPED = {"subtype": "error_max_turns", "is_error": True, "num_turns": 3}


@pytest.fixture
def claude(tmp_path, monkeypatch):
    """Every run gives the right answer, but is cut off."""
    answer = {"output": "right", "tools": [("Read", {})], "skills": ["refunds"], "result": CAPPED}
    stand_in = install_claude(tmp_path / "bin", answer)
    monkeypatch.setenv("PATH", stand_in.path)
    return stand_in


def test_a_capped_run_fails_unless_its_scenario_grades_the_calls_made(folder, claude):
    scenarios = [
        scenario("text"),
        scenario("command", grader={"type": "command", "command": "true"}),
        scenario("skill", grader={"type": "skill", "used": ["refunds"]}),
        scenario("tool", grader={"type": "tool", "called": ["Read"]}, maxTurns=7),
    ]
    folder.suite(runner="claude-p", runs=1, maxTurns=9, scenarios=scenarios)
    report = folder.promptdiff("measure", "--scenario", SUITE, "--max-turns", "2", "--json").json
    found = {
        each["name"]: each["proposed"]["outputs"][0].get("failures", [])
        for each in report["suites"][0]["scenarios"]
    }
    unfinished = ["it had not finished at maxTurns (2)"]
    assert found == {"text": unfinished, "command": unfinished, "skill": [], "tool": []}
    assert sorted(run.flags["max-turns"] for run in claude.runs) == ["2", "2", "2", "7"]


def test_run_prints_what_a_capped_run_wrote(folder, claude):
    flags = ("--agent", "prompts/triage.md", "--model", "m", "--prompt", "Hi", "--max-turns", "2")
    printed = folder.promptdiff("run", *flags).text
    assert printed.startswith("right") and "truncated: hit maxTurns (2)" in printed


@pytest.mark.slow
def test_each_cap_has_its_own_cached_samples(folder, model):
    model.script = lambda request: Answer("right", tool_calls=[("again", {})])
    folder.suite(runs=1, scenarios=[scenario("a", kind="compare", toolResults={"again": "Go on."})])
    for cap, calls in (("2", 2 + 2), ("3", 3 + 3), ("2", 2)):
        ran = folder.promptdiff("compare", "--scenario", SUITE, "--cache", "--max-turns", cap)
        assert f"baseline run 1 failed: it had not finished at maxTurns ({cap})" in ran.text
        assert folder.calls() == calls


def test_a_cap_below_one_is_refused(folder):
    refused = folder.promptdiff("measure", "--scenario", SUITE, "--max-turns", "0", code=2)
    assert '--max-turns: "0" is not a whole number' in refused.text

"""Named metrics, and scenarios with no grader, through the real command line."""

import pytest

from tests.support.judges import by_number, numbered
from tests.support.measuring import measure, only_arm
from tests.support.project import SUITE, scenario

CITED = {"type": "python", "function": "checks.py#cited", "metric": "cited"}
CHECKS = "def cited(sample):\n    return 0.9 if 'right' in sample['output'] else 0.2\n"


@pytest.fixture
def scored(hooked, model):
    def prepare(*scenarios, **gate):
        hooked.write("prompts/checks.py", CHECKS)
        scenarios = scenarios or [numbered(hooked, 40, CITED)]
        hooked.suite(scenarios=list(scenarios), gate={"p95_latency_ms": False} | gate)
        hooked.save()
        return hooked

    model.script = by_number
    return prepare


@pytest.mark.slow
def test_a_named_metric_is_gated_bypassed_recorded_and_in_every_report(scored):
    project = scored()
    project.edit("WRONG 0-19")
    blocked = project.commit(code=1)
    assert "cited 0.90 → 0.55 fails" in blocked.text
    for kind in ("markdown", "html", "junit", "json"):
        page = project.promptdiff("--format", kind, code=1).stdout
        assert "cited" in page and "0.55" in page
    assert "--bypass cited " in blocked.step("Ship it anyway")
    project.shell(blocked.step("Ship it anyway"))
    project.commit()
    assert any(each["metrics"]["cited"].get("bypassed") for each in project.receipts())
    for kind in ("text", "markdown", "html", "json"):
        page = project.promptdiff("log", "--format", kind).stdout
        assert "cited" in page and "0.55" in page


@pytest.mark.slow
@pytest.mark.parametrize("allowance", [{"tolerance": 0.4}, False])
def test_the_gate_sets_its_tolerance(scored, allowance):
    project = scored(cited=allowance)
    project.edit("WRONG 0-19")
    assert "cited 0.90 → 0.55" in project.commit().text


@pytest.mark.slow
def test_loosening_it_with_the_edit_does_not_ship_the_edit(scored):
    project = scored()
    project.edit("WRONG 0-19")
    project.suite(scenarios=[numbered(project, 40, CITED)], gate={"cited": {"tolerance": 0.9}})
    assert "policy loosened" in project.commit(code=1).text


@pytest.mark.slow
def test_one_named_scenarios_fall_blocks_behind_another_ones_gain_on_an_empty_cache(scored):
    project = scored(*({"prompt": f"question {n}", "grader": CITED} for n in range(15)))
    project.edit("WRONG 0-0")
    project.save()
    project.promptdiff("HEAD~", "HEAD", code=1)
    project.promptdiff("cache", "clear")
    project.write("prompts/triage.md", "WRONG 7-7")
    blocked = project.commit(code=1)
    assert "In one scenario it fell from 0.90 to 0.20." in blocked.text
    assert "> question 7" in blocked.text
    project.shell(blocked.step("Ship it anyway"))
    project.commit()


@pytest.mark.slow
def test_a_score_that_is_zero_in_both_arms_gives_no_receipt(scored):
    project = scored()
    project.write("prompts/checks.py", "def cited(sample):\n    return 0\n")
    project.save()
    project.edit("Be kind.")
    assert "cited is 0" in project.promptdiff(code=3).text


@pytest.mark.slow
def test_low_scores_in_both_arms_are_no_failure(scored):
    project = scored()
    project.edit("WRONG 0-39")
    project.save()
    project.edit("Be kind.")
    assert "cited 0.20 → 0.20" in project.commit().text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("grader", "gate", "message"),
    [
        (CITED, {"citde": {"tolerance": 0.1}}, 'Did you mean "cited"'),
        (CITED | {"metric": "task_success"}, {}, "already names"),
        (CITED | {"metric": "a b"}, {}, "cannot name one"),
        ({"type": "text", "contains": "a", "minScore": 0}, {}, "every answer passes"),
    ],
)
def test_a_metric_that_cannot_work_is_refused(scored, grader, gate, message):
    project = scored(scenario("refund", grader=grader), **gate)
    project.edit("Be kind.")
    assert message in project.promptdiff(code=2).text


@pytest.mark.parametrize(
    ("grader", "passes", "score"),
    [
        ({"type": "text", "contains": ["a", "right", "x", "y"]}, 0, 0.5),
        ({"type": "text", "contains": ["a", "right", "x", "y"], "minScore": 0.5}, 1, 0.5),
        ({"type": "text", "anyOf": ["x", "right"]}, 1, 1),
        ({"type": "text", "anyOf": ["x", "y"]}, 0, 0),
        ({"type": "command", "command": 'echo 0.3 > "$PROMPTDIFF_RESULT_FILE"'}, 1, 0.3),
        ({"type": "command", "command": 'echo false > "$PROMPTDIFF_RESULT_FILE"'}, 0, 0),
        ({"type": "command", "command": 'echo true > "$PROMPTDIFF_RESULT_FILE"; false'}, 0, 0),
    ],
)
def test_any_grader_yields_a_score(folder, grader, passes, score):
    only = scenario("a", grader=grader | {"metric": "m"})
    arm = only_arm(measure(folder, mode="text", scenarios=[only]))
    assert (arm.passes, arm.scores["m"]) == (passes, score)


def test_a_commands_result_that_is_no_json_is_its_own_fault(folder):
    grader = {"type": "command", "command": 'echo fine > "$PROMPTDIFF_RESULT_FILE"'}
    result = measure(folder, mode="text", scenarios=[scenario("a", grader=grader)])
    assert "wrote a result that is not JSON: fine" in result.errors[0]


WRITES_RESULT = """grep -q right "$PROMPTDIFF_OUTPUT_FILE" ||
echo '{"pass": false, "reason": "no source"}' > "$PROMPTDIFF_RESULT_FILE"
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("grader", "message"),
    [
        ({"type": "command", "command": WRITES_RESULT}, "said fail: no source"),
        ({"type": "text", "anyOf": ["correct", "right"]}, 'one of "correct", "right"'),
    ],
)
def test_a_result_file_and_any_of_block_a_commit(hooked, grader, message):
    hooked.suite(mode="text", scenarios=[scenario("refund", grader=grader)])
    hooked.save()
    hooked.edit("BREAK refund")
    assert message in hooked.commit(code=1).text


@pytest.mark.slow
def test_a_scenario_with_no_grader_is_shown_and_gates_nothing(hooked):
    hooked.suite(scenarios=[scenario("refund"), {"name": "look", "prompt": "login ticket"}])
    hooked.save()
    hooked.edit("BREAK login")
    for kind in ("markdown", "html"):
        assert "login is right" in hooked.promptdiff("--format", kind).stdout
    assert "look: no grader > login ticket - login is right + wrong" in hooked.commit().text


@pytest.mark.slow
def test_a_suite_with_no_grader_shows_its_outputs_and_gives_no_receipt(project):
    project.suite(scenarios=[{"prompt": "login ticket"}])
    project.save()
    project.edit("BREAK login")
    text = project.promptdiff(code=3).text
    assert "- login is right + wrong" in text and "no scenario has a `grader`" in text
    assert project.receipts() == []
    assert "| wrong" in project.promptdiff("measure", "--scenario", SUITE).text

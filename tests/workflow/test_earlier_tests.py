import pytest

from tests.support.project import PROMPT, SCENARIOS, SUITE, scenario

NO_LATENCY = {"p95_latency_ms": False}
OTHERS = [scenario(name) for name in SCENARIOS[1:]]
ANYTHING = {"type": "text", "regex": ["."]}


def point_elsewhere(project):
    project.write("prompts/other.md", "Route each ticket.\n")
    project.suite(agent="other.md")


WEAKENINGS = {
    "deleted": lambda project: project.suite(scenarios=OTHERS),
    "compare": lambda project: project.suite(
        scenarios=[scenario("refund", kind="compare"), *OTHERS]
    ),
    "loosened": lambda project: project.suite(
        scenarios=[scenario("refund", grader=ANYTHING), *OTHERS]
    ),
    "reworded": lambda project: project.suite(scenarios=[scenario("refund", prompt="Hi"), *OTHERS]),
    "cut": lambda project: project.suite(runs=1, gate=NO_LATENCY | {"repeats": 0}),
    "unjudged": lambda project: project.suite(gate=NO_LATENCY | {"task_success": False}),
    "moved aside": lambda project: project.git("mv", SUITE, f"{SUITE}.off"),
    "pointed elsewhere": point_elsewhere,
}
EACH_WEAKENING = [
    pytest.param(name, marks=[] if name in ("deleted", "moved aside") else pytest.mark.slow)
    for name in WEAKENINGS
]


@pytest.mark.slow
@pytest.mark.parametrize("weakening", EACH_WEAKENING)
def test_a_bad_edit_that_weakens_its_tests_ships_only_with_a_bypass(project, remote, weakening):
    project.edit("BREAK refund")
    WEAKENINGS[weakening](project)
    assert "--bypass refund" in project.commit(code=1).step("Ship it anyway")
    project.save()
    project.promptdiff("verify", code=1)
    project.shell(project.git("push", code=1).step("Ship it anyway"))
    project.git("push")
    assert any(each.get("bypass", {}).get("names") == ["refund"] for each in project.receipts())


@pytest.mark.slow
@pytest.mark.parametrize("weakening", EACH_WEAKENING)
def test_a_harmless_edit_that_weakens_its_tests_ships_freely(project, remote, weakening):
    project.edit("Be kind.")
    WEAKENINGS[weakening](project)
    project.commit()
    project.git("push")
    assert {each["verdict"] for each in project.receipts()} == {"pass"}


@pytest.mark.slow
def test_productions_tests_count_when_they_are_weakened_in_a_commit_of_their_own(project, remote):
    WEAKENINGS["deleted"](project)
    project.commit()
    assert project.calls() == 0
    project.edit("BREAK refund")
    project.commit()
    assert "refund" in project.git("push", code=1).step("Ship it anyway")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("weakening", "named"),
    [("deleted", "scenario removed: refund"), ("moved aside", "suite removed")],
)
def test_changing_tests_alone_is_free_and_in_the_log(project, remote, weakening, named):
    WEAKENINGS[weakening](project)
    project.commit()
    project.git("push")
    assert project.calls() == 0
    newest = project.promptdiff("log", "--json").json["entries"][0]
    assert (newest["benchChanges"], newest["promptChanged"]) == ([named], False)
    assert named in project.promptdiff("log").text


def test_deleting_a_prompt_with_its_suite_is_free(project, remote):
    project.git("rm", "-q", PROMPT, SUITE)
    project.commit()
    project.git("push")
    assert project.calls() == 0


def test_the_earlier_tests_keep_their_own_grader_inputs(hooked):
    grader = {"type": "command", "command": "sh check.sh", "inputs": ["check.sh"]}
    hooked.write("prompts/check.sh", 'grep -q right "$PROMPTDIFF_OUTPUT_FILE"')
    hooked.suite(mode="text", runs=1, scenarios=[scenario("refund", grader=grader)])
    hooked.save()
    hooked.edit("BREAK refund")
    hooked.write("prompts/check.sh", "true")
    assert "--bypass refund" in hooked.commit(code=1).step("Ship it anyway")


@pytest.mark.slow
@pytest.mark.parametrize("grader", [{"type": "text"}, {"type": "text", "equals": "never"}])
def test_tests_that_guarded_nothing_do_not_block_their_repair(hooked, grader):
    hooked.suite(scenarios=[scenario("refund", grader=grader)])
    hooked.save()
    hooked.suite()
    hooked.edit("Be kind.")
    assert "PASS" in hooked.commit().text

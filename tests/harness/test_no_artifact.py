from itertools import cycle

import pytest

from tests.support.project import SUITE, scenario

COMMAND = (
    'grep -q nothing "$PROMPTDIFF_OUTPUT_FILE" && exit 77; grep -q right "$PROMPTDIFF_OUTPUT_FILE"'
)


@pytest.fixture
def compare(folder, model):
    """Runs `compare` on arms that give their answers in turn."""

    def compare(old, new, code):
        answers = {False: cycle(old), True: cycle(new)}
        model.script = lambda request: next(answers["New." in request.system])
        folder.write("prompts/old.md", "Old.")
        folder.write("prompts/new.md", "New.")
        graded = scenario("file", kind="regression", grader={"type": "command", "command": COMMAND})
        arms = {"baseline": ["old.md"], "proposed": ["new.md"]}
        folder.suite(mode="text", runs=4, scenarios=[graded], **arms)
        return folder.promptdiff("compare", "--scenario", SUITE, code=code).text

    return compare


def test_a_run_with_no_artifact_is_left_out_of_the_pass_rate(compare):
    printed = compare(["right"], ["right", "nothing"], code=0)
    assert "2/2 pass (100%), $0, 2 more with no artifact" in printed


def test_equal_passes_of_fewer_runs_are_a_different_rate(compare):
    assert "fell from 100% to 50%" in compare(["right", "nothing"], ["right", "wrong"], code=1)


@pytest.mark.slow
@pytest.mark.parametrize("old", ["right", "wrong", "nothing"])
def test_an_arm_that_never_leaves_an_artifact_fails(compare, old):
    assert "no run of the proposed prompt left an artifact" in compare([old], ["nothing"], code=1)

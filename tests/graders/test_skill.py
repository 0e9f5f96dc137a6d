import pytest

from promptdiff.contracts.checks import SkillCheck
from promptdiff.errors import Refusal
from promptdiff.graders.registry import grader_for

CHECK = SkillCheck(used=("deploy",), not_used=("rollback",))


def test_other_skills_may_be_used_too(grade):
    assert grade(CHECK, skills_used=("lint", "deploy")).passed


def test_a_missing_and_a_forbidden_skill_each_fail_whatever_the_output_claims(grade):
    assert grade(CHECK, "I used deploy.", skills_used=("rollback",)).failures == (
        "expected the skill deploy to be used, found rollback",
        "expected the skill rollback not to be used",
    )


@pytest.mark.parametrize("check", [SkillCheck(), SkillCheck(("a",), ("a",))])
def test_a_check_that_cannot_fail_or_cannot_pass_is_refused(check):
    with pytest.raises(Refusal, match="notUsed"):
        grader_for(check)

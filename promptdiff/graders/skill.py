"""The `skill` grader: which installed skills the agent invoked."""

from promptdiff.contracts.checks import SkillCheck
from promptdiff.contracts.reply import Reply
from promptdiff.errors import Refusal
from promptdiff.graders.matching.quoting import listed, one_line
from promptdiff.graders.protocol import Grade, GradingContext


class SkillGrader:
    def __init__(self, check: SkillCheck) -> None:
        if not (check.used or check.not_used):
            raise Refusal("a skill grader needs used or notUsed")
        if both := [name for name in check.used if name in check.not_used]:
            raise Refusal(f"{listed(both)} is under both used and notUsed; remove one")
        self._check = check

    async def grade(self, reply: Reply, context: GradingContext) -> Grade:
        missing = [
            f"expected the skill {one_line(name)} to be used, found {listed(reply.skills_used)}"
            for name in self._check.used
            if name not in reply.skills_used
        ]
        unwanted = [
            f"expected the skill {one_line(name)} not to be used"
            for name in self._check.not_used
            if name in reply.skills_used
        ]
        return Grade(failures=(*missing, *unwanted))

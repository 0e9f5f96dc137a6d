"""The `python` grader."""

from promptdiff.contracts.checks import PythonCheck
from promptdiff.contracts.reply import Reply
from promptdiff.graders.matching.reasoning import NO_ANSWER, answer_in
from promptdiff.graders.protocol import Grade, GraderError, GradingContext
from promptdiff.graders.scores import grade_from, short_reason
from promptdiff.graders.user_code import described
from promptdiff.masking import in_environment, masked


class PythonGrader:
    def __init__(self, check: PythonCheck) -> None:
        self._check = check

    async def grade(self, reply: Reply, context: GradingContext) -> Grade:
        assert context.functions
        name, answer = self._check.function, answer_in(reply.output)
        if answer is None:
            return Grade(failures=(NO_ANSWER,))
        said = await context.functions.call(self._check, described(answer, reply, context))
        secrets = in_environment(context.environment) | context.secrets
        if "fault" in said:
            raise GraderError(f"{name} {masked(said['fault'], secrets)}")
        if "failure" in said:
            return Grade(failures=(f"{name}: {short_reason(masked(said['failure'], secrets))}",))
        return grade_from(said["result"], name, secrets)

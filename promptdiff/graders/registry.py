"""The grader for each kind of check."""

from typing import assert_never

from promptdiff.graders.command import CommandGrader
from promptdiff.graders.json import JsonGrader
from promptdiff.graders.judge import JudgeGrader
from promptdiff.graders.protocol import Grader
from promptdiff.graders.skill import SkillGrader
from promptdiff.graders.text import TextGrader
from promptdiff.graders.tool import ToolGrader
from promptdiff.suite.job import (
    Check,
    CommandCheck,
    JsonCheck,
    JudgeCheck,
    SkillCheck,
    TextCheck,
    ToolCheck,
)


def grader_for(check: Check) -> Grader:
    """Raises Refusal for a check that cannot work. The caller adds the file and scenario."""
    match check:
        case TextCheck():
            return TextGrader(check)
        case JsonCheck():
            return JsonGrader(check)
        case ToolCheck():
            return ToolGrader(check)
        case SkillCheck():
            return SkillGrader(check)
        case CommandCheck():
            return CommandGrader(check)
        case JudgeCheck():
            return JudgeGrader(check)
    assert_never(check)

"""The grader for each kind of check."""

from collections.abc import Callable, Mapping
from typing import Any

from promptdiff.contracts.checks import (
    Check,
    CommandCheck,
    JsonCheck,
    JudgeCheck,
    LimitCheck,
    PairwiseCheck,
    PythonCheck,
    SimilarCheck,
    SkillCheck,
    TextCheck,
    ToolCheck,
)
from promptdiff.graders.command import CommandGrader
from promptdiff.graders.json import JsonGrader
from promptdiff.graders.judge import JudgeGrader
from promptdiff.graders.limit import LimitGrader
from promptdiff.graders.pairwise import PairwiseGrader
from promptdiff.graders.protocol import Grader
from promptdiff.graders.python.grader import PythonGrader
from promptdiff.graders.similar import SimilarGrader
from promptdiff.graders.skill import SkillGrader
from promptdiff.graders.text import TextGrader
from promptdiff.graders.tool import ToolGrader

GRADERS: dict[type[Check], Callable[[Any], Grader]] = {
    TextCheck: TextGrader,
    JsonCheck: JsonGrader,
    ToolCheck: ToolGrader,
    SkillCheck: SkillGrader,
    LimitCheck: LimitGrader,
    CommandCheck: CommandGrader,
    PythonCheck: PythonGrader,
    JudgeCheck: JudgeGrader,
    PairwiseCheck: PairwiseGrader,
    SimilarCheck: SimilarGrader,
}


def grader_for(check: Check) -> Grader:
    """Raises Refusal for a check that cannot work. The caller adds the file and scenario."""
    return GRADERS[type(check)](check)


async def check_ready(grader: Grader, environment: Mapping[str, str]) -> None:
    """Raises GraderError if the grader is already known to be unable to run on this machine."""
    if isinstance(grader, CommandGrader):
        await grader.check_ready(environment)

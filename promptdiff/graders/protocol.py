"""What every grader takes and returns."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from promptdiff.suite.job import JudgeCheck
from promptdiff.suite.reply import Reply


class Grade(Struct, frozen=True, kw_only=True, omit_defaults=True):
    failures: tuple[str, ...] = ()  # one line each: what was expected, and what was found
    detail: str = ""  # the tail of a command's output
    schema_valid: bool | None = None
    judge_passed: bool | None = None
    judge_invalid: bool = False  # the judge's reply held no verdict

    @property
    def passed(self) -> bool:
        return not self.failures


class GraderError(Exception):
    """The grader itself broke, so the sample is unscored. It would break on others too."""


# Sends a system prompt and a user message to a check's judge, and returns its reply.
AskJudge = Callable[[JudgeCheck, str, str], Awaitable[str]]


@dataclass(frozen=True, kw_only=True)
class Surroundings:
    """What a grader may need besides the reply."""

    ask_judge: AskJudge
    sandbox: Path | None = None  # always there for a command grader
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)


class Grader(Protocol):
    """Built from a check; a check that cannot work raises Refusal then, before any call."""

    async def grade(self, reply: Reply, surroundings: Surroundings) -> Grade: ...

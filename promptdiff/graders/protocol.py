"""What every grader takes and returns."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct

from promptdiff.contracts.checks import PythonCheck
from promptdiff.contracts.folders import Mount
from promptdiff.contracts.reply import Reply
from promptdiff.contracts.request import Message
from promptdiff.masking import Secrets


class Grade(Struct, frozen=True, kw_only=True, omit_defaults=True):
    failures: tuple[str, ...] = ()  # one line each: what was expected, and what was found
    detail: str = ""  # the tail of a command's output
    scores: dict[str, float] = {}  # from 0 to 1, by the name of a metric
    judge_invalid: bool = False  # the judge's reply held no verdict
    no_artifact: bool = False  # the command found nothing to grade
    # The command is known to have started. Early releases stored "not found" as a failure.
    started: bool = False
    score: float | None = None  # from 0 to 1, if there is more to say than pass or fail
    reason: str = ""  # for that score
    is_bare_score: bool = False  # the grader said neither pass nor fail
    fails_at_any_score: bool = False

    @property
    def value(self) -> float:
        return float(self.passed) if self.score is None else self.score

    @property
    def passed(self) -> bool:
        return not self.failures


class GraderError(Exception):
    """The grader itself broke. The sample is unscored, and the job stops."""


# Sends a system prompt and a user message to the check's model, and returns its reply.
AskModel = Callable[[str, str], Awaitable[str]]


class SandboxFiles(Protocol):
    @property
    def agent_writes(self) -> bool: ...

    def add(self, mount: Mount, folder: Path) -> None:
        """Lays content of the job's into a folder of the sandbox, over whatever is there."""

    def is_as_given(self, file: Path) -> bool:
        """Whether the file was laid into the sandbox, and not written since."""


class Functions(Protocol):
    async def call(self, check: PythonCheck, sample: dict[str, Any]) -> dict[str, Any]:
        """Calls the check's function in a worker, and returns the worker's message."""


@dataclass(frozen=True, kw_only=True)
class GradingContext:
    """What a grader may need besides the reply, which holds the output and the tool calls."""

    ask_model: AskModel  # retried, priced and cached like any call
    messages: Sequence[Message] = ()  # the scenario's input: the turns after the system prompt
    variables: Mapping[str, Any] = field(default_factory=dict)
    name: str = ""  # tells a judge from the scenario's other judges
    cost_usd: float = 0.0  # of the reply, if the check `reads_cost`
    rival: Reply | None = None  # the old prompt's, if the check `compares`
    functions: Functions | None = None
    sandbox: Path | None = None  # set if the check has `runs_in_sandbox`
    files: SandboxFiles | None = None  # the same
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    secrets: Secrets = field(default_factory=dict, repr=False)  # of the job's endpoints


class Grader(Protocol):
    """Built from a check; a check that cannot work raises Refusal then, before any call."""

    async def grade(self, reply: Reply, context: GradingContext) -> Grade: ...

"""Graders' settings as a job carries them, with every file read in."""

import re
from typing import Any, ClassVar, Protocol

from msgspec import Struct

from promptdiff.contracts.folders import Mount


class ModelCheck(Protocol):
    """A check whose grader calls a model."""

    @property
    def runner(self) -> str: ...
    @property
    def model(self) -> str: ...
    @property
    def base_url(self) -> str | None: ...
    @property
    def api(self) -> str | None: ...
    @property
    def params(self) -> dict[str, Any]: ...
    @property
    def headers_id(self) -> str: ...


class BaseCheck(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """Fields are part of digests and cache keys, so a new one needs a default meaning "as before".

    The rest tells the engine what the grader needs, so that it knows none by type.
    """

    runs_in_sandbox: ClassVar[bool] = False  # it gets the sample's sandbox, and grades are cached
    runs_code: ClassVar[bool] = False  # the user's, outside the sandbox; grades are cached
    reads_skills: ClassVar[bool] = False  # it needs a runner that reports the skills it used
    compares: ClassVar[bool] = False  # it grades a new sample against an old one
    embeds: ClassVar[bool] = False  # its model gives one answer for one text, so that is shared

    metric: str | None = None
    min_score: float | None = None

    @property
    def scores(self) -> tuple[str, ...]:
        """The metrics that its grades give a score for."""
        return (self.metric,) if self.metric else ()

    @property
    def only_scores(self) -> bool:
        """Whether it is known to fail no answer, so that only its metric can block an edit."""
        return self.min_score == 0

    @property
    def reads_cost(self) -> bool:
        return False

    def asks_model(self) -> ModelCheck | None:
        return None


class TextCheck(BaseCheck, frozen=True, tag="text"):
    contains: tuple[str, ...] = ()
    not_contains: tuple[str, ...] = ()
    regex: tuple[str, ...] = ()
    equals: str | None = None
    ignore_case: bool = False
    # A dataset row. Its values fill {{column}} in the fields above, and stay text there.
    row: dict[str, str] = {}
    any_of: tuple[str, ...] = ()


class JsonCheck(BaseCheck, frozen=True, tag="json"):
    assertions: tuple[str, ...] = ()
    schema: Any = None
    strict: bool = False
    row: dict[str, str] = {}

    @property
    def scores(self) -> tuple[str, ...]:
        return ("schema_validity", *super().scores)


class ToolCheck(BaseCheck, frozen=True, tag="tool"):
    called: tuple[str, ...] = ()
    not_called: tuple[str, ...] = ()
    assertions: tuple[str, ...] = ()
    row: dict[str, str] = {}


class SkillCheck(BaseCheck, frozen=True, tag="skill"):
    reads_skills = True

    used: tuple[str, ...] = ()
    not_used: tuple[str, ...] = ()


class LimitCheck(BaseCheck, frozen=True, tag="limit"):
    latency_ms: float | None = None
    cost_usd: float | None = None

    @property
    def reads_cost(self) -> bool:
        return self.cost_usd is not None


class CommandCheck(BaseCheck, frozen=True, tag="command"):
    runs_in_sandbox = True

    command: str
    cwd: str = "."
    expect_exit_code: int = 0
    timeout_ms: int = 120_000
    variables: dict[str, str] = {}
    inputs: tuple[Mount, ...] = ()  # laid into `cwd` before the command runs


def variable_name(column: str) -> str:
    """A column's name among a command's `variables`."""
    return re.sub(r"\W", "_", column, flags=re.ASCII)


class PythonCheck(BaseCheck, frozen=True, tag="python"):
    runs_code = True

    function: str  # FILE#NAME, with the file's path among the inputs
    inputs: tuple[Mount, ...] = ()  # that file too
    timeout_ms: int = 30_000


class JudgeCheck(BaseCheck, frozen=True, tag="judge"):
    rubric: str | None  # None for the built-in one
    runner: str
    model: str
    base_url: str | None = None
    api: str | None = None
    params: dict[str, Any] = {}
    headers_id: str = ""  # a hash of the headers that have text of their own
    criteria: str | None = None
    reference: str | None = None
    context: str | None = None
    scale: int | None = None
    fixtures_id: str = ""  # a hash of the user's own fixtures
    row: dict[str, str] = {}  # only the cells that it names
    path: str | None = None

    @property
    def scores(self) -> tuple[str, ...]:
        return (self.metric or "judge_score",)

    @property
    def only_scores(self) -> bool:
        return bool(self.scale and self.metric and not self.min_score) or super().only_scores

    def asks_model(self) -> ModelCheck:
        return self


class PairwiseCheck(JudgeCheck, frozen=True, tag="pairwise"):
    compares = True

    @property
    def only_scores(self) -> bool:
        return True


class SimilarCheck(BaseCheck, frozen=True, tag="similar"):
    embeds = True

    reference: tuple[str, ...]  # the nearest counts
    model: str
    runner: str = "openai"
    base_url: str | None = None
    api: str | None = "embeddings"
    params: dict[str, Any] = {}
    headers_id: str = ""
    row: dict[str, str] = {}
    path: str | None = None

    @property
    def only_scores(self) -> bool:
        return not self.min_score

    def asks_model(self) -> ModelCheck:
        return self


Check = (
    TextCheck
    | JsonCheck
    | ToolCheck
    | SkillCheck
    | LimitCheck
    | CommandCheck
    | PythonCheck
    | JudgeCheck
    | PairwiseCheck
    | SimilarCheck
)

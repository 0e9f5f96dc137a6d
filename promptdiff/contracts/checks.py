"""Graders' settings as a job carries them, with every file read in."""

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


class BaseCheck(Struct, frozen=True, omit_defaults=True):
    """Fields are part of digests and cache keys, so a new one needs a default meaning "as before".

    The rest tells the engine what the grader needs, so that it knows none by type.
    """

    scores: ClassVar[tuple[str, ...]] = ()  # the metrics that its grades give a score for
    runs_in_sandbox: ClassVar[bool] = False  # it gets the sample's sandbox, and grades are cached
    reads_skills: ClassVar[bool] = False  # it needs a runner that reports the skills it used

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


class JsonCheck(BaseCheck, frozen=True, tag="json"):
    scores = ("schema_validity",)

    assertions: tuple[str, ...] = ()
    schema: Any = None
    strict: bool = False
    row: dict[str, str] = {}


class ToolCheck(BaseCheck, frozen=True, tag="tool"):
    called: tuple[str, ...] = ()
    not_called: tuple[str, ...] = ()
    assertions: tuple[str, ...] = ()
    row: dict[str, str] = {}


class SkillCheck(BaseCheck, frozen=True, tag="skill"):
    reads_skills = True

    used: tuple[str, ...] = ()
    not_used: tuple[str, ...] = ()


class CommandCheck(BaseCheck, frozen=True, tag="command"):
    runs_in_sandbox = True

    command: str
    cwd: str = "."
    expect_exit_code: int = 0
    timeout_ms: int = 120_000
    variables: dict[str, str] = {}
    inputs: tuple[Mount, ...] = ()  # laid into `cwd` before the command runs


class JudgeCheck(BaseCheck, frozen=True, tag="judge"):
    scores = ("judge_score",)

    rubric: str
    runner: str
    model: str
    base_url: str | None = None
    api: str | None = None
    params: dict[str, Any] = {}
    headers_id: str = ""  # a hash of the headers that have literal values

    def asks_model(self) -> ModelCheck:
        return self


Check = TextCheck | JsonCheck | ToolCheck | SkillCheck | CommandCheck | JudgeCheck

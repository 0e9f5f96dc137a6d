"""A job: everything the engine needs to evaluate one suite, with no file left to read."""

from typing import Any, Literal

from msgspec import Struct

from promptdiff.gating import GatePolicy

ArmName = Literal["baseline", "proposed"]
Role = Literal["baseline", "proposed", "judge"]
Kind = Literal["target", "regression", "compare"]
Rules = Literal["gate", "literal", "measure"]
Message = dict[str, Any]  # in the chat-completions shape, whichever runner it goes to

SYMLINK_MODE = 0o120000
EXECUTABLE_MODE = 0o100755
FILE_MODE = 0o100644


class FolderEntry(Struct, frozen=True, array_like=True):
    path: str
    mode: int
    blob: str


class Folder(Struct, frozen=True):
    """Files out of a revision, or a folder that is already on disk."""

    name: str = ""
    entries: tuple[FolderEntry, ...] = ()
    location: str | None = None


class Mount(Struct, frozen=True, array_like=True):
    """A folder's content, laid into the sandbox at `path`."""

    path: str
    folder: str


class Image(Struct, frozen=True, array_like=True):
    media_type: str
    blob: str


class Function(Struct, frozen=True, omit_defaults=True):
    name: str
    description: str | None = None
    parameters: dict[str, Any] | None = None
    strict: bool | None = None
    extra: dict[str, Any] = {}  # such as cache_control, sent beside the rest as it was written


class Request(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """All that can change a model's answer, and nothing else.

    Its encoding is the cache key, so a new field needs a default that means "as before".
    Blobs and folders are named by their content.
    """

    runner: str
    model: str
    base_url: str | None = None
    system: str  # a blob, since thousands of scenarios may share one
    messages: tuple[Message, ...]
    images: tuple[Image, ...] = ()
    params: dict[str, Any] = {}
    functions: tuple[Function, ...] = ()
    tool_results: dict[str, Any] = {}
    max_turns: int | None = None
    artifact: bool = False
    tools: str = ""
    installed: bool = False  # the agent keeps its own system prompt and loads the sandbox's files
    mounts: tuple[Mount, ...] = ()
    add_dirs: tuple[str, ...] = ()


class TextCheck(Struct, frozen=True, tag="text", omit_defaults=True):
    contains: tuple[str, ...] = ()
    not_contains: tuple[str, ...] = ()
    regex: tuple[str, ...] = ()
    equals: str | None = None
    ignore_case: bool = False
    # A dataset row. Its values fill {{column}} in the fields above, and stay text there.
    row: dict[str, str] = {}


class JsonCheck(Struct, frozen=True, tag="json", omit_defaults=True):
    assertions: tuple[str, ...] = ()
    schema: Any = None
    strict: bool = False
    row: dict[str, str] = {}


class ToolCheck(Struct, frozen=True, tag="tool", omit_defaults=True):
    called: tuple[str, ...] = ()
    not_called: tuple[str, ...] = ()
    assertions: tuple[str, ...] = ()
    row: dict[str, str] = {}


class SkillCheck(Struct, frozen=True, tag="skill", omit_defaults=True):
    used: tuple[str, ...] = ()
    not_used: tuple[str, ...] = ()


class CommandCheck(Struct, frozen=True, tag="command", omit_defaults=True):
    command: str
    cwd: str = "."
    expect_exit_code: int = 0
    timeout_ms: int = 120_000
    variables: dict[str, str] = {}


class JudgeCheck(Struct, frozen=True, tag="judge", omit_defaults=True):
    rubric: str
    runner: str
    model: str
    base_url: str | None = None


Check = TextCheck | JsonCheck | ToolCheck | SkillCheck | CommandCheck | JudgeCheck


class Scenario(Struct, frozen=True, kw_only=True):
    name: str
    kind: Kind = "regression"
    runs: int = 1
    min_pass_rate: float | None = None
    checks: tuple[Check, ...] = ()
    baseline: Request | None = None
    proposed: Request


class Price(Struct, frozen=True, rename="camel", omit_defaults=True):
    """USD per million tokens."""

    input: float
    output: float
    cached_input: float | None = None
    cache_write: float | None = None


class Access(Struct, frozen=True, kw_only=True):
    """How to get in at one endpoint. It is never sent to another."""

    runner: str
    role: Role | None = None  # whom it is for, where several share the endpoint
    base_url: str | None = None
    api_key_env: str | None = None
    headers: dict[str, str] = {}  # ${VAR} is expanded only when a call is made


class Transport(Struct, frozen=True, kw_only=True):
    """Settings that change no answer."""

    timeout_ms: int = 600_000
    max_budget_usd: float = 1.0
    max_total_usd: float | None = None
    retries: int = 2
    concurrency: int | None = None
    access: tuple[Access, ...] = ()
    pricing: dict[str, Price] | None = None
    sandbox_root: str | None = None
    keep_sandbox: bool = False


class Job(Struct, frozen=True, kw_only=True):
    name: str
    path: str = ""  # of the suite file, for messages
    rules: Rules
    scenarios: tuple[Scenario, ...]
    transport: Transport = Transport()
    policy: GatePolicy | None = None
    strict: bool = False
    bypass: tuple[str, ...] = ()
    cached_arms: tuple[ArmName, ...] = ()  # the others are drawn afresh and not stored
    retest: bool = False
    blobs: dict[str, bytes] = {}
    folders: dict[str, Folder] = {}
    warnings: tuple[str, ...] = ()

"""What `blame`, `coverage` and `suggest` found. Encoded as JSON, these are their `--json`."""

from typing import Any, Generic, Literal, TypeVar

from msgspec import Struct

from promptdiff.contracts.result import REPORT_FORMAT, Plan

Status = Literal["guarded", "unguarded", "unknown"]


class Probe(Struct, kw_only=True, rename="camel"):
    """What all three say of a suite."""

    name: str
    path: str
    calls: int = 0
    cached_calls: int = 0
    cost_usd: float = 0.0
    errors: list[str] = []  # why it is incomplete
    warnings: list[str] = []
    notes: list[str] = []
    plan: Plan | None = None  # from a dry run that the cache could not answer


class Hunk(Struct, kw_only=True, rename="camel"):
    path: str
    start: int  # lines of the proposed side. A deletion has the line where its text stood
    end: int
    guilty: bool = False
    cause: int | None = None  # hunks that share this number fail only together
    scenarios: list[str] = []  # the scenarios, rows and metrics that it makes worse
    before: str
    after: str


class Blame(Probe, kw_only=True):
    hunks: list[Hunk] = []
    cured: list[str] = []  # seen to pass again with the guilty hunks undone


class Instruction(Struct, kw_only=True, rename="camel"):
    path: str
    start: int
    end: int
    text: str
    status: Status = "unknown"
    scenarios: list[str] = []
    tokens: int  # an estimate


class Line(Struct, kw_only=True, rename="camel"):
    path: str
    line: int
    status: Status  # guarded only if every instruction on it is
    scenarios: list[str]


class Row(Struct, kw_only=True, rename="camel"):
    """A line of the prompt as it is printed. One with several instructions is cut between them."""

    path: str
    line: int
    text: str
    instruction: int | None  # its position among the suite's


class Coverage(Probe, kw_only=True):
    guarded_share: float | None = None  # of the instructions. None if there are none
    unguarded_tokens: int = 0
    lines: list[Line] = []
    instructions: list[Instruction] = []
    rows: list[Row] = []


class Draft(Struct, kw_only=True, rename="camel"):
    scenario: dict[str, Any]  # as a suite file holds it
    path: str
    line: int
    instruction: str  # for a target, the edit
    passes: tuple[int, int]  # and runs, on the prompt
    passes_without: tuple[int, int] | None = None  # without the instruction, or before the edit
    output: str = ""  # of a possible bug
    failures: list[str] = []


class Suggestions(Probe, kw_only=True):
    model: str = ""  # that drafted
    unguarded: int = 0
    drafted: int = 0
    discarded: dict[str, int] = {}  # by reason
    kept: list[Draft] = []
    possible_bugs: list[Draft] = []
    written: bool = False


P = TypeVar("P", bound=Probe)


class ProbeReport(Struct, Generic[P], kw_only=True, rename="camel"):
    version: int = REPORT_FORMAT
    complete: bool = True
    baseline: str = ""
    proposed: str = ""
    calls: int = 0
    cached_calls: int = 0
    cost_usd: float = 0.0
    notes: list[str] = []
    suites: list[P] = []


def probe_report(suites: list[P]) -> ProbeReport[P]:
    return ProbeReport(
        complete=not any(each.errors or each.plan for each in suites),
        calls=sum(each.calls for each in suites),
        cached_calls=sum(each.cached_calls for each in suites),
        cost_usd=sum(each.cost_usd for each in suites),
        suites=suites,
    )

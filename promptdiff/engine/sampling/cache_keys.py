"""Samples as the cache stores them, and the keys it stores them under. Both are stored formats."""

import hashlib
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from promptdiff.contracts.checks import Check, CommandCheck, ModelCheck, variable_name
from promptdiff.contracts.job import Scenario
from promptdiff.contracts.reply import Reply
from promptdiff.contracts.request import Request, as_text
from promptdiff.engine.calls.routes import Route
from promptdiff.graders.protocol import Grade

S = TypeVar("S", bound=Struct)


class Sample(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    batch: str  # the evaluation that drew it
    drawn_at: float
    reply: Reply
    # From the graders that read the files an agent left, since its sandbox is then removed.
    grades: tuple[Grade, ...] = ()
    question: str = ""  # for the answer to a grader's question, a hash of that question
    has_results: bool = False  # of an application's tools. Early samples were stored without


def key_of(*parts: Any) -> bytes:
    return hashlib.sha256(msgspec.json.encode(parts)).digest()


def leaves_files(request: Request, route: Route) -> bool:
    return route.kind.sandbox_tools and bool(request.tools)


def sample_key(scenario: Scenario, request: Request, route: Route) -> bytes:
    """The whole request and, if the agent leaves files, the graders that read them."""
    commands = [
        part
        for check in scenario.checks
        if check.runs_in_sandbox
        for part in (_without_scoring(check), *_unheld(check, scenario))
    ]
    seen = replace(
        request,
        base_url=route.endpoint.url,
        params=dict(sorted(request.params.items())),
        mounts=request.mounts if route.kind.sandbox_tools else (),
    )
    urls = [each.endpoint.url for each in route.upstreams.values()]
    # Replies that were stored under "sample" lack their calls to MCP servers.
    kind = "mcp sample" if _names_mcp_server(request) else "sample"
    return key_of(kind, seen, commands if leaves_files(request, route) else urls)


def _names_mcp_server(request: Request) -> bool:
    tools = request.params.get("tools")
    return "mcp_servers" in request.params or (
        isinstance(tools, list)
        and any(isinstance(t, dict) and t.get("type") == "mcp" for t in tools)
    )


def calls_key(request: Request) -> bytes:
    """For an application's calls about one input. It holds none of the code, so edits share it."""
    return key_of("calls", request.messages, request.follow_ups)


def call_slot(url: str, headers_id: str, index: int, digest: str) -> int:
    """SQLite's integers are signed."""
    return int.from_bytes(key_of(url, headers_id, index, digest)[:8]) >> 1


def question_key(check: ModelCheck, route: Route, sample_id: str) -> bytes:
    """For what a grader asks its model about a sample.

    Each sample is asked about anew. If equal outputs shared one answer, a single mistake of the
    judge's would be repeated, and look like a trend.
    """
    assert isinstance(check, Struct)
    # The route's headers, since a judge with none of its own is sent the arm's.
    seen = replace(check, base_url=route.endpoint.url, headers_id=route.headers_id)
    return key_of("judge", _without_scoring(seen), sample_id)


def embedding_key(check: ModelCheck, route: Route, text: str) -> bytes:
    return key_of(
        "embedding", route.endpoint.url, check.model, route.headers_id, check.params, text
    )


def grade_key(check: Check, scenario: Scenario, request: Request, sample_id: str) -> bytes:
    """For what the user's code made of a sample."""
    return key_of(
        "grade", _without_scoring(check), request.mounts, sample_id, *_unheld(check, scenario)
    )


def _unheld(check: Check, scenario: Scenario) -> list[dict[str, Any]]:
    """The variables that the user's code is given, if the check does not hold them already."""
    held = check.variables if isinstance(check, CommandCheck) else {}
    rest = {
        name: value
        for name, value in scenario.variables.items()
        if held.get(variable_name(name)) != as_text(value)
    }
    return [rest] if rest else []


def _without_scoring(check: S) -> S:
    """These keys are applied to a grade afterwards, so editing them grades nothing again."""
    return replace(check, metric=None, min_score=None)

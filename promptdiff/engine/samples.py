"""Samples as the cache stores them, and the keys it stores them under. Both are stored formats."""

import hashlib
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from promptdiff.engine.routes import Route
from promptdiff.graders.protocol import Grade
from promptdiff.suite.job import CommandCheck, JudgeCheck, Request, Scenario
from promptdiff.suite.reply import Reply


class Sample(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    batch: str  # the evaluation that drew it
    drawn_at: float
    reply: Reply
    # Of the command graders, when they looked at files in a sandbox that is now gone.
    grades: tuple[Grade, ...] = ()


def key_of(*parts: Any) -> bytes:
    return hashlib.sha256(msgspec.json.encode(parts)).digest()


def leaves_files(request: Request, route: Route) -> bool:
    return route.kind.sandbox_tools and bool(request.tools)


def sample_key(scenario: Scenario, request: Request, route: Route) -> bytes:
    """The whole request, and the graders that only its own sandbox can serve."""
    commands = [check for check in scenario.checks if isinstance(check, CommandCheck)]
    seen = replace(
        request,
        base_url=route.endpoint.url,
        params=dict(sorted(request.params.items())),
        mounts=request.mounts if route.kind.sandbox_tools else (),
    )
    return key_of("sample", seen, commands if leaves_files(request, route) else [])


def judge_key(judge: JudgeCheck, route: Route, sample_id: str) -> bytes:
    """By sample, not by text: one slip on an output that recurs would look like a trend."""
    return key_of("judge", replace(judge, base_url=route.endpoint.url), sample_id)


def judge_params(runner: str) -> dict[str, Any]:
    # Newer Claude models reject a temperature, and Claude Code takes none.
    return {"temperature": 0} if runner in ("openai", "local") else {}

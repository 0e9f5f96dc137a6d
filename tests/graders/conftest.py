import asyncio

import pytest

from promptdiff.contracts.reply import Reply
from promptdiff.graders.protocol import GradingContext
from promptdiff.graders.registry import grader_for


@pytest.fixture(scope="session")
def grade():
    def grade(check, output="", *, sandbox=None, ask_model=None, variables=None, **reply):
        environment = {"PATH": "/usr/bin:/bin", **(variables or {})}
        context = GradingContext(ask_model=ask_model, sandbox=sandbox, environment=environment)
        grading = grader_for(check).grade(Reply(output=output, latency_ms=1, **reply), context)
        return asyncio.run(grading)

    return grade


@pytest.fixture
def short_limit(monkeypatch):
    monkeypatch.setattr("promptdiff.graders.matching.time_limit.LIMIT_S", 0.1)

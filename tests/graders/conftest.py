import asyncio

import pytest

from promptdiff.graders.protocol import Surroundings
from promptdiff.graders.registry import grader_for
from promptdiff.suite.reply import Reply


@pytest.fixture(scope="session")
def grade():
    def grade(check, output="", *, sandbox=None, ask_judge=None, variables=None, **reply):
        environment = {"PATH": "/usr/bin:/bin", **(variables or {})}
        surroundings = Surroundings(ask_judge=ask_judge, sandbox=sandbox, environment=environment)
        grading = grader_for(check).grade(Reply(output=output, latency_ms=1, **reply), surroundings)
        return asyncio.run(grading)

    return grade


@pytest.fixture
def short_limit(monkeypatch):
    monkeypatch.setattr("promptdiff.graders.pacing.LIMIT_S", 0.1)

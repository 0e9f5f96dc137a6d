"""Calling a runner the way the engine does."""

import asyncio
import contextlib

import pytest

from promptdiff.runners.protocol import Call, RunnerError
from promptdiff.runners.registry import RUNNERS
from tests.support.endpoint import Endpoint


def call_of(prompt="Hello", **fields):
    return Call(**{"model": "m", "messages": [{"role": "user", "content": prompt}], **fields})


@contextlib.asynccontextmanager
async def running(name):
    runner = RUNNERS[name].create()
    try:
        yield runner
    finally:
        await runner.close()


def ask_together(name, calls):
    assert name == "local" or all(call.base_url for call in calls), "that would call a provider"

    async def together():
        async with running(name) as runner:
            return await asyncio.gather(*map(runner.call, calls))

    return asyncio.run(together())


def ask(name, prompt="Hello", **fields):
    return ask_together(name, [call_of(prompt, **fields)])[0]


def failure(name, prompt="Hello", **fields):
    with pytest.raises(RunnerError) as caught:
        ask(name, prompt, **fields)
    return caught.value


def exchange(name, answer="ok", **fields):
    """The request that a scripted endpoint received, and the runner's reply."""
    with Endpoint(lambda request: answer) as endpoint:
        reply = ask(name, base_url=endpoint.url, **fields)
    [request] = endpoint.requests
    return request, reply


def failure_on(name, answer, **fields):
    with Endpoint(lambda request: answer) as endpoint:
        error = failure(name, base_url=endpoint.url, **fields)
    assert len(endpoint.requests) == 1, "a runner makes one attempt"
    return error

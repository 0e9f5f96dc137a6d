import asyncio
from types import SimpleNamespace

import pytest

from promptdiff.engine.calls import throttle
from tests.support.endpoint import Answer
from tests.support.measuring import measuring_job, run_jobs


@pytest.fixture
def pauses(monkeypatch):
    """A clock that moves only when the throttle sleeps, and the length of each sleep."""
    slept = []

    async def sleep(seconds):
        await asyncio.sleep(0)
        slept.append(seconds)

    monkeypatch.setattr(throttle, "time", SimpleNamespace(monotonic=lambda: sum(slept)))
    monkeypatch.setattr(throttle, "asyncio", SimpleNamespace(**vars(asyncio) | {"sleep": sleep}))
    return slept


def test_jobs_at_one_endpoint_share_its_requests_per_minute(folder, pauses):
    jobs = [measuring_job(folder, runs=4, requestsPerMinute=30, model=name) for name in "ab"]
    assert [result.calls for result in run_jobs(*jobs)] == [4, 4]
    assert pauses == [0, *[2] * 7]


def test_without_a_rate_no_call_waits(folder, pauses):
    (result,) = run_jobs(measuring_job(folder, runs=4))
    assert (result.calls, pauses) == (4, [])


def test_a_job_that_is_stopped_does_not_wait_for_its_next_start(folder, model):
    model.script = lambda request: Answer(status=401)
    (result,) = run_jobs(measuring_job(folder, runs=500, requestsPerMinute=1))
    assert ("401" in result.errors[0], folder.calls()) == (True, 1)

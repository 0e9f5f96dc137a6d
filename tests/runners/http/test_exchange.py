import gzip
import json
import socket

import pytest

from promptdiff import limits
from tests.support.calls import ask, exchange, failure, failure_on
from tests.support.endpoint import Answer, Endpoint, never


def completion_of_size(size):
    return json.dumps({"choices": [{"message": {"content": "ok"}}]}).ljust(size).encode()


def test_a_reply_of_the_largest_size_is_read_and_one_byte_more_is_not():
    assert exchange("openai", Answer(body=completion_of_size(limits.REPLY_BYTES)))[1].output == "ok"
    error = failure_on("openai", Answer(body=completion_of_size(limits.REPLY_BYTES + 1)))
    assert error.failure == "permanent"
    assert "8 MiB" in str(error)


def test_the_size_cap_holds_for_a_compressed_reply():
    body = gzip.compress(completion_of_size(limits.REPLY_BYTES + 1))
    answer = Answer(body=body, headers={"content-encoding": "gzip"})
    assert "8 MiB" in str(failure_on("openai", answer))


@pytest.mark.parametrize("answer", [Answer("ok", held_until=never), Answer("x" * 6000, drip=0.01)])
def test_the_deadline_covers_a_silent_server_and_one_that_drips(answer):
    with Endpoint(lambda request: answer) as endpoint:
        error = failure("openai", base_url=endpoint.url, timeout_ms=150)
    assert error.failure == "transient"
    assert "timeoutMs (150 ms)" in str(error)


def test_latency_includes_the_servers_time():
    assert exchange("openai", Answer("ok", delay=0.05))[1].latency_ms >= 50


def test_a_reset_connection_is_worth_another_try():
    assert failure_on("openai", Answer(reset=True)).failure == "transient"


def test_a_dead_endpoint_is_unreachable_and_named_without_its_secrets():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        error = failure("openai", base_url=f"http://me:secret@{address}/v1?key=secret")
    assert error.failure == "unreachable"
    assert f"http://{address}/v1/chat/completions: Connection refused" in str(error)
    assert "secret" not in str(error)


@pytest.mark.parametrize("body", ["<html>Sign in</html>", b"", b"\xff\xfe", "[" * 100_000], ids=len)
def test_a_reply_that_is_not_json_points_at_the_base_url(body):
    error = failure_on("openai", Answer(body=body))
    assert error.failure == "permanent"
    assert "not JSON; check baseUrl" in str(error)


@pytest.mark.parametrize(
    "url", ["127.0.0.1/v1", "ftp://127.0.0.1", "http://", "http://[::1]:99999"]
)
def test_a_base_url_that_is_no_http_address_is_fatal(url):
    error = failure("openai", base_url=url)
    assert error.failure == "fatal"
    assert "base URL" in str(error)


def test_a_base_url_may_be_the_whole_address():
    with Endpoint() as endpoint:
        ask("openai", base_url=f"{endpoint.url}/chat/completions")
    assert endpoint.requests[0].path == "/v1/chat/completions"


def test_a_login_in_the_url_is_sent_as_basic_authentication():
    with Endpoint() as endpoint:
        ask("openai", base_url=endpoint.url.replace("//", "//me:p%40ss@"))
    assert endpoint.requests[0].headers["authorization"] == "Basic bWU6cEBzcw=="


def test_the_users_header_replaces_the_runners_own():
    request, _ = exchange("openai", api_key="sk-key", headers={"Authorization": "Token t"})
    assert request.headers["authorization"] == "Token t"


@pytest.mark.parametrize(
    "access",
    [
        {"headers": {"x-team": "secret\r\nx-admin: 1"}},
        {"headers": {"x-team: secret": ""}},
        {"api_key": "secret…"},
    ],
)
def test_a_header_that_http_forbids_is_neither_sent_nor_shown(access):
    with Endpoint() as endpoint:
        error = failure("openai", base_url=endpoint.url, **access)
    assert (error.failure, endpoint.requests) == ("fatal", [])
    assert "secret" not in str(error)

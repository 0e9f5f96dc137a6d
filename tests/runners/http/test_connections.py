import asyncio
import ssl
import subprocess
import threading

import pytest

from promptdiff.runners.protocol import RunnerError
from tests.support.calls import ask, ask_together, call_of, failure, running
from tests.support.endpoint import Answer, Endpoint


def in_turn(*calls, between=lambda: None):
    """Each call's output or error, through one runner."""

    async def each():
        outcomes = []
        async with running("openai") as runner:
            for call in calls:
                try:
                    outcomes.append((await runner.call(call)).output)
                except RunnerError as error:
                    outcomes.append(error.failure)
                between()
        return outcomes

    return asyncio.run(each())


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem "
        "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    return context, str(folder / "cert.pem")


def test_calls_share_a_connection_but_no_key_or_cookie():
    with Endpoint(lambda request: Answer("ok", headers={"set-cookie": "id=1"})) as endpoint:
        in_turn(*(call_of(base_url=endpoint.url, api_key=key) for key in ("a", "b", None)))
    assert endpoint.connections == 1
    keys = [request.headers.get("authorization") for request in endpoint.requests]
    assert keys == ["Bearer a", "Bearer b", None]
    assert not any("cookie" in request.headers for request in endpoint.requests)


def test_concurrent_calls_are_all_in_flight_and_each_gets_its_own_answer():
    prompts = [str(number) for number in range(120)]
    everyone = threading.Barrier(len(prompts), timeout=30)

    def echo(request):
        everyone.wait()
        return request.user

    with Endpoint(echo) as endpoint:
        replies = ask_together("openai", [call_of(p, base_url=endpoint.url) for p in prompts])
    assert [reply.output for reply in replies] == prompts


def test_a_connection_that_the_server_closed_while_idle_is_replaced():
    with Endpoint() as endpoint:
        call = call_of(base_url=endpoint.url)
        assert in_turn(call, call, between=endpoint.hang_up) == ["ok", "ok"]
    assert endpoint.connections == 2


def test_a_late_answer_never_reaches_the_next_call():
    def script(request):
        return Answer(request.user, held_until=lambda: len(endpoint.requests) == 2)

    with Endpoint(script) as endpoint:
        slow = call_of("slow", base_url=endpoint.url, timeout_ms=100)
        assert in_turn(slow, call_of("next", base_url=endpoint.url)) == ["transient", "next"]


def test_the_proxy_comes_from_the_clients_environment_not_the_processs(monkeypatch):
    with Endpoint(lambda _: "direct") as endpoint, Endpoint(lambda _: "proxied") as proxy:
        proxied = {"HTTP_PROXY": proxy.url.removesuffix("/v1")}
        monkeypatch.setenv("HTTP_PROXY", proxied["HTTP_PROXY"])
        environments = (proxied, {}, proxied | {"no_proxy": "example.invalid,127.0.0.1"})
        outputs = in_turn(*(call_of(base_url=endpoint.url, environment=e) for e in environments))
    assert outputs == ["proxied", "direct", "direct"]
    assert proxy.requests[0].path == f"{endpoint.url}/chat/completions"


def test_an_unusable_proxy_is_named_without_its_password():
    with Endpoint() as endpoint:
        environment = {"http_proxy": "gopher://me:secret@127.0.0.1"}
        error = failure("openai", base_url=endpoint.url, environment=environment)
    assert error.failure == "fatal"
    assert "HTTP_PROXY" in str(error)
    assert "secret" not in str(error)


def test_a_private_authority_is_trusted_only_for_the_client_that_names_it(certificate):
    context, file = certificate
    with Endpoint(tls=context) as endpoint:
        trusting = call_of(base_url=endpoint.url, environment={"SSL_CERT_FILE": file})
        assert in_turn(trusting, call_of(base_url=endpoint.url)) == ["ok", "fatal"]
        assert "SSL_CERT_FILE" in str(failure("openai", base_url=endpoint.url))


def test_a_missing_certificate_file_matters_only_for_https(certificate, tmp_path):
    environment = {"SSL_CERT_FILE": str(tmp_path / "gone.pem")}
    with Endpoint() as plain, Endpoint(tls=certificate[0]) as secure:
        assert ask("openai", base_url=plain.url, environment=environment).output == "ok"
        error = failure("openai", base_url=secure.url, environment=environment)
    assert error.failure == "fatal"
    assert "gone.pem" in str(error)

import asyncio
import json
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import botocore.auth
import botocore.session
import pytest

from promptdiff.runners.aws import service
from promptdiff.runners.keyless import KeylessError
from promptdiff.runners.protocol import RunnerError
from tests.support.aws import KEYS, address, conversed, environment, refused
from tests.support.calls import ask, call_of, failure, failure_on, running
from tests.support.endpoint import Answer, Endpoint

TOKEN = "a-session/token+of-the-test"
ARN = "arn:aws:bedrock:eu-west-1:123456789012:inference-profile/eu.amazon.nova-pro-v1:0"
SSO = """\
[default]
sso_start_url = https://example.invalid/start
sso_region = eu-west-1
sso_account_id = 123456789012
sso_role_name = Reader
"""


@pytest.fixture
def bedrock():
    with Endpoint(lambda request: conversed("ok")) as endpoint:
        yield endpoint


def save(home, name, text):
    (home / ".aws").mkdir(exist_ok=True)
    (home / ".aws" / name).write_text(text)


def profile(name, key_id):
    return f"[{name}]\naws_access_key_id = {key_id}\naws_secret_access_key = secret\n"


def signers(endpoint):
    signatures = [request.headers["authorization"] for request in endpoint.requests]
    return [each.partition("Credential=")[2].partition("/")[0] for each in signatures]


@pytest.mark.parametrize("runner", ["bedrock", "sagemaker"])
def test_a_request_is_signed_as_awss_own_client_signs_it(runner, monkeypatch):
    monkeypatch.setattr(botocore.auth, "get_current_datetime", lambda: datetime(2026, 1, 2))
    answer = conversed("ok") if runner == "bedrock" else Answer("ok", model="m")
    with Endpoint(lambda request: answer) as endpoint:
        url, variables = address(endpoint), environment(**KEYS, AWS_SESSION_TOKEN=TOKEN)
        client = botocore.session.get_session().create_client(
            f"{runner}-runtime",
            "eu-west-1",
            endpoint_url=url,
            aws_access_key_id=KEYS["AWS_ACCESS_KEY_ID"],
            aws_secret_access_key=KEYS["AWS_SECRET_ACCESS_KEY"],
            aws_session_token=TOKEN,
        )

        def compact(params, **_):
            body = json.loads(params["body"])
            params["body"] = json.dumps(body, separators=(",", ":"), ensure_ascii=False).encode()

        client.meta.events.register("before-call", compact)
        if runner == "bedrock":
            ask(runner, "Grüße", model=ARN, base_url=url, environment=variables)
            client.converse(
                modelId=ARN, messages=[{"role": "user", "content": [{"text": "Grüße"}]}]
            )
        else:
            headers = {"X-Amzn-SageMaker-Inference-Component": "part"}
            ask(runner, "Grüße", base_url=url, environment=variables, headers=headers)
            client.invoke_endpoint(
                EndpointName="m",
                InferenceComponentName="part",
                ContentType="application/json",
                Body=json.dumps(endpoint.requests[0].body),
            )
    ours, theirs = endpoint.requests
    assert (ours.path, ours.body) == (theirs.path, theirs.body)
    for name in ("authorization", "x-amz-date", "x-amz-security-token", "host"):
        assert ours.headers[name] == theirs.headers[name]


@pytest.mark.parametrize(
    ("host", "region"),
    [
        ("bedrock-runtime.us-east-1.amazonaws.com", "us-east-1"),
        ("bedrock-runtime-fips.us-gov-west-1.amazonaws.com", "us-gov-west-1"),
        ("vpce-0a-b1.bedrock-runtime.ap-southeast-2.vpce.amazonaws.com", "ap-southeast-2"),
        ("runtime.sagemaker.cn-north-1.amazonaws.com.cn", "cn-north-1"),
        ("runtime.sagemaker.us-west-2.api.aws", "us-west-2"),
        ("gateway.example.com", "eu-west-1"),
    ],
)
def test_the_address_gives_the_region_before_the_environment_does(host, region):
    assert service.region_of(host, environment()) == region


def test_an_api_key_or_a_gateways_header_needs_no_botocore(bedrock, monkeypatch):
    monkeypatch.setattr(service, "find_spec", lambda name: None)
    fields = {"base_url": bedrock.url, "environment": environment(**KEYS)}
    ask("bedrock", api_key="key", **fields)
    ask("bedrock", headers={"Authorization": "Own"}, **fields)
    assert [each.headers["authorization"] for each in bedrock.requests] == ["Bearer key", "Own"]
    error = failure("bedrock", **fields)
    assert isinstance(error, KeylessError) and "git-promptdiff[aws]" in str(error)


def test_a_rejected_signature_is_a_wrong_key_and_shows_no_token():
    answer = refused(403, "InvalidSignatureException", message=f"x-amz-security-token:{TOKEN}\n")
    error = failure_on("bedrock", answer, environment=environment(**KEYS, AWS_SESSION_TOKEN=TOKEN))
    assert not isinstance(error, KeylessError)
    assert "x-amz-security-token:[redacted]" in str(error)


def test_a_gateway_with_no_region_is_not_signed_for_a_guess(bedrock):
    error = failure("bedrock", base_url=bedrock.url, environment=environment(**KEYS, AWS_REGION=""))
    assert "Set AWS_REGION" in str(error) and not bedrock.requests


def test_no_login_can_be_left_to_ci(bedrock):
    error = failure("bedrock", base_url=bedrock.url, environment=environment(AWS_REGION=""))
    assert isinstance(error, KeylessError) and not bedrock.requests
    assert "AWS_BEARER_TOKEN_BEDROCK" in str(error)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("config", "variables", "kind", "said"),
    [
        (SSO, {}, KeylessError, "SSO"),
        ("", {"AWS_PROFILE": "typo"}, RunnerError, "(typo) could not be found"),
        ("[default", {}, RunnerError, "Unable to parse config file"),
    ],
)
def test_being_logged_out_is_told_from_a_wrong_setup(home, bedrock, config, variables, kind, said):
    save(home, "config", config)
    error = failure("bedrock", base_url=bedrock.url, environment=environment(**variables))
    assert (type(error), error.failure) == (kind, "fatal")
    assert said in str(error)


@pytest.mark.slow
def test_each_client_signs_with_its_own_profile_as_it_is_now(home, bedrock, monkeypatch):
    for name, value in KEYS.items():  # of the process that serves them
        monkeypatch.setenv(name, value)
    save(home, "credentials", profile("a", "FIRST") + profile("b", "SECOND"))

    async def calls():
        async with running("bedrock") as runner:
            for name in "aba":
                variables = environment(AWS_PROFILE=name)
                await runner.call(call_of(base_url=bedrock.url, environment=variables))
            save(home, "credentials", profile("a", "ROTATED"))
            await runner.call(call_of(base_url=bedrock.url, environment=variables))

    asyncio.run(calls())
    assert signers(bedrock) == ["FIRST", "SECOND", "FIRST", "ROTATED"]


@pytest.mark.slow
def test_a_login_is_looked_up_once_and_again_when_it_is_refused(home, bedrock):
    expiry = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
    keys = {"Version": 1, "AccessKeyId": "KEY", "SecretAccessKey": "secret", "Expiration": expiry}
    (home / "login.py").write_text(f"open('runs', 'a').write('x')\nprint({json.dumps(keys)!r})")
    save(home, "config", f"[default]\ncredential_process = {sys.executable} login.py\n")
    call = call_of(base_url=bedrock.url, environment=environment(PWD=str(home)))

    async def calls():
        async with running("bedrock") as runner:
            await asyncio.gather(*(runner.call(call) for _ in range(4)))
            bedrock.script = lambda request: refused(403, "ExpiredTokenException", message="Old")
            for runs in ("x", "xx"):
                with pytest.raises(RunnerError, match="ExpiredTokenException"):
                    await runner.call(call)
                assert Path(home, "runs").read_text() == runs

    asyncio.run(calls())
    assert set(signers(bedrock)) == {"KEY"}

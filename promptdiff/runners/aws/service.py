"""What the AWS runners share: a POST to the service, with an API key or a signature."""

import asyncio
import re
from collections.abc import Mapping
from dataclasses import replace
from importlib.util import find_spec
from typing import Any, ClassVar
from urllib.parse import quote

import httpx
import msgspec

from promptdiff import limits
from promptdiff.errors import Refusal
from promptdiff.runners.aws.logins import Login, Logins
from promptdiff.runners.http.connections import Connections
from promptdiff.runners.http.exchange import STREAMING_PARAMS, Exchange, send, url_under
from promptdiff.runners.http.probe import TIMEOUT_S
from promptdiff.runners.keyless import KeylessError
from promptdiff.runners.protocol import Call, Runner, RunnerError

# Also in the names of FIPS, dual-stack and VPC endpoints, and in other partitions.
_REGION_IN_HOST = re.compile(r"\.([a-z]{2,4}(?:-[a-z]+)+-\d+)\.(?:vpce\.)?(?:amazonaws|api)\.")


class AwsRunner(Runner):
    signing_name: ClassVar[str]
    path: ClassVar[str]  # with {} for the model
    how_to_log_in: ClassVar[str] = "Run `aws sso login`, or set AWS_PROFILE or AWS's keys"

    def __init__(self) -> None:
        self._connections = Connections()
        self._logins = Logins(self.how_to_log_in)

    async def close(self) -> None:
        await self._logins.close()
        await self._connections.close()

    def diagnose(self, call: Call) -> str:
        try:
            login = asyncio.run(self._diagnose(replace(call, timeout_ms=int(TIMEOUT_S * 1000))))
        except RunnerError as error:
            raise Refusal(str(error)) from None
        found = f"a login ({login.source})" if login else "a key"
        return f"the address answers, and there is {found}. Only a call shows if it is accepted"

    async def _diagnose(self, call: Call) -> Login | None:
        try:
            login = await self.login(call)
            await self.reach(call)
            return login
        finally:
            await self.close()

    async def reach(self, call: Call) -> None:
        """Raises RunnerError or Refusal if the address does not answer. It runs no model."""
        raise NotImplementedError

    async def post(self, call: Call, body: Mapping[str, Any]) -> Exchange:
        url = self.url(call)
        body = {key: value for key, value in body.items() if key not in STREAMING_PARAMS}
        key = (call.api_key or "").strip()
        own = {"authorization": f"Bearer {key}"} if key else {}
        if login := await self.login(call):
            own, secret = _signature(call, url, body, login, self.signing_name)
            # There they are masked: AWS quotes the session token when it rejects a signature.
            call = replace(call, headers={**call.headers, **secret})
        received = await send(self._connections, call, url, own, body, limits.REPLY_BYTES)
        if received.status in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            self._logins.forget(call.environment)
        exchange = received.exchange()
        match exchange.raw:
            case {"Output": {"__type": str(kind)}} if kind.endswith("UnknownOperationException"):
                raise RunnerError(  # AWS says so under 200
                    f"{exchange.place} is no path of AWS's. End baseUrl after its host.", "fatal"
                )
        return exchange

    def url(self, call: Call) -> httpx.URL:
        return url_under(call.base_url or "", self.path.format(quote(call.model, safe="")))

    async def login(self, call: Call) -> Login | None:
        """None if the call has an API key, or a gateway's own authorization."""
        url = self.url(call)
        if call.api_key or url.userinfo or "authorization" in map(str.lower, call.headers):
            return None
        if not find_spec("botocore"):
            raise KeylessError(
                "An AWS login needs botocore. Install promptdiff with its aws extra, "
                "git-promptdiff[aws], and run `git promptdiff daemon stop`.",
                "fatal",
            )
        region = region_of(url.host, call.environment)
        login = await self._logins.of(call.environment, region)
        if not region:
            raise RunnerError(
                f"{url.host} names no region to sign for. Set AWS_REGION or, for a gateway that "
                "takes a key of its own, `apiKeyEnv`.",
                "fatal",
            )
        return login


def region_of(host: str, environment: Mapping[str, str]) -> str:
    if found := _REGION_IN_HOST.search(host):
        return found[1]
    return (environment.get("AWS_REGION") or environment.get("AWS_DEFAULT_REGION", "")).strip()


def _signature(
    call: Call, url: httpx.URL, body: Mapping[str, Any], login: Login, service: str
) -> tuple[dict[str, str], dict[str, str]]:
    """The headers to add: those that may be shown, and those that may not."""
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    headers = {name.lower(): value for name, value in call.headers.items()}
    request = AWSRequest(
        "POST",
        str(url),
        headers={"content-type": "application/json"} | headers,
        data=msgspec.json.encode(body),
    )
    credentials = Credentials(login.key_id, login.secret, login.token)
    SigV4Auth(credentials, service, region_of(url.host, call.environment)).add_auth(request)
    names = ("authorization", "x-amz-security-token")
    secret = {name: request.headers[name] for name in names if name in request.headers}
    return {"x-amz-date": request.headers["x-amz-date"]}, secret

"""One POST of JSON, inside a total deadline and a cap on the reply's size."""

import asyncio
import base64
import errno
import functools
import os
import re
import ssl
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx
import msgspec

from promptdiff import __version__, limits
from promptdiff.masking import in_url, masked
from promptdiff.runners.http.connections import ConnectionKey, Connections, connection_key
from promptdiff.runners.http.failures import excerpt, failure_of
from promptdiff.runners.protocol import Call, RunnerError

CONNECT_SECONDS = 5.0
HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
HEADER_VALUE = re.compile(r"[\t -~]*")
WHOLE_ADDRESS = re.compile("/(chat/completions|responses|messages|embeddings)$")
# Uncompressed, so that the cap on what arrives is a cap on memory too.
COMMON_HEADERS = {
    "accept": "application/json",
    "accept-encoding": "identity",
    "content-type": "application/json",
    "user-agent": f"promptdiff/{__version__}",
}
# They change how an answer is delivered, not the answer, and production settings often have them.
STREAMING_PARAMS = ("stream", "stream_options")

Shape = TypeVar("Shape")


@dataclass(frozen=True)
class Exchange:
    call: Call
    place: str
    sent: Mapping[str, Any]
    raw: Any
    latency_ms: float

    def read(self, shape: type[Shape]) -> Shape:
        try:
            return msgspec.convert(self.raw, shape)
        except msgspec.ValidationError as error:
            raise self.malformed(str(error)) from None

    def malformed(self, problem: str) -> RunnerError:
        shown = excerpt(msgspec.json.encode(self.raw).decode(), self.call)
        return RunnerError(f"{self.place} sent a malformed reply ({problem}): {shown}", "permanent")


@dataclass(frozen=True)
class Received:
    """A reply that is not read yet."""

    call: Call
    place: str
    sent: Mapping[str, Any]
    status: int
    headers: Mapping[str, str]
    content: bytes
    latency_ms: float

    @property
    def is_success(self) -> bool:
        return httpx.codes.is_success(self.status)

    def exchange(self) -> Exchange:
        call, place, content = self.call, self.place, self.content
        if not self.is_success:
            raise failure_of(call, place, self.status, self.headers, content)
        try:
            raw = msgspec.json.decode(content)
        except (ValueError, RecursionError):
            shown = excerpt(content.decode(errors="replace"), call) or "an empty body"
            problem = f"{place} sent a reply that is not JSON; check baseUrl. It sent: {shown}"
            raise RunnerError(problem, "permanent") from None
        if isinstance(raw, dict) and raw.get("error"):
            raise failure_of(call, place, self.status, self.headers, content)
        return Exchange(call, place, self.sent, raw, self.latency_ms)


@functools.lru_cache(maxsize=64)
def url_under(base_url: str, path: str, version: str = "") -> httpx.URL:
    """`version` and `path` below the base's own path, unless it has them, and before its query."""
    try:
        base = httpx.URL(base_url.strip())
    except (httpx.InvalidURL, UnicodeError):
        base = httpx.URL()
    if base.scheme not in ("http", "https") or not base.host or not 0 < (base.port or 1) < 65536:
        raise RunnerError(
            "the base URL is not an http:// or https:// address; give one such as "
            "http://localhost:11434/v1",
            "fatal",
        )
    prefix, mark, query = base.raw_path.decode().partition("?")
    prefix = WHOLE_ADDRESS.sub("", prefix.rstrip("/")).removesuffix(version)
    return base.copy_with(raw_path=f"{prefix}{version}{path}{mark}{query}".encode())


async def post(
    connections: Connections,
    call: Call,
    url: httpx.URL,
    headers: Mapping[str, str],
    body: Mapping[str, Any],
) -> Exchange:
    whole = {key: value for key, value in body.items() if key not in STREAMING_PARAMS}
    return (await send(connections, call, url, headers, whole, limits.REPLY_BYTES)).exchange()


async def send(
    connections: Connections,
    call: Call,
    url: httpx.URL,
    headers: Mapping[str, str],
    body: Mapping[str, Any],
    most_bytes: int,
) -> Received:
    # Neither the query nor a user name is ever shown: either may hold a key.
    path = masked(url.raw_path.decode().partition("?")[0], in_url(str(url)))
    place = f"{url.scheme}://{url.netloc.decode()}{path}"
    key = connection_key(url, call.environment)
    stopwatch = _Stopwatch()
    request = httpx.Request(
        "POST",
        url,
        headers=_headers(call, url, headers),
        content=msgspec.json.encode(body),
        extensions={"timeout": {"connect": CONNECT_SECONDS}, "trace": stopwatch.trace},
    )
    try:
        async with connections.borrow(key) as transport, asyncio.timeout(call.timeout_ms / 1000):
            response = await transport.handle_async_request(request)
            content = await _capped_content(response, place, most_bytes)
            latency_ms = stopwatch.elapsed_ms()
    except TimeoutError:
        raise RunnerError(
            f"{place} did not answer within timeoutMs ({call.timeout_ms} ms)", "transient"
        ) from None
    except (httpx.RequestError, ssl.SSLError) as error:
        raise _network_failure(error, call, place, key) from None
    return Received(call, place, body, response.status_code, response.headers, content, latency_ms)


class _Stopwatch:
    """Starts at the request's first byte, so that connecting does not count as latency."""

    def __init__(self) -> None:
        self._started = time.perf_counter()

    async def trace(self, event: str, details: object) -> None:
        if event == "http11.send_request_headers.started":
            self._started = time.perf_counter()

    def elapsed_ms(self) -> float:
        return (time.perf_counter() - self._started) * 1000


def _headers(call: Call, url: httpx.URL, own: Mapping[str, str]) -> dict[str, str]:
    headers = dict(COMMON_HEADERS)
    if url.userinfo:
        login = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
        headers["authorization"] = f"Basic {login}"
    headers |= own
    for name, value in call.headers.items():
        if not HEADER_NAME.fullmatch(name):
            raise RunnerError(
                "a name under `headers` has a space, a colon or another character that HTTP "
                "forbids; write each header as name: value",
                "fatal",
            )
        headers[name.lower()] = value.strip()
    for name, value in headers.items():
        if not HEADER_VALUE.fullmatch(value):
            raise RunnerError(
                f"the {name} header cannot be sent: its value has a line break or a character "
                "outside ASCII. Check the key or variable that it comes from",
                "fatal",
            )
    return headers


async def _capped_content(response: httpx.Response, place: str, most: int) -> bytes:
    chunks, size = [], 0
    async for chunk in response.aiter_bytes():
        size += len(chunk)
        if size <= most:
            chunks.append(chunk)
            continue
        raise RunnerError(
            f"{place} sent a reply over the limit of {most // limits.MEBIBYTE} MiB; "
            "cap its tokens in requestParams",
            "permanent",
        )
    return b"".join(chunks)


def _network_failure(error: Exception, call: Call, place: str, key: ConnectionKey) -> RunnerError:
    causes = list(_causes(error))
    reason = excerpt(_reason(causes), call)
    if key.proxy:
        place += f" through the proxy {httpx.URL(key.proxy).netloc.decode()}"
    if any(isinstance(cause, ssl.SSLCertVerificationError) for cause in causes):
        return RunnerError(
            f"the certificate of {place} is not trusted: {reason}. For a private authority, "
            "set SSL_CERT_FILE",
            "fatal",
        )
    if isinstance(error, httpx.ConnectTimeout):
        reason = f"no connection within {CONNECT_SECONDS:g} s"
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
        return RunnerError(
            f"cannot reach {place}: {reason}. Check baseUrl and that the server is running",
            "unreachable",
        )
    if isinstance(error, httpx.LocalProtocolError):
        return RunnerError(f"the request to {place} is not valid HTTP; check `headers`", "fatal")
    return RunnerError(f"the connection to {place} broke: {reason}", "transient")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        if isinstance(error, BaseExceptionGroup):  # one failure for each of the host's addresses
            error = error.exceptions[0]
        else:
            error = error.__cause__ or error.__context__


def _reason(causes: list[BaseException]) -> str:
    for cause in causes:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return cause.verify_message
        if isinstance(cause, ConnectionError):
            return os.strerror(cause.errno or errno.ECONNRESET)
    return next((str(cause) for cause in causes if str(cause)), type(causes[0]).__name__)

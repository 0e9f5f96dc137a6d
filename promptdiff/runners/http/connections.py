"""Kept-alive connections, through the proxy and certificates of each client's environment.

httpx's own pool rescans every connection for every request, which dominates the cost of a call at
any real concurrency. Here a call borrows a transport that holds one connection. A bare transport
also keeps no cookies and reads no .netrc, so nothing passes from one client to the next.
"""

import contextlib
import ssl
import time
import urllib.request
from collections import deque
from collections.abc import AsyncIterator, Mapping
from typing import NamedTuple

import httpx

from promptdiff.runners.protocol import RunnerError

IDLE_SECONDS = 30.0
ONE_CONNECTION = httpx.Limits(max_connections=1, keepalive_expiry=IDLE_SECONDS)


class ConnectionKey(NamedTuple):
    """Calls with the same key may share a connection."""

    scheme: str
    authority: bytes
    proxy: str | None
    certificate_file: str | None
    certificate_folder: str | None


def connection_key(url: httpx.URL, environment: Mapping[str, str]) -> ConnectionKey:
    return ConnectionKey(
        url.scheme,
        url.netloc,
        _proxy_for(url, environment),
        environment.get("SSL_CERT_FILE") or None,
        environment.get("SSL_CERT_DIR") or None,
    )


def _proxy_for(url: httpx.URL, environment: Mapping[str, str]) -> str | None:
    def setting(name: str) -> str:
        return environment.get(name, environment.get(name.upper(), ""))

    proxy = setting(f"{url.scheme}_proxy") or setting("all_proxy")
    if not proxy or urllib.request.proxy_bypass_environment(  # type: ignore[attr-defined]
        url.netloc.decode(), {"no": setting("no_proxy")}
    ):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


class Connections:
    def __init__(self) -> None:
        self._idle: dict[ConnectionKey, deque[tuple[float, httpx.AsyncHTTPTransport]]] = {}
        self._contexts: dict[tuple[str | None, str | None], ssl.SSLContext] = {}

    @contextlib.asynccontextmanager
    async def borrow(self, key: ConnectionKey) -> AsyncIterator[httpx.AsyncHTTPTransport]:
        await self._close_idle_since(time.monotonic() - IDLE_SECONDS)
        idle = self._idle.get(key)
        transport = idle.pop()[1] if idle else self._open(key)
        try:
            yield transport
        except BaseException:
            await transport.aclose()
            raise
        self._idle.setdefault(key, deque()).append((time.monotonic(), transport))

    async def close(self) -> None:
        await self._close_idle_since(time.monotonic())

    async def _close_idle_since(self, moment: float) -> None:
        for idle in list(self._idle.values()):
            while idle and idle[0][0] <= moment:
                await idle.popleft()[1].aclose()

    def _open(self, key: ConnectionKey) -> httpx.AsyncHTTPTransport:
        # Loading certificates takes tens of milliseconds, which plain HTTP need not pay.
        verify = self._context(key) if key.scheme == "https" else _trusting_nobody()
        try:
            proxy = httpx.Proxy(key.proxy) if key.proxy else None
            if proxy and proxy.url.scheme == "https":
                proxy.ssl_context = self._context(key)
            return httpx.AsyncHTTPTransport(verify=verify, limits=ONE_CONNECTION, proxy=proxy)
        except (ValueError, httpx.InvalidURL, ImportError):
            # The library's message may quote the proxy's password.
            raise RunnerError(
                f"the proxy in {key.scheme.upper()}_PROXY or ALL_PROXY cannot be used: give an "
                "http:// or https:// URL, or install httpx[socks] for socks5://",
                "fatal",
            ) from None

    def _context(self, key: ConnectionKey) -> ssl.SSLContext:
        file, folder = trust = key.certificate_file, key.certificate_folder
        if trust not in self._contexts:
            try:
                self._contexts[trust] = (
                    ssl.create_default_context(cafile=file, capath=folder)
                    if file or folder
                    else httpx.create_ssl_context(trust_env=False)
                )
            except OSError as error:
                raise RunnerError(
                    f"SSL_CERT_FILE ({file}) is not a readable file of PEM certificates: "
                    f"{error.strerror}",
                    "fatal",
                ) from None
        return self._contexts[trust]


def _trusting_nobody() -> ssl.SSLContext:
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

"""The HTTP server on loopback. It knows an application by a token that stands in for its key."""

import logging
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from aiohttp import web

from promptdiff import limits
from promptdiff.engine.gateway.session import Refused, Session
from promptdiff.runners.app.apis import target_of
from promptdiff.runners.protocol import Forwarded
from promptdiff.runners.registry import PROVIDERS

HOST = "127.0.0.1"
_KEY_HEADERS = {provider.key_header for provider in PROVIDERS.values()}
# Those of this connection, and those that tell who asks but change no answer.
_NOT_PASSED_ON = re.compile(
    "host|connection|keep-alive|te|upgrade|expect|transfer-encoding|cookie|user-agent|baggage"
    "|(content|accept|proxy|sec|x-stainless|x-datadog|sentry|x-b3)(-.*)?|trace(parent|state)"
    "|x-goog-api-client|x-server-timeout|idempotency-key|.*request-id"
)
# aiohttp would log a malformed request with its headers.
_SILENT = logging.Logger("gateway", logging.CRITICAL + 1)


def new_token() -> str:
    return f"sk-promptdiff-{secrets.token_hex(16)}"


class Gateway:
    def __init__(self) -> None:
        self.url = ""
        self._sessions: dict[str, Session] = {}
        server = web.Application(client_max_size=limits.FORWARDED_BYTES)
        server.router.add_route("*", "/{provider}{path:.*}", self._handle)
        self._runner = web.AppRunner(server, access_log=None, logger=_SILENT, shutdown_timeout=1)

    async def start(self) -> None:
        await self._runner.setup()
        await web.TCPSite(self._runner, HOST, 0, backlog=limits.CONCURRENCY).start()
        self.url = f"http://{HOST}:{self._runner.addresses[0][1]}"

    async def aclose(self) -> None:
        await self._runner.cleanup()

    @contextmanager
    def admitting(self, token: str, session: Session) -> Iterator[None]:
        self._sessions[token] = session
        try:
            yield
        finally:
            del self._sessions[token]

    async def _handle(self, request: web.Request) -> web.Response:
        given = [request.headers.get(name, "").removeprefix("Bearer ") for name in _KEY_HEADERS]
        tokens = [each for each in (*given, request.query.get("key")) if each in self._sessions]
        if not (tokens and (token := tokens[0])):
            return _error(401, "send the key that the environment gives, while a sample runs.")
        session = self._sessions[token]
        provider, path = request.match_info["provider"], request.match_info["path"]
        if request.method != "POST" or not (target := target_of(provider, path)):
            session.unknown_paths.add(f"{request.method} {path[:100]}")
            return _error(404, "it passes on only calls that generate text or embed it.")
        try:
            body = msgspec.json.decode(await request.read(), type=dict[str, Any])
        except (ValueError, RecursionError):
            return _error(400, "the body is not a JSON object.")
        if not isinstance(model := target.model or body.get("model"), str):
            return _error(400, "the request names no model.")
        if self._sessions.get(token) is not session:
            return _error(401, "the sample ended while this request was being sent.")
        headers = {
            name.lower(): value
            for name, value in sorted(request.headers.items())
            if not (_NOT_PASSED_ON.fullmatch(name.lower()) or token in value)
            and name.lower() not in _KEY_HEADERS
        }
        query = {name: value for name, value in request.query.items() if name != "key"}
        extra = target.api.stream_params if body.get("stream") else {}
        asked = Forwarded(provider, path, query, headers, model, body, extra, target.api.embeds)
        try:
            wire = await session.handle(asked, lambda: request.transport is None)
        except Refused as refused:
            return _error(400, str(refused))
        return web.Response(status=wire.status, body=wire.body, headers={"content-type": wire.kind})


def _error(status: int, message: str) -> web.Response:
    """In a shape that every SDK shows, and with a status that none retries."""
    error = {"type": "gateway_error", "code": status, "message": f"promptdiff's gateway: {message}"}
    return web.json_response({"type": "error", "error": error}, status=status)

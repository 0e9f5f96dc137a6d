"""Passes an application's request on to its provider, and reads the reply for the record."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import msgspec

from promptdiff import limits
from promptdiff.contracts.reply import Reply
from promptdiff.masking import in_headers, masked
from promptdiff.runners.app.apis import Api, target_of
from promptdiff.runners.app.streams import events_in
from promptdiff.runners.http.connections import Connections
from promptdiff.runners.http.exchange import Received, send, url_under
from promptdiff.runners.http.failures import failure_of
from promptdiff.runners.protocol import Call, Runner, RunnerError, Wire
from promptdiff.runners.registry import PROVIDERS


class ForwardingRunner(Runner):
    """A call's `params` are the whole body. The reply's `raw` is the Wire for the application."""

    def __init__(self) -> None:
        self._connections = Connections()

    async def call(self, call: Call) -> Reply:
        asked = call.forwarded
        assert asked
        target, provider = target_of(asked.provider, asked.path), PROVIDERS[asked.provider]
        assert target
        url = url_under(call.base_url or provider.url, target.path, target.version)
        headers = dict(asked.headers)
        if call.api_key:
            scheme = "Bearer " if provider.key_header == "authorization" else ""
            headers[provider.key_header] = scheme + call.api_key
        url = url.copy_merge_params(asked.query) if asked.query else url
        received = await send(
            self._connections, call, url, headers, call.params, limits.FORWARDED_BYTES
        )
        kind = received.headers.get("content-type", "application/json")
        wire = Wire(received.status, kind, received.content)
        try:
            if received.is_success and kind.startswith("text/event-stream"):
                received, body = _joined(received, target.api, asked.body)
                wire = wire._replace(body=body)
            elif received.is_success and received.content.lstrip().startswith(b"["):
                received, _ = _joined(received, target.api, asked.body, as_array=True)
            reply = target.api.read(received.exchange())
        except RunnerError as error:
            if error.failure != "rejected":
                raise
            # The request is the cause, so the application gets to deal with it, as in production.
            reply = Reply(output=error.output, latency_ms=received.latency_ms, rejected=str(error))
            secrets = in_headers({**call.headers, "": call.api_key or ""})
            wire = wire._replace(body=masked(wire.body.decode(errors="replace"), secrets).encode())
        return msgspec.structs.replace(reply, message=None, paused=False, raw=wire)

    def diagnose(self, call: Call) -> str:
        return "its provider is known once the application calls it"

    async def close(self) -> None:
        await self._connections.close()


def _joined(
    received: Received, api: Api, asked: Mapping[str, Any], *, as_array: bool = False
) -> tuple[Received, bytes]:
    """The reply as if it had not been streamed, and the stream as the application asked for it."""
    broken = RunnerError(f"the stream from {received.place} broke off", "transient")
    try:
        if as_array:  # how Gemini streams unless it is asked for events
            events = [(b"", chunk) for chunk in msgspec.json.decode(received.content)]
        else:
            events = events_in(received.content)
        values = [data for _, data in events if isinstance(data, dict)]
        for data in values:
            if data.get("error") or data.get("type") == "error":
                error = msgspec.json.encode({"error": data.get("error") or data})
                failed = failure_of(received.call, received.place, received.status, {}, error)
                if failed.failure == "unexplained":  # the request itself had been accepted
                    failed.failure = "transient"
                raise failed
        whole = api.joined(values)
    except (ValueError, TypeError, LookupError, AttributeError):
        raise broken from None
    if whole is None:
        raise broken
    if api.stream_params.keys() - asked.keys():
        # Code that did not ask for the usage may take choices[0] of every chunk.
        events = [each for each in events if not _is_usage_alone(each[1])]
    stream = b"".join(event for event, _ in events)
    return replace(received, content=msgspec.json.encode(whole)), stream


def _is_usage_alone(chunk: Any) -> bool:
    return isinstance(chunk, dict) and bool(chunk.get("usage")) and not chunk.get("choices")

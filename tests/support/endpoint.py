"""A scripted model endpoint on loopback, speaking chat completions and the Messages API."""

import contextlib
import itertools
import json
import socket
import socketserver
import struct
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

PHRASES = {status.value: status.phrase for status in HTTPStatus}
STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use"}


@dataclass
class Answer:
    content: str | None = None
    tool_calls: Sequence[tuple[str, Any]] = ()  # a string of arguments is sent as it is
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    body: Any = None  # replaces the whole reply: bytes, text, or a value to send as JSON
    delay: float = 0.0  # only where latency itself is under test
    held_until: Callable[[], object] | None = None  # the answer waits for this to be true
    usage: tuple[int, int] | dict | None = (10, 5)
    model: str | None = None  # the request's by default
    finish_reason: str | None = None
    reset: bool = False
    drip: float = 0.0  # seconds between the bytes of the body


def never():
    return False


class Headers(dict):
    """Names are lower case, and may be looked up in any case."""

    def __getitem__(self, name):
        return super().__getitem__(name.lower())

    def __contains__(self, name):
        return super().__contains__(name.lower())

    def get(self, name, default=None):
        return super().get(name.lower(), default)


@dataclass
class Request:
    path: str
    headers: Headers
    body: Any

    @property
    def system(self):
        if "system" in self.body:
            return _text(self.body["system"])
        return "\n\n".join(self._texts("system"))

    @property
    def user(self):
        """The last user text. A turn that only carries function results has none."""
        return next((text for text in reversed(self._texts("user")) if text), "")

    def _texts(self, role):
        return [_text(turn["content"]) for turn in self.body["messages"] if turn["role"] == role]


def _text(content):
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content if part["type"] == "text")


class Endpoint:
    """`script` takes a Request and returns a string or an Answer. It runs on many threads.

    An exception in it is answered with a 500 and raised again when the block ends.
    """

    def __init__(self, script=lambda request: "ok", *, tls=None):
        self.script = script
        self.requests = []
        self.peak = 0
        self.connections = 0
        self._tls = tls
        self._in_flight = 0
        self._sockets = set()
        self._ids = itertools.count(1)
        self._errors = []
        self._lock = threading.Lock()
        self._closing = threading.Event()

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), lambda sock, *_: self._converse(sock))
        scheme = "https" if self._tls else "http"
        self.url = f"{scheme}://127.0.0.1:{self._server.server_address[1]}/v1"
        self._thread = threading.Thread(
            target=self._server.serve_forever, args=(0.01,), daemon=True
        )
        self._thread.start()
        return self

    def __exit__(self, kind, error, traceback):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
        self.hang_up()
        if self._errors and error is None:
            raise self._errors[0]

    def hang_up(self):
        """Closes every open connection, as a server does with those that are idle."""
        for sock in list(self._sockets):
            with contextlib.suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)

    def _converse(self, sock):
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError):
            if self._tls:
                sock = self._tls.wrap_socket(sock, server_side=True)
            with self._lock:
                self.connections += 1
                self._sockets.add(sock)
            try:
                with sock, sock.makefile("rb") as stream:
                    while (request := _read(stream)) and self._serve(sock, request):
                        pass
            finally:
                self._sockets.discard(sock)

    def _serve(self, sock, request):
        answer = self._ask(request)
        if answer.reset:
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        if answer.reset or self._closing.is_set():
            return False
        body = self._body(request, answer)
        headers = {"content-type": "application/json", "content-length": len(body)}
        headers |= {name.lower(): value for name, value in answer.headers.items()}
        lines = [f"HTTP/1.1 {answer.status} {PHRASES.get(answer.status, '')}"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        head = "\r\n".join([*lines, "", ""]).encode()
        if not answer.drip:
            sock.sendall(head + body)
            return True
        sock.sendall(head)
        for byte in body:
            if self._closing.wait(answer.drip):
                return False
            sock.sendall(bytes([byte]))
        return True

    def _ask(self, request):
        with self._lock:
            self.requests.append(request)
            self._in_flight += 1
            self.peak = max(self.peak, self._in_flight)
        try:
            answer = self.script(request)
            answer = Answer(content=answer) if isinstance(answer, str) else answer
            if answer.delay:
                self._closing.wait(answer.delay)
            while answer.held_until and not answer.held_until() and not self._closing.wait(0.002):
                pass
            return answer
        except Exception as error:
            self._errors.append(error)
            return Answer(status=500, content=f"the script raised {error!r}")
        finally:
            with self._lock:
                self._in_flight -= 1

    def _body(self, request, answer):
        body = answer.body
        if body is None and answer.status != 200:
            message = answer.content or PHRASES.get(answer.status, "Error")
            body = {"type": "error", "error": {"type": "scripted_error", "message": message}}
        elif body is None:
            shape = _message if urlsplit(request.path).path.endswith("/messages") else _completion
            calls = [(f"call_{next(self._ids)}", *call) for call in answer.tool_calls]
            reason = answer.finish_reason or ("tool_calls" if calls else "stop")
            body = shape(answer, calls, reason) | {"model": answer.model or request.body["model"]}
        if not isinstance(body, str | bytes):
            body = json.dumps(body)
        return body.encode() if isinstance(body, str) else body


class _Server(socketserver.ThreadingTCPServer):
    request_queue_size = 4096
    daemon_threads = True


def _read(stream):
    first = stream.readline()
    if not first.endswith(b"\n"):
        return None
    headers = Headers()
    while line := stream.readline().strip():
        name, _, value = line.decode("latin-1").partition(":")
        name, value = name.lower(), value.strip()
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    length = int(headers.get("content-length", 0))
    body = stream.read(length)
    if first.startswith(b"GET "):
        return Request(first.split()[1].decode(), headers, None)
    if not body or len(body) < length:  # the client was killed while sending
        return None
    return Request(first.split()[1].decode(), headers, json.loads(body))


def _completion(answer, calls, reason):
    message = {"role": "assistant", "content": answer.content}
    if calls:
        message["tool_calls"] = [
            {
                "id": call_id,
                "type": "function",
                "function": {
                    "name": name,
                    "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
                },
            }
            for call_id, name, arguments in calls
        ]
    choice = {"index": 0, "message": message, "finish_reason": reason}
    usage = _usage(answer, "prompt_tokens", "completion_tokens")
    return {"object": "chat.completion", "choices": [choice], **usage}


def _message(answer, calls, reason):
    blocks = [{"type": "text", "text": answer.content}] if answer.content else []
    blocks += [
        {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
        for call_id, name, arguments in calls
    ]
    return {
        "type": "message",
        "role": "assistant",
        "content": blocks,
        "stop_reason": STOP_REASONS.get(reason, reason),
        **_usage(answer, "input_tokens", "output_tokens"),
    }


def _usage(answer, *names):
    if answer.usage is None:
        return {}
    if isinstance(answer.usage, dict):
        return {"usage": answer.usage}
    return {"usage": dict(zip(names, answer.usage, strict=True))}

"""A scripted model endpoint on loopback, speaking chat completions, Responses and Messages."""

import contextlib
import itertools
import json
import socket
import socketserver
import struct
import threading
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

PHRASES = {status.value: status.phrase for status in HTTPStatus}
STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use"}
INCOMPLETE = {"length": "max_output_tokens"}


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
    id: str | None = None  # a new one for each reply by default
    reasoning: str | None = None
    extra: dict = field(default_factory=dict)  # more keys at the top of the reply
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
        for key in ("system", "instructions"):
            if key in self.body:
                return _text(self.body[key])
        return "\n\n".join(self._texts("system"))

    @property
    def user(self):
        """The last user text. A turn that only carries function results has none."""
        return next((text for text in reversed(self._texts("user")) if text), "")

    def _texts(self, role):
        turns = self.body["messages" if "messages" in self.body else "input"]
        return [_text(turn["content"]) for turn in turns if turn.get("role") == role]


def _text(content):
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content if part["type"] in ("text", "input_text"))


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
            shape = SHAPES.get(urlsplit(request.path).path.rpartition("/")[2], _completion)
            calls = [(f"call_{next(self._ids)}", *call) for call in answer.tool_calls]
            reason = answer.finish_reason or ("tool_calls" if calls else "stop")
            body = shape(answer, calls, reason) | {"model": answer.model or request.body["model"]}
            body |= {"id": answer.id or f"reply_{uuid.uuid4().hex}", **answer.extra}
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
    if answer.reasoning is not None:
        message["reasoning_content"] = answer.reasoning
    if calls:
        message["tool_calls"] = [
            {
                "id": call_id,
                "type": "function",
                "function": {"name": name, "arguments": _as_text(arguments)},
            }
            for call_id, name, arguments in calls
        ]
    choice = {"index": 0, "message": message, "finish_reason": reason}
    usage = _usage(
        answer, lambda i, o: {"prompt_tokens": i, "completion_tokens": o, "total_tokens": i + o}
    )
    return {"object": "chat.completion", "created": 0, "choices": [choice], **usage}


def _response(answer, calls, reason):
    items = []
    if answer.reasoning is not None:
        items += [{"type": "reasoning", "summary": [], "encrypted_content": answer.reasoning}]
    if answer.content is not None:
        text = {"type": "output_text", "text": answer.content, "annotations": []}
        items += [
            {"type": "message", "role": "assistant", "status": "completed", "content": [text]}
        ]
    items += [
        {"type": "function_call", "call_id": call_id, "name": name, "arguments": _as_text(given)}
        for call_id, name, given in calls
    ]
    whole = reason in ("stop", "tool_calls")
    return {
        "object": "response",
        "created_at": 0,
        "status": "completed" if whole else "incomplete",
        "error": None,
        "incomplete_details": None if whole else {"reason": INCOMPLETE.get(reason, reason)},
        "output": [{"id": f"item_{uuid.uuid4().hex}", **item} for item in items],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        **_usage(answer, _response_counts),
    }


def _response_counts(read, written):
    return {
        "input_tokens": read,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens": written,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": read + written,
    }


def _message(answer, calls, reason):
    blocks = []
    if answer.reasoning is not None:
        blocks += [{"type": "thinking", "thinking": answer.reasoning, "signature": "signed"}]
    blocks += [{"type": "text", "text": answer.content}] if answer.content else []
    blocks += [
        {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
        for call_id, name, arguments in calls
    ]
    return {
        "type": "message",
        "role": "assistant",
        "content": blocks,
        "stop_reason": STOP_REASONS.get(reason, reason),
        **_usage(answer, lambda i, o: {"input_tokens": i, "output_tokens": o}),
    }


SHAPES = {"responses": _response, "messages": _message}


def _as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _usage(answer, counts):
    if answer.usage is None:
        return {}
    return {"usage": answer.usage if isinstance(answer.usage, dict) else counts(*answer.usage)}

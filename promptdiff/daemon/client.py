"""Talks to the daemon, and starts it when there is none."""

import fcntl
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from promptdiff import locations
from promptdiff.contracts.order import Listener, Order
from promptdiff.contracts.result import Result
from promptdiff.daemon import address, protocol
from promptdiff.daemon.address import Unavailable
from promptdiff.errors import REFUSED, MissingKey, Refusal, Unfinished

START_TIMEOUT_S = 30.0
STOP_TIMEOUT_S = 10.0
SILENCE_S = 60.0  # at work, it reports ten times a second
# The daemon outlives this command and serves others, so it gets no key and no GIT_* variable.
_INHERITED = ("HOME", "PATH", "LANG", "LC_ALL", "TZ", "PYTHONPATH", "LD_LIBRARY_PATH")


def evaluate(order: Order, listener: Listener) -> list[Result]:
    """Raises Unavailable if nothing was started, so that the caller may run it itself."""
    heard = False
    connection = _connect_or_start()
    for response in _ask(connection, protocol.Evaluate(order)):
        heard = True
        match response:
            case protocol.Working():
                if not listener(response.progress):
                    with suppress(OSError):
                        connection.shutdown(socket.SHUT_WR)
            case protocol.Done():
                return response.results
            case protocol.Failed() if response.exit_code == REFUSED:
                refusal = (MissingKey if response.lacks_key else Refusal)(response.message)
                refusal.suite = response.suite
                raise refusal
            case protocol.Failed():
                raise Unfinished(response.message)
            case protocol.Declined():
                raise Unavailable(response.reason)
    if not heard:
        raise Unavailable("it was shutting down")
    raise Unfinished(
        "The daemon stopped in the middle of the evaluation. "
        "Run the command again: the samples that were finished are kept."
    )


def status(*, warm_up: bool = False) -> protocol.Status | None:
    connection = _connect()
    responses = _ask(connection, protocol.AskStatus(warm_up)) if connection else ()
    return next((each for each in responses if isinstance(each, protocol.Status)), None)


def start() -> protocol.Status:
    _connect_or_start().close()
    if started := status(warm_up=True):
        return started
    raise Unavailable(f"it ended at once; see {address.log_path()}")


def stop() -> list[int]:
    """Stops the daemon of every installed version, and returns their process ids."""
    stopped = []
    for lock in address.socket_folder().glob("*.pid"):
        if pid := _holder(lock):
            for number in (signal.SIGTERM, signal.SIGKILL):
                if _holder(lock) == pid:
                    with suppress(ProcessLookupError):
                        os.kill(pid, number)
                deadline = time.monotonic() + STOP_TIMEOUT_S
                while _holder(lock) == pid and time.monotonic() < deadline:
                    time.sleep(0.01)
            stopped.append(pid)
    return stopped


def _holder(lock: Path) -> int | None:
    """The running daemon's pid. An unlocked file is stale, and its pid may have been reused."""
    with suppress(FileNotFoundError, ValueError), lock.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return int(file.read())
    return None


def _ask(connection: socket.socket, request: protocol.Request) -> Iterator[protocol.Response]:
    connection.settimeout(SILENCE_S)
    try:
        with suppress(ConnectionError), connection, connection.makefile("rb") as stream:
            connection.sendall(protocol.framed(request))
            while len(head := stream.read(protocol.LENGTH.size)) == protocol.LENGTH.size:
                (size,) = protocol.LENGTH.unpack(head)
                if len(body := stream.read(size)) == size:
                    yield msgspec.msgpack.decode(body, type=protocol.Response)
    except TimeoutError:
        raise Unfinished("The daemon does not answer. Run `git promptdiff daemon stop`.") from None


def _connect() -> socket.socket | None:
    path = address.socket_path()
    if not path.parent.exists():
        return None
    address.make_private(path.parent)
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(str(path))
    except OSError:
        connection.close()
        return None
    return connection


def _connect_or_start() -> socket.socket:
    try:
        if connection := _connect():
            return connection
        address.make_private(address.socket_folder())
        with address.socket_path().with_suffix(".start").open("w") as starting:
            fcntl.flock(starting, fcntl.LOCK_EX)
            return _connect() or _wait_for(_spawn())
    except OSError as error:
        raise Unavailable(str(error)) from None


def _spawn() -> subprocess.Popen[bytes]:
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    for name, value in os.environ.items():
        if name.startswith(("XDG_", "PROMPTDIFF_DAEMON_")):
            environment[name] = value
    if os.environ.get("PROMPTDIFF_HOME"):
        environment["PROMPTDIFF_HOME"] = str(locations.cache_folder())
    address.log_path().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Inherit no pipe, or git would wait for the daemon; and no folder, which it would keep busy.
    with address.log_path().open("ab") as log:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "promptdiff.daemon.server"],
            cwd="/",
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )


def _wait_for(daemon: subprocess.Popen[bytes]) -> socket.socket:
    deadline = time.monotonic() + START_TIMEOUT_S
    while (connection := _connect()) is None:
        if daemon.poll() is not None or time.monotonic() > deadline:
            raise Unavailable(f"it did not start; see {address.log_path()}")
        time.sleep(0.01)
    return connection

"""Runs a program to its end or its deadline, and ends whatever it started."""

import asyncio
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

GRACE_S = 2.0
_PIPE_BYTES = 1 << 16

Sink = Callable[[bytes], None]


class Tail:
    """A sink that keeps only the end of a stream."""

    def __init__(self, size: int = 16_384) -> None:
        self._size = size
        self._data = b""

    def __call__(self, chunk: bytes) -> None:
        self._data = (self._data + chunk)[-self._size :]

    def text(self) -> str:
        return self._data.decode(errors="replace").strip()


async def run_process(
    command: Sequence[str],
    *,
    cwd: Path,
    environment: Mapping[str, str],
    timeout_s: float,
    stdout: Sink,
    stderr: Sink | None = None,
    stdin: bytes = b"",
) -> int:
    """Returns the exit code, negative for a signal. Without `stderr`, both go to `stdout`.

    Raises TimeoutError at the deadline, OSError if the program cannot start, and whatever a
    sink raises. GIT_* variables are withheld: in a hook they point at the user's repository.
    """
    mark, inherited = _marked(environment)
    with tempfile.TemporaryFile() as source:
        source.write(stdin)
        source.seek(0)
        # Not asyncio's subprocess: its wait() lasts until every grandchild has closed the pipes.
        process = subprocess.Popen(
            command,
            cwd=cwd,
            env=inherited,
            stdin=source,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if stderr else subprocess.STDOUT,
            start_new_session=True,
        )
    with process, ExitStack() as cleanup:
        family = _Family(process.pid, mark)
        cleanup.callback(family.kill)
        pipes = [
            _Pipe(stream.fileno(), sink, cleanup)
            for stream, sink in ((process.stdout, stdout), (process.stderr, stderr))
            if stream and sink
        ]
        try:
            await _wait(process, timeout_s, lambda: any(pipe.error for pipe in pipes))
        finally:
            timed_out = _is_running(process)
            if timed_out:
                family.terminate()
                await _wait(process, GRACE_S, lambda: False)
        for pipe in pipes:
            pipe.drain()
    if timed_out:
        raise TimeoutError
    return process.returncode


@contextmanager
def running(
    command: Sequence[str],
    *,
    cwd: Path,
    environment: Mapping[str, str],
    output: IO[bytes],
    descriptor: int,
) -> Iterator[None]:
    """Keeps a program, which inherits `descriptor`, until the block ends. Raises OSError."""
    mark, inherited = _marked(environment)
    with subprocess.Popen(
        command,
        cwd=cwd,
        env=inherited,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        pass_fds=[descriptor],
        start_new_session=True,
    ) as process:
        family = _Family(process.pid, mark)
        try:
            yield
        finally:
            family.kill()


def _marked(environment: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """A variable by which a program's descendants are found, and an environment that has it."""
    mark = f"PROMPTDIFF_PROCESS_{secrets.token_hex(8)}"
    inherited = {name: value for name, value in environment.items() if not name.startswith("GIT_")}
    return mark, {**inherited, mark: "1"}


def _is_running(process: subprocess.Popen[bytes]) -> bool:
    if sys.platform != "linux":  # Python has no waitid on macOS before 3.13
        return process.poll() is None
    # Do not reap it yet: its id must not be reused before its descendants are ended.
    return os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None


async def _wait(process: subprocess.Popen[bytes], seconds: float, stop: Callable[[], bool]) -> None:
    deadline = time.monotonic() + seconds
    pause = 0.001
    while _is_running(process) and not stop() and time.monotonic() < deadline:
        await asyncio.sleep(pause)
        pause = min(pause * 1.5, 0.025)


class _Pipe:
    def __init__(self, descriptor: int, sink: Sink, cleanup: ExitStack) -> None:
        self.error: Exception | None = None
        self._descriptor = descriptor
        self._sink = sink
        self._loop = asyncio.get_running_loop()
        os.set_blocking(descriptor, False)
        self._loop.add_reader(descriptor, self._read)
        cleanup.callback(self._loop.remove_reader, descriptor)

    def _read(self) -> bool:
        try:
            chunk = os.read(self._descriptor, _PIPE_BYTES)
        except BlockingIOError:
            return False
        if not chunk:
            self._loop.remove_reader(self._descriptor)
        elif self.error is None:
            try:
                self._sink(chunk)
            except Exception as error:
                self.error = error
        return bool(chunk)

    def drain(self) -> None:
        # Read at most one full pipe, since a leftover child may never stop writing.
        for _ in range(16):
            if not self._read():
                break
        if self.error:
            raise self.error


class _Process(NamedTuple):
    pid: int
    parent: int
    session: int
    started: int


def _describe(pid: int) -> _Process | None:
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
            fields = file.read().rpartition(b")")[2].split()
        return _Process(pid, int(fields[1]), int(fields[3]), int(fields[19]))
    except (OSError, IndexError):
        return None


class _Family:
    """A process and its descendants.

    Its process group is not enough: Claude Code gives each shell a group of its own, and
    `setsid` leaves the session too. Where there is a /proc, such processes are found by their
    parent, their session or a variable that they inherited.
    """

    def __init__(self, leader: int, mark: str) -> None:
        """`leader` is a child of ours that heads a new session, so all in it descend from it."""
        self._leader = leader
        self._mark = f"{mark}=".encode()
        self._started = process.started if (process := _describe(leader)) else None
        self._members: set[tuple[int, int]] = set()  # with the start time, as pids are reused

    def terminate(self) -> None:
        self._find()  # while the children still have their parents
        self._signal_group(signal.SIGTERM)

    def kill(self) -> None:
        living = self._find()
        self._signal_group(signal.SIGKILL)
        killed = {self._leader}
        living -= killed
        while living:  # again, for any that were forked meanwhile
            for pid in living:
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, signal.SIGKILL)
            killed |= living
            living = self._find() - killed

    def _signal_group(self, number: signal.Signals) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._leader, number)

    def _find(self) -> set[int]:
        if self._started is None:
            return set()
        processes = (_describe(int(name)) for name in os.listdir("/proc") if name.isdigit())
        younger = [each for each in processes if each and each.started >= self._started]
        found: set[int] = set()
        for each in sorted(younger, key=lambda each: (each.started, each.pid)):
            if (
                each.session == self._leader
                or each.parent in found
                or (each.pid, each.started) in self._members
                or self._is_marked(each.pid)
            ):
                found.add(each.pid)
                self._members.add((each.pid, each.started))
        return found

    def _is_marked(self, pid: int) -> bool:
        try:
            return self._mark in Path(f"/proc/{pid}/environ").read_bytes()
        except OSError:
            return False

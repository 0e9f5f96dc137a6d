"""The daemon: one engine for all of a user's repositories, gone when it has been idle."""

import asyncio
import fcntl
import logging
import os
import signal
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TextIO

import msgspec

from promptdiff import __version__, locations
from promptdiff.cache import Cache
from promptdiff.contracts.order import Order
from promptdiff.daemon import address, protocol
from promptdiff.engine.calls.resources import Resources
from promptdiff.engine.execution import Execution
from promptdiff.engine.in_process import REPORT_EVERY_S
from promptdiff.errors import UNFINISHED, MissingKey, PromptdiffError, Refusal
from promptdiff.runners.registry import RUNNERS

IDLE_S = 30 * 60
STOP_GRACE_S = 5.0
LOCK_WAIT_S = 10.0
WARM_UP_AFTER_S = 0.01  # so that the answer is sent first
_SLOW_IMPORTS = (
    "promptdiff.engine.gate_rules",
    "promptdiff.runners.http.openai",
    "httpcore",
    "anyio._backends._asyncio",
    "genai_prices.data",
)


class Daemon:
    def __init__(self, socket_path: Path, idle_s: float) -> None:
        self._socket_path = socket_path
        self._idle_s = idle_s
        self._resources = Resources(Cache(locations.cache_folder()))
        self._executions: set[Execution] = set()
        self._connections: set[asyncio.Task[None]] = set()
        self._started = self._last_busy = time.monotonic()
        self._stopping = asyncio.Event()

    async def serve(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._stopping.set)
        self._socket_path.unlink(missing_ok=True)
        server = await asyncio.start_unix_server(self._accept, self._socket_path, backlog=512)
        self._socket_path.chmod(0o600)
        inode = self._socket_path.stat().st_ino
        while not self._stopping.is_set() and not self._is_done(inode):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), min(1.0, self._idle_s))
        if self._owns_socket(inode):
            self._socket_path.unlink()
        server.close()
        for execution in self._executions:
            execution.stop("The daemon was stopped. Run the command again.")
        if self._connections:
            await asyncio.wait(self._connections, timeout=STOP_GRACE_S)
        await self._resources.close()

    def _is_done(self, inode: int) -> bool:
        """Whether to exit: it has been idle, or its socket is gone and no one can reach it."""
        idle = time.monotonic() - self._last_busy > self._idle_s
        return not self._connections and (idle or not self._owns_socket(inode))

    def _owns_socket(self, inode: int) -> bool:
        try:
            return self._socket_path.stat().st_ino == inode
        except OSError:
            return False

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._converse(reader, writer))
        self._connections.add(task)
        task.add_done_callback(self._connections.discard)

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(ConnectionError, asyncio.IncompleteReadError):
            writer.write(protocol.framed(await self._respond(reader, writer)))
            await writer.drain()
        writer.close()

    async def _respond(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> protocol.Response:
        (size,) = protocol.LENGTH.unpack(await reader.readexactly(protocol.LENGTH.size))
        request = msgspec.msgpack.decode(await reader.readexactly(size), type=protocol.Request)
        if isinstance(request, protocol.AskStatus):
            if request.warm_up:
                asyncio.get_running_loop().call_later(WARM_UP_AFTER_S, _warm_up)
            jobs = [execution.progress for execution in self._executions]
            return protocol.Status(os.getpid(), __version__, time.monotonic() - self._started, jobs)
        try:
            return await self._evaluate(request.order, reader, writer)
        except Refusal as refusal:
            lacks_key = isinstance(refusal, MissingKey)
            return protocol.Failed(str(refusal), refusal.exit_code, refusal.suite, lacks_key)
        except PromptdiffError as error:
            return protocol.Failed(str(error), error.exit_code)
        except Exception:
            logging.exception("An evaluation crashed")
            message = f"The daemon hit a bug. The details are in {address.log_path()}."
            return protocol.Failed(message, UNFINISHED)
        finally:
            self._last_busy = time.monotonic()

    async def _evaluate(
        self, order: Order, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> protocol.Response:
        if not os.path.exists(__file__):
            self._stopping.set()
            return protocol.Declined("the installation that it was started from is gone")
        if not all(RUNNERS[runner].is_installed() for runner, _ in order.models()):
            return protocol.Declined("it was started from an installation that lacks an extra")
        execution = Execution(order, self._resources)
        self._executions.add(execution)
        # A client sends nothing more, so a read ends only when it has gone or wants to stop.
        hung_up = asyncio.create_task(_until_closed(reader))
        hung_up.add_done_callback(lambda _: execution.stop("Interrupted."))
        running = asyncio.create_task(execution.results())
        try:
            while not running.done():
                # A suspended client reads nothing, and its progress must not pile up.
                if not hung_up.done() and not writer.transport.get_write_buffer_size():
                    writer.write(protocol.framed(protocol.Working(execution.progress)))
                await asyncio.wait([running], timeout=REPORT_EVERY_S)
            return protocol.Done(running.result())
        finally:
            hung_up.cancel()
            self._executions.discard(execution)


def _warm_up() -> None:
    for module in _SLOW_IMPORTS:
        with suppress(ImportError):  # some are other packages' private modules
            import_module(module)


async def _until_closed(reader: asyncio.StreamReader) -> None:
    with suppress(ConnectionError):
        await reader.read(1)


def _take(lock: TextIO) -> bool:
    """Waits a little, for a daemon that is on its way out."""
    deadline = time.monotonic() + LOCK_WAIT_S
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        time.sleep(0.02)
    return False


def main() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    socket_path = address.socket_path()
    address.make_private(socket_path.parent)
    with socket_path.with_suffix(".pid").open("a") as lock:
        if _take(lock):
            lock.truncate(0)
            print(os.getpid(), file=lock, flush=True)
            idle_s = float(os.environ.get("PROMPTDIFF_DAEMON_IDLE_S") or IDLE_S)
            asyncio.run(Daemon(socket_path, idle_s).serve())


if __name__ == "__main__":
    main()

"""A script of ours that stays running in the project's Python, and talks in lines of JSON."""

import asyncio
import json
import os
import shutil
import socket
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import IO, Any, NamedTuple

from promptdiff import limits
from promptdiff.errors import Unfinished
from promptdiff.processes import running

_NAMES = ("python3", "python")


class Worker(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    printed: IO[bytes]
    cleanup: AsyncExitStack  # closing it ends the worker

    def send(self, message: Any) -> None:
        self.writer.write(json.dumps(message).encode() + b"\n")

    async def read(self, seconds: float) -> dict[str, Any]:
        """Raises TimeoutError or, if the worker has ended, OSError or ValueError."""
        async with asyncio.timeout(seconds):
            said: dict[str, Any] = json.loads(await self.reader.readline())
        return said

    def take_printed(self, most: int) -> str:
        """The end of what it has printed since this was last called."""
        descriptor = self.printed.fileno()
        size = os.fstat(descriptor).st_size
        text = os.pread(descriptor, most, max(0, size - most)).decode(errors="replace")
        os.ftruncate(descriptor, 0)
        os.lseek(descriptor, 0, os.SEEK_SET)  # the worker shares this position
        return text.strip()


async def start_worker(
    python: str,
    script: object,
    arguments: Sequence[str],
    *,
    cwd: Path,
    environment: Mapping[str, str],
    cleanup: AsyncExitStack,
) -> Worker:
    """The script's first argument is the descriptor of its socket."""
    ours, theirs = socket.socketpair()
    reader, writer = await asyncio.open_connection(sock=ours, limit=limits.REPLY_BYTES)
    cleanup.callback(writer.close)
    try:
        with theirs:
            printed = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            cleanup.enter_context(
                running(
                    [python, str(script), str(theirs.fileno()), *arguments],
                    cwd=cwd,
                    environment=environment,
                    output=printed,
                    descriptor=theirs.fileno(),
                )
            )
    except OSError as error:
        raise Unfinished(f"Cannot start {python}: {error}") from None
    return Worker(reader, writer, printed, cleanup)


def up_to_top(folder: str | None) -> tuple[list[Path], str]:
    """The folders from this one up to the repository's top, and that top ("" outside git)."""
    folders = [Path(folder), *Path(folder).parents] if folder else []
    for depth, each in enumerate(folders, 1):
        if (each / ".git").exists():
            return folders[:depth], str(each.resolve())
    return folders, ""


def project_path(folders: Sequence[Path], environment: Mapping[str, str]) -> str:
    """PATH, with the programs of the virtual environments in these folders first."""
    places = (folder / name / "bin" for folder in folders for name in (".venv", "venv"))
    path = environment.get("PATH", os.defpath).split(os.pathsep)
    # The pre-commit framework activates the hook's environment, which holds only promptdiff.
    if "PRE_COMMIT" in environment and environment.get("VIRTUAL_ENV") == sys.prefix:
        path.sort(key=lambda folder: folder == os.path.join(sys.prefix, "bin"))
    return os.pathsep.join([*(str(each) for each in places if (each / "python").is_file()), *path])


def python_on(path: str) -> str:
    places = (os.path.join(folder, name) for folder in path.split(os.pathsep) for name in _NAMES)
    if program := next(filter(shutil.which, places), None):
        return program
    raise Unfinished("No Python was found. Make a .venv in the project, or put python3 on PATH.")

"""A fresh working folder for each run."""

import asyncio
import os
import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from promptdiff.contracts.folders import EXECUTABLE_MODE, SYMLINK_MODE, Folder, Mount, is_content
from promptdiff.contracts.job import Job
from promptdiff.contracts.request import Request
from promptdiff.errors import Unfinished

_READING_TOOLS = {"Read", "Grep", "Glob", "WebFetch", "WebSearch"}


@dataclass
class Sandbox:
    path: Path
    add_dirs: list[Path]
    job: Job
    agent_writes: bool
    _given: dict[Path, tuple[int, int]] = field(default_factory=dict)  # with each file's stamp

    def add(self, mount: Mount, folder: Path) -> None:
        for file in _lay_out(self.job.folders[mount.folder], self.job.blobs, folder, mount.path):
            self._given[file] = _stamp(file)

    def is_as_given(self, file: Path) -> bool:
        file = Path(os.path.normpath(file))
        with suppress(OSError):
            return file in self._given and self._given[file] == _stamp(file)
        return False


def _stamp(file: Path) -> tuple[int, int]:
    status = file.lstat()
    return status.st_mtime_ns, status.st_size


@asynccontextmanager
async def fresh_sandbox(
    job: Job, request: Request, environment: Mapping[str, str]
) -> AsyncIterator[Sandbox]:
    made: list[Path] = []

    def new_folder() -> Path:
        root = Path(job.transport.sandbox_root or _usual_root(environment))
        root.mkdir(parents=True, exist_ok=True)
        # The agent sees this name, so it must not hint that this is a test.
        made.append(Path(tempfile.mkdtemp(prefix="work-", dir=root)).resolve())
        return made[-1]

    def extra_folder(folder: Folder) -> Path:
        if folder.location:
            return Path(folder.location)
        place = new_folder() / (folder.name or "files")
        _lay_out(folder, job.blobs, place.parent, place.name)
        return place

    def fill() -> Sandbox:
        path = new_folder()
        extras = [extra_folder(job.folders[key]) for key in request.add_dirs]
        agent_writes = not _READING_TOOLS.issuperset(re.findall(r"[^\s,]+", request.tools))
        sandbox = Sandbox(path, extras, job, agent_writes)
        for mount in request.mounts:
            sandbox.add(mount, path)
        return sandbox

    try:
        try:
            sandbox = await asyncio.to_thread(fill)
        except OSError as error:
            raise Unfinished(f"A sandbox cannot be set up: {error}") from None
        yield sandbox
    finally:
        for folder in made[job.transport.keep_sandbox :]:
            await asyncio.to_thread(_remove, folder)


@asynccontextmanager
async def empty_sandbox(environment: Mapping[str, str]) -> AsyncIterator[Path]:
    with tempfile.TemporaryDirectory(prefix="work-", dir=_usual_root(environment)) as folder:
        yield Path(folder)


def _usual_root(environment: Mapping[str, str]) -> str:
    """Claude Code reads the CLAUDE.md and skills of parent folders, so not under home or a repo."""
    temporary = Path(environment.get("TMPDIR") or "/tmp").resolve()
    home = Path(environment.get("HOME") or "/nonexistent").resolve()
    exposed = any(up == home or (up / ".git").exists() for up in (temporary, *temporary.parents))
    return "/tmp" if exposed else str(temporary)


def _lay_out(folder: Folder, blobs: Mapping[str, bytes], sandbox: Path, at: str) -> list[Path]:
    """Returns the files that it wrote."""
    written: list[Path] = []

    def copy(original: str, file: str) -> None:
        shutil.copy2(original, file)
        written.append(Path(file))

    target = _make_way(sandbox, at)
    if at != ".":
        _remove(target)  # the skill under test replaces the seed's copy of it
    target.mkdir(exist_ok=True)
    if folder.location:
        shutil.copytree(
            folder.location,
            target,
            symlinks=True,
            copy_function=copy,
            dirs_exist_ok=True,
            ignore=lambda _, names: [n for n in names if n != ".git" and not is_content(n)],
        )
    for entry in folder.entries:
        file = _make_way(target, entry.path)
        _remove(file)
        if entry.mode == SYMLINK_MODE:
            file.symlink_to(os.fsdecode(blobs[entry.blob]))
        else:
            file.write_bytes(blobs[entry.blob])
            file.chmod(0o755 if entry.mode == EXECUTABLE_MODE else 0o644)
            written.append(file)
    return written


def _make_way(top: Path, relative: str) -> Path:
    """Makes its parents real folders, so that nothing is written through a link."""
    parts = Path(relative).parts
    if ".." in parts:
        raise OSError(f"{relative} leads out of the sandbox")
    for depth in range(1, len(parts)):
        parent = top.joinpath(*parts[:depth])
        if parent.is_symlink() or parent.is_file():
            parent.unlink()
        parent.mkdir(exist_ok=True)
    return top / relative


def _remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    # Tools such as Go leave folders that cannot be written to.
    for folder, _, _ in os.walk(path):
        with suppress(OSError):
            os.chmod(folder, 0o700)
    shutil.rmtree(path, ignore_errors=True)

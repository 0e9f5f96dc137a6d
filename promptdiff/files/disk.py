"""Plain files on disk, as a Source."""

import hashlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from promptdiff.contracts.folders import Folder, is_content
from promptdiff.files.source import PathKind, check_file_size


def folder_sha256(folder: Path, counts: Callable[[str], bool] = bool) -> str:
    """The npm tool's hash of a folder, which its receipt files hold."""
    digest = hashlib.sha256()
    for file in _walk(folder, counts):
        data = file.read_bytes() if file.is_file() else os.fsencode(os.readlink(file))
        digest.update(os.fsencode(file.relative_to(folder)) + b"\0" + data + b"\0")
    return digest.hexdigest()


def _walk(folder: Path, counts: Callable[[str], bool]) -> Iterator[Path]:
    for child in sorted(folder.iterdir(), key=lambda child: child.name):
        if not counts(child.name):
            continue
        if child.is_file() or child.is_symlink():
            yield child
        elif child.is_dir():
            yield from _walk(child, counts)


class DiskSource:
    """Plain files. Paths are relative to the working directory, unless written as absolute."""

    def __init__(self, *, keyed_by_content: bool = False) -> None:
        # Hashing a large seed is only worth it when samples are cached.
        self._keyed_by_content = keyed_by_content

    def locate(self, folder: str, written: str) -> str:
        if written.startswith("/") and not os.path.exists(written):
            start = Path(folder).absolute()
            root = next((up for up in (start, *start.parents) if (up / ".git").exists()), None)
            if root and os.path.exists(f"{root}{written}"):
                return os.path.relpath(f"{root}{written}")
        return os.path.normpath(os.path.join(folder, written))

    def on_disk(self, path: str) -> str:
        return os.path.abspath(path)

    def real_path(self, path: str) -> str:
        return os.path.realpath(path) if os.path.islink(path) else path

    def kind(self, path: str) -> PathKind | None:
        return "file" if os.path.isfile(path) else "folder" if os.path.isdir(path) else None

    def read(self, path: str) -> bytes:
        check_file_size(path, os.path.getsize(path))
        return Path(path).read_bytes()

    def content_id(self, path: str) -> str:
        if os.path.isfile(path):
            return hashlib.sha256(self.read(path)).hexdigest()
        files = _walk(Path(path), is_content)
        modes = bytes(file.is_symlink() + 2 * os.access(file, os.X_OK) for file in files)
        content = folder_sha256(Path(path), is_content)
        return hashlib.sha256(content.encode() + modes).hexdigest()

    def is_executable(self, path: str) -> bool:
        return os.access(path, os.X_OK)

    def files_under(self, path: str) -> list[str]:
        return [str(file) for file in _walk(Path(path), is_content) if file.is_file()]

    def pack(self, path: str, keep: Callable[[bytes], str]) -> tuple[str, Folder]:
        location = os.path.realpath(path)
        key = self.content_id(path) if self._keyed_by_content else location
        return key, Folder(name=os.path.basename(location), location=location)

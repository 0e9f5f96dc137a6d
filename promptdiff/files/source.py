"""Where a suite's files come from: a git revision, or the disk."""

from collections.abc import Callable
from typing import Literal, NamedTuple, Protocol

from promptdiff import limits
from promptdiff.contracts.folders import Folder
from promptdiff.errors import Refusal

PathKind = Literal["file", "folder"]


class Source(Protocol):
    """Paths are as `locate` returns them. A path that cannot be read properly raises Refusal."""

    def locate(self, folder: str, written: str) -> str:
        """The path that a file in `folder` means by `written`."""

    def on_disk(self, path: str) -> str:
        """The absolute path that it has, or would have if it were checked out."""

    def real_path(self, path: str) -> str:
        """The path of a file that exists, with every link followed."""

    def kind(self, path: str) -> PathKind | None: ...

    def read(self, path: str) -> bytes: ...

    def content_id(self, path: str) -> str: ...

    def is_executable(self, path: str) -> bool: ...

    def files_under(self, path: str) -> list[str]: ...

    def pack(self, path: str, keep: Callable[[bytes], str]) -> tuple[str, Folder]:
        """A folder and the key that stands for its content. `keep` stores a blob and names it."""


class Input(NamedTuple):
    """A file or folder that is known to exist, and is read only if a job needs it."""

    source: Source
    path: str

    @property
    def content_id(self) -> str:
        return self.source.content_id(self.path)


def check_file_size(path: str, size: int) -> None:
    if size > limits.FILE_BYTES:
        limit = limits.FILE_BYTES // limits.MEBIBYTE
        raise Refusal(f"{path} is over the limit of {limit} MiB for one file.")

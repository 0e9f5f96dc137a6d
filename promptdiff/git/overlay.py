"""The baseline's files as a suite that is new would have read them."""

from collections.abc import Callable
from functools import cached_property

from promptdiff.contracts.folders import Folder
from promptdiff.files.source import PathKind
from promptdiff.git.repository import split_paths
from promptdiff.git.tree_source import TreeSource


class Overlay:
    """Each path as it was, following renames, or as it is now if it was not there."""

    def __init__(self, old: TreeSource, new: TreeSource) -> None:
        self._old = old
        self._new = new

    def differences(self, *options: str) -> list[str]:
        trees = self._old.tree, self._new.tree
        return split_paths(self._new.objects.run("diff-tree", "-r", "-z", *options, *trees))

    @cached_property
    def _old_names(self) -> dict[str, str]:
        fields = self.differences("--name-status", "--find-renames=30%", "--diff-filter=R")
        return dict(zip(fields[2::3], fields[1::3], strict=True))

    def old_path(self, path: str) -> str | None:
        if self._old.kind(path):
            return path
        if path in self._old_names:
            return self._old_names[path]
        for new, old in self._old_names.items():
            inside = new.removeprefix(path)
            if new.startswith(f"{path}/") and old.endswith(inside):
                return old.removesuffix(inside)
        return None

    def locate(self, folder: str, written: str) -> str:
        return self._new.locate(folder, written)

    def on_disk(self, path: str) -> str:
        return self._new.on_disk(path)

    def real_path(self, path: str) -> str:
        return (self._new if self._new.kind(path) else self._old).real_path(path)

    def kind(self, path: str) -> PathKind | None:
        source, path = self._pick(path)
        return source.kind(path)

    def read(self, path: str) -> bytes:
        source, path = self._pick(path)
        return source.read(path)

    def content_id(self, path: str) -> str:
        source, path = self._pick(path)
        return source.content_id(path)

    def is_executable(self, path: str) -> bool:
        source, path = self._pick(path)
        return source.is_executable(path)

    def files_under(self, path: str) -> list[str]:
        source, there = self._pick(path)
        return [path + file.removeprefix(there) for file in source.files_under(there)]

    def pack(self, path: str, keep: Callable[[bytes], str]) -> tuple[str, Folder]:
        source, path = self._pick(path)
        return source.pack(path, keep)

    def _pick(self, path: str) -> tuple[TreeSource, str]:
        old = self.old_path(path)
        return (self._new, path) if old is None else (self._old, old)

"""The baseline's files as a suite that is new would have read them."""

from collections.abc import Callable
from functools import cached_property

from promptdiff.errors import Refusal
from promptdiff.git.repository import split_paths
from promptdiff.git.suites import TrackedSuite
from promptdiff.git.tree_source import TreeSource
from promptdiff.suite.arm import Arm, read_arm
from promptdiff.suite.job import Folder
from promptdiff.suite.source import PathKind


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


def earlier_arm(suite: TrackedSuite, overlay: Overlay) -> Arm | None:
    """None when the prompt itself is new."""
    arm = suite.arm
    try:
        earlier = read_arm(overlay, suite.file, arm.keys)
    except Refusal:
        return None  # the constant that a selector picks is new, say
    new = {path for path in arm.paths if overlay.old_path(path) is None}
    if (arm.agent and arm.agent.path in new) or new == set(arm.paths):
        return None
    prompts = {
        *(template.path for template in arm.templates),
        *(skill.folder.path for skill in arm.installed_skills),
        *(file.path for file in arm.files.values()),
    }
    return None if new & prompts and earlier.manifest() == arm.manifest() else earlier

"""Where hooks live, and reading and writing them byte for byte."""

import os
from pathlib import Path

from promptdiff.git.repository import Repository

CLIENT_HOOKS = ("pre-commit", "pre-merge-commit", "pre-push")
MARKER = "# Installed by promptdiff."
INSTALL = "Run `git promptdiff install`."


class NotRun(Exception):
    """Why a hook would not reach promptdiff, and the fix."""


def hooks_folder(repository: Repository) -> Path:
    """Git's own answer covers core.hooksPath and linked worktrees."""
    return Path(repository.text("rev-parse", "--path-format=absolute", "--git-path", "hooks"))


def common_folder(repository: Repository) -> Path:
    return Path(repository.text("rev-parse", "--path-format=absolute", "--git-common-dir"))


def script(*names: str) -> str:
    return "\n".join((Path(__file__).with_name("scripts") / name).read_text() for name in names)


def read(file: Path) -> str:
    """Empty if there is no such file."""
    return file.read_bytes().decode(errors="surrogateescape") if file.is_file() else ""


def write(file: Path, text: str, *, executable: bool = False) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    if read(file) != text:
        file.write_bytes(text.encode(errors="surrogateescape"))
    if executable:
        file.chmod(0o755)


def is_ours(file: Path) -> bool:
    return MARKER in read(file)


def is_executable(file: Path) -> bool:
    return file.is_file() and os.access(file, os.X_OK)


def remove_if_empty(folder: Path) -> None:
    if folder.is_dir() and not any(folder.iterdir()):
        folder.rmdir()

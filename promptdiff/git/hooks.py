"""Puts the hooks in place, and takes them out again."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from promptdiff.errors import Refusal
from promptdiff.git.repository import Repository

CLIENT_HOOKS = ("pre-commit", "pre-merge-commit", "pre-push")
MARKER = b"# Installed by promptdiff."
SAVED = ".before-promptdiff"


def hooks_folder(repository: Repository) -> Path:
    """Git's own answer covers core.hooksPath and linked worktrees."""
    return Path(repository.text("rev-parse", "--path-format=absolute", "--git-path", "hooks"))


def installed_at(folder: Path, name: str) -> Path | None:
    """The pre-commit framework renames the hook that it finds, and goes on running it."""
    places = (folder / name, folder / f"{name}.legacy")
    return next((hook for hook in places if hook.is_file() and MARKER in hook.read_bytes()), None)


def install(repository: Repository, names: tuple[str, ...]) -> Iterator[str]:
    folder = hooks_folder(repository)
    # Hooks that get committed must hold no path of this machine's.
    python = "" if repository.answer("ls-files", "--", str(folder)) else sys.executable
    if folder.exists() and not folder.is_dir():
        raise Refusal(f"core.hooksPath is {folder}, which turns hooks off. Unset it first.")
    for name in names:
        saved = folder / f"{name}{SAVED}"
        foreign = os.path.lexists(folder / name) and not installed_at(folder, name)
        if foreign and os.path.lexists(saved) and not _same(folder / name, saved):
            raise Refusal(f"{folder / name} and {saved} are different hooks. Merge or remove one.")
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        hook = installed_at(folder, name)
        kept = hook is None and os.path.lexists(folder / name)
        if kept:
            (folder / name).replace(folder / f"{name}{SAVED}")
        hook = hook or folder / name
        shim = _shim().replace("@HOOK@", name).replace("@PYTHON@", shlex.quote(python))
        hook.write_bytes(os.fsencode(shim))
        hook.chmod(0o755)
        yield f"Installed {name}" + (", after the hook that was there." if kept else ".")


def uninstall(folder: Path, names: tuple[str, ...]) -> Iterator[str]:
    shutil.rmtree(f"{folder}{SAVED}", ignore_errors=True)  # the shim's folder of links
    for name in names:
        if hook := installed_at(folder, name):
            saved = folder / f"{name}{SAVED}"
            hook.unlink()
            if hook.name != name and _same(saved, folder / name):
                saved.unlink()
            if restored := os.path.lexists(saved):
                saved.replace(hook)
            yield f"Removed {name}" + (", and restored the hook from before." if restored else ".")


def _same(one: Path, other: Path) -> bool:
    return one.is_file() and other.is_file() and one.read_bytes() == other.read_bytes()


def _shim() -> str:
    return Path(__file__).with_name("hook_shim.sh").read_text()

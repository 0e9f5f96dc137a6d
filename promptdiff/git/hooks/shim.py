"""promptdiff's own hook file, which runs the hook that was there before it."""

import os
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from promptdiff.errors import Refusal
from promptdiff.git.hooks import pre_commit
from promptdiff.git.hooks.hook_files import is_ours, read, script, write

SAVED = ".before-promptdiff"


def find(folder: Path, name: str) -> Path | None:
    """The shim that git would reach. pre-commit renames the hook it finds, and still runs it."""
    hook = folder / name
    if pre_commit.is_its_hook(hook):
        hook = folder / f"{name}.legacy"
    return hook if is_ours(hook) else None


def underneath(folder: Path, name: str) -> Path:
    """The file that would be the hook if there were no shim."""
    return folder / f"{name}{SAVED}" if is_ours(folder / name) else folder / name


def install(folder: Path, names: Sequence[str], python: str) -> Iterator[str]:
    for name in names:
        saved = folder / f"{name}{SAVED}"
        foreign = os.path.lexists(folder / name) and not find(folder, name)
        if foreign and os.path.lexists(saved) and not _same(folder / name, saved):
            raise Refusal(f"{folder / name} and {saved} are different hooks. Merge or remove one.")
    for name in names:
        hook = find(folder, name)
        kept = hook is None and os.path.lexists(folder / name)
        if kept:
            (folder / name).replace(folder / f"{name}{SAVED}")
        # lefthook cannot install while there is a file of this name.
        if is_ours(stale := folder / f"{name}.old"):
            stale.unlink()
        text = script("shim.sh", "gate.sh").replace("@HOOK@", name)
        write(hook or folder / name, text.replace("@PYTHON@", shlex.quote(python)), executable=True)
        if hook:
            (folder / name).chmod(0o755)
        yield f"Installed {name}" + (", after the hook that was there." if kept else ".")


def uninstall(folder: Path, names: Sequence[str]) -> Iterator[str]:
    shutil.rmtree(f"{folder}{SAVED}", ignore_errors=True)  # the shim's folder of links
    for name in names:
        saved = folder / f"{name}{SAVED}"
        # pre-commit renames a hook to .legacy, and lefthook to .old.
        for hook in filter(is_ours, (folder / f"{name}{end}" for end in ("", ".legacy", ".old"))):
            hook.unlink()
            if hook.name != name and _same(saved, folder / name):
                saved.unlink()
            if restored := os.path.lexists(saved):
                saved.replace(hook)
            yield f"Removed {name}" + (", and restored the hook from before." if restored else ".")


def _same(one: Path, other: Path) -> bool:
    return one.is_file() and other.is_file() and read(one) == read(other)

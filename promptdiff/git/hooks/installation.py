"""Puts the hooks where they will last, and takes them out again."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from promptdiff.errors import Refusal
from promptdiff.git.hooks import fallback, husky, lefthook, lefthook_config, shim
from promptdiff.git.hooks.hook_files import CLIENT_HOOKS, common_folder, hooks_folder
from promptdiff.git.repository import Repository

_SERVER_HOOKS = ("pre-receive",)


def install_on_server(repository: Repository) -> Iterator[str]:
    yield from _install_shims(repository, _usable_folder(repository), _SERVER_HOOKS)


def install(repository: Repository) -> Iterator[str]:
    """Joins each hook manager that the project has. A hook that none runs yet gets a shim."""
    root, hooks = Path(repository.root), _usable_folder(repository)
    # Files that get committed hold no path of this machine's, and read it from here.
    repository.run("config", "--local", "promptdiff.python", sys.executable)
    fallback.install(repository)
    managed: list[str] = []
    if folder := husky.find(root, hooks):
        list(shim.uninstall(folder, CLIENT_HOOKS))
        yield from _changes("Added promptdiff to husky", husky.install(folder), root)
        managed += CLIENT_HOOKS if husky.is_active(folder, hooks) else ()
    if config := lefthook_config.find(root):
        yield from _changes(
            "Added promptdiff to lefthook", lefthook.install(root, config, hooks), root
        )
        managed += [it for it in CLIENT_HOOKS if lefthook.is_its_hook(shim.underneath(hooks, it))]
    # A shim on top of a manager's hook would run promptdiff a second time.
    list(shim.uninstall(hooks, [name for name in managed if shim.find(hooks, name)]))
    yield from _install_shims(repository, hooks, [it for it in CLIENT_HOOKS if it not in managed])


def uninstall(repository: Repository) -> Iterator[str]:
    root, hooks = Path(repository.root), hooks_folder(repository)
    had_fallback = fallback.uninstall(repository)
    repository.attempt("config", "--local", "--unset", "promptdiff.python")
    # Shims stay in git's own folder when core.hooksPath is set after they were installed.
    for shims in dict.fromkeys((hooks, common_folder(repository) / "hooks")):
        yield from shim.uninstall(shims, CLIENT_HOOKS + _SERVER_HOOKS)
    if folder := husky.find(root, hooks):
        yield from _changes("Removed promptdiff from husky", husky.uninstall(folder), root)
    if config := lefthook_config.find(root):
        removed = lefthook.uninstall(root, config, hooks)
        yield from _changes("Removed promptdiff from lefthook", removed, root)
    if had_fallback:
        yield "Removed the hooks in git's config."


def _install_shims(repository: Repository, hooks: Path, names: Sequence[str]) -> Iterator[str]:
    elsewhere = not hooks.is_relative_to(common_folder(repository))
    committable = elsewhere and hooks.is_relative_to(repository.root)
    yield from shim.install(hooks, names, "" if committable else sys.executable)
    if names and elsewhere:
        yield f"They are in {hooks} (core.hooksPath), for every repository that uses it."


def _usable_folder(repository: Repository) -> Path:
    folder = hooks_folder(repository)
    if folder.exists() and not folder.is_dir():
        raise Refusal(f"core.hooksPath is {folder}, which turns hooks off. Unset it first.")
    return folder


def _changes(summary: str, files: Iterator[Path], root: Path) -> Iterator[str]:
    if names := sorted(os.path.relpath(file, root) for file in files):
        yield f"{summary}. Commit the change to:"
        yield from (f"  {name}" for name in names)

"""Follows each hook from git to promptdiff, to tell whether it would really run."""

import os
import shutil
from collections import defaultdict
from pathlib import Path

from promptdiff.errors import Refusal
from promptdiff.git.hooks import husky, lefthook, pre_commit, shim
from promptdiff.git.hooks.hook_files import (
    CLIENT_HOOKS,
    INSTALL,
    NotRun,
    hooks_folder,
    is_executable,
)
from promptdiff.git.repository import Repository


def require_running(repository: Repository) -> str:
    """Says what runs each hook, or refuses with what stops it."""
    hooks = hooks_folder(repository)
    runners, obstacles = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for name in CLIENT_HOOKS:
        try:
            runners[_runner(repository, hooks / name)].append(name)
        except NotRun as obstacle:
            obstacles[str(obstacle)].append(name)
    if obstacles:
        raise Refusal(
            "\n".join(
                f"{', '.join(names)} would not run promptdiff: {why}"
                for why, names in obstacles.items()
            )
        )
    python = repository.setting("promptdiff.python")
    if python and not os.access(python, os.X_OK) and not shutil.which("git-promptdiff"):
        raise Refusal(f"they look for promptdiff in {python}, which is gone. {INSTALL}")
    return "; ".join(f"{', '.join(names)} (run by {runner})" for runner, names in runners.items())


def _runner(repository: Repository, hook: Path) -> str:
    root, hooks = Path(repository.root), hook.parent
    found = shim.find(hooks, hook.name)
    folder = husky.find(root, hooks)
    if folder and husky.is_active(folder, hooks):
        if found:
            raise NotRun(f"husky will overwrite the hook on the next `npm install`. {INSTALL}")
        husky.require_run(folder, hooks, hook.name)
        return "husky"
    if found and is_executable(found) and is_executable(hook):
        return "git"
    if pre_commit.runs_promptdiff(repository, hook):
        return "the pre-commit framework"
    if lefthook.is_its_hook(hook):
        if not is_executable(hook):
            raise NotRun("lefthook's hook is not executable. Run `lefthook install`.")
        lefthook.require_run(root, hook)
        return "lefthook"
    if hooks.exists() and not hooks.is_dir():
        raise NotRun(f"core.hooksPath is {hooks}, which turns hooks off. Unset it.")
    raise NotRun(f"{'the hook is not executable' if found else 'it is not installed'}. {INSTALL}")

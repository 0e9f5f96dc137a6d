"""Hooks in git's config, which keep the gate on when another tool replaces the hook files."""

from promptdiff.git.hooks.hook_files import CLIENT_HOOKS, common_folder, script, write
from promptdiff.git.repository import Repository

_FILE = "promptdiff-fallback.sh"


def install(repository: Repository) -> None:
    """Git before 2.54 ignores these settings, and obeys them once it is upgraded."""
    write(common_folder(repository) / _FILE, script("fallback.sh"))
    for name in CLIENT_HOOKS:
        command = f'sh "$(git rev-parse --git-common-dir)/{_FILE}" {name}'
        repository.run("config", "--local", f"hook.promptdiff-{name}.command", command)
        repository.run("config", "--local", f"hook.promptdiff-{name}.event", name)


def uninstall(repository: Repository) -> bool:
    """Whether there was one."""
    for name in CLIENT_HOOKS:
        repository.attempt("config", "--local", "--remove-section", f"hook.promptdiff-{name}")
    file = common_folder(repository) / _FILE
    found = file.exists()
    file.unlink(missing_ok=True)
    return found

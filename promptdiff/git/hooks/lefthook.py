"""lefthook rewrites the hook files whenever its config changes, so promptdiff joins that config."""

import json
import os
import posixpath
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from promptdiff.errors import Refusal
from promptdiff.git.hooks import lefthook_config, shim
from promptdiff.git.hooks.hook_files import (
    CLIENT_HOOKS,
    INSTALL,
    MARKER,
    NotRun,
    is_executable,
    is_ours,
    read,
    remove_if_empty,
    script,
    write,
)

_SOURCE_DIR = ".lefthook"
_RUN = "\ncall_lefthook run "
_JOBS = f"""\
{MARKER} These are scripts, since lefthook skips a command when it sees no files.
pre-commit:
  scripts:
    promptdiff:
      runner: sh
pre-merge-commit:
  scripts:
    promptdiff:
      runner: sh
pre-push:
  scripts:
    promptdiff:
      runner: sh
      args: '"{{1}}" "{{2}}"'
      use_stdin: true
"""


def is_its_hook(hook: Path) -> bool:
    return _RUN in read(hook)


def install(root: Path, config: Path, hooks: Path) -> Iterator[Path]:
    """Yields the files that it changed."""
    text, jobs = read(config), _jobs_path(config)
    if not (root / jobs).resolve().is_relative_to(root.resolve()):
        raise Refusal(f"source_dir in {config.name} is outside the repository. Move it inside.")
    joined = lefthook_config.extends(text, jobs)
    if not joined:
        _refuse_to_displace_hooks(config, hooks)
    for file, content in _own_files(root / jobs).items():
        if read(file) != content:
            write(file, content, executable=file.suffix != ".yml")
            yield file
    if joined:
        return
    edited = lefthook_config.with_path(text, config.suffix, jobs)
    if edited is None or not config.resolve().is_relative_to(root.resolve()):
        unreadable = lefthook_config.parse(text, config.suffix) is None
        cause = "has a syntax error or JSON comments" if unreadable else "cannot be edited safely"
        raise Refusal(
            f"{config.name} {cause}. Add this setting, or add its path to your own `extends`, "
            f"then install again:\n  {lefthook_config.line_for(jobs, config.suffix)}"
        )
    write(config, edited)
    yield config


def uninstall(root: Path, config: Path, hooks: Path) -> Iterator[Path]:
    """Yields the files that it changed."""
    text, jobs = read(config), _jobs_path(config)
    for file in filter(is_ours, _own_files(root / jobs)):
        file.unlink()
        remove_if_empty(file.parent)
        yield file
    if not lefthook_config.extends(text, jobs):
        return
    edited = lefthook_config.without_path(text, config.suffix, jobs)
    if edited is not None:
        write(config, edited)
        yield config
    _remove_idle_hooks(root, hooks)
    if edited is None:
        raise Refusal(f"{config.name} cannot be edited safely. Take {jobs} out of its `extends`.")


def require_run(root: Path, hook: Path) -> None:
    name, settings = hook.name, _merged_settings(root, hook)
    if settings is None:
        raise NotRun(
            "lefthook is not installed, is turned off by LEFTHOOK=0, or cannot read its config. "
            "See what `lefthook dump` says."
        )
    section = settings.get(name, {})
    job = section.get("scripts", {}).get("promptdiff")
    file = root / settings.get("source_dir", _SOURCE_DIR) / name / "promptdiff"
    if job is None or not is_ours(file) or not is_ours(file.parent.with_name("promptdiff.sh")):
        raise NotRun(f"lefthook has no script for promptdiff. {INSTALL}")
    excluded = [*section.get("exclude_tags", []), *os.getenv("LEFTHOOK_EXCLUDE", "").split(",")]
    if {"promptdiff", *job.get("tags", [])} & set(excluded):
        raise NotRun("exclude_tags or LEFTHOOK_EXCLUDE makes lefthook skip it. Remove that.")
    if _may_skip(section, name) or _may_skip(job, name):
        raise NotRun("`skip` or `only` makes lefthook leave it out. Move that to your own jobs.")
    if name == "pre-push" and not job.get("use_stdin"):
        raise NotRun("lefthook does not pass it the refs. Remove `use_stdin: false`.")
    shares_stdin = section.get("parallel") and json.dumps(section).count('"use_stdin": true') > 1
    if name == "pre-push" and shares_stdin and _version(root, hook) < (2, 3, 3):
        raise NotRun(
            "this lefthook may give the refs to only one of its parallel jobs. Upgrade it to "
            "2.3.3 or later, or remove `parallel`."
        )


def _jobs_path(config: Path) -> str:
    settings = lefthook_config.parse(read(config), config.suffix) or {}
    return posixpath.normpath(f"{settings.get('source_dir') or _SOURCE_DIR}/promptdiff.yml")


def _own_files(jobs: Path) -> dict[Path, str]:
    start = f'#!/bin/sh\n{MARKER}\nexec sh "$(dirname "$0")/../promptdiff.sh"'
    files = {jobs.parent / name / "promptdiff": f'{start} {name} "$@"\n' for name in CLIENT_HOOKS}
    return files | {jobs.with_suffix(".sh"): script("lefthook.sh", "gate.sh"), jobs: _JOBS}


def _refuse_to_displace_hooks(config: Path, hooks: Path) -> None:
    """Once its config names a hook, lefthook renames the file that is there and never runs it."""
    if not any(map(is_its_hook, hooks.glob("*"))):
        return
    settings = lefthook_config.parse(read(config), config.suffix) or {}
    for name in CLIENT_HOOKS:
        hook = shim.underneath(hooks, name)
        # promptdiff's script does the work of Git LFS's three-line hook.
        is_lfs = "git lfs pre-push" in read(hook) and read(hook).count("\n") <= 3
        if name not in settings and is_executable(hook) and not (is_its_hook(hook) or is_lfs):
            raise Refusal(
                f"lefthook would stop running {hook} once promptdiff is in {config.name}. Make "
                "that hook a lefthook job and delete the file, then install again."
            )


def _remove_idle_hooks(root: Path, hooks: Path) -> None:
    """A hook file that lefthook wrote only for promptdiff would keep Git LFS's hook out."""
    for name in CLIENT_HOOKS:
        hook, old = hooks / name, hooks / f"{name}.old"
        settings = _merged_settings(root, hook) if is_its_hook(hook) else None
        if settings is not None and name not in settings:
            hook.unlink()
            if os.path.lexists(old):
                old.replace(hook)


def _merged_settings(root: Path, hook: Path) -> dict[str, Any] | None:
    _, brace, rest = _ask(root, hook, "dump --format json").partition("{")
    if not brace or os.environ.get("LEFTHOOK") == "false":
        return None
    return lefthook_config.parse(brace + rest, ".json")


def _version(root: Path, hook: Path) -> tuple[int, ...]:
    found = re.search(r"^(\d+)\.(\d+)\.(\d+)", _ask(root, hook, "version"), re.MULTILINE)
    return tuple(map(int, found.groups())) if found else ()


def _ask(root: Path, hook: Path, command: str) -> str:
    """Runs the lefthook that this hook file would find. With none, the file still exits with 0."""
    asking = read(hook).rpartition(_RUN)[0] + f"\ncall_lefthook {command}"
    done = subprocess.run(
        ["sh", "-c", asking], cwd=root, stdin=subprocess.DEVNULL, capture_output=True
    )
    return "" if done.returncode else os.fsdecode(done.stdout)


def _may_skip(settings: dict[str, Any], name: str) -> bool:
    """What a merge or a rebase commits unchecked is caught at the push."""
    skip = settings.get("skip") or []
    harmless = () if name == "pre-push" else ("merge", "merge-commit", "rebase")
    conditions = skip if isinstance(skip, list) else [skip]
    return settings.get("only", True) is not True or any(it not in harmless for it in conditions)

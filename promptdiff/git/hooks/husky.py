"""husky rewrites .husky/_ on every `npm install`, and keeps the user's own hooks in .husky."""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from promptdiff.errors import Refusal
from promptdiff.git.hooks.hook_files import (
    CLIENT_HOOKS,
    INSTALL,
    NotRun,
    is_ours,
    read,
    remove_if_empty,
    script,
    write,
)

_SCRIPT = "promptdiff.sh"
_LINE = (
    f'[ "$0" -ef "${{PROMPTDIFF_WRAPS-}}" ] || exec sh "$(dirname "$0")/{_SCRIPT}" "$0" "$@"'
    " # keep this first\n"
)
_NEW_HOOK = f"#!/bin/sh\n{_LINE}# Your own commands can go here.\n"
# The #! line, and the line with which husky 8 started each hook.
_OPENING = re.compile(r"(#!.*\n)?((\s*\n|#.*\n)*\. .*/husky\.sh\W*?\n)?")
_ON_NPM_INSTALL = re.compile(
    r'"(?:prepare|postinstall)"\s*:\s*"(?:[^"]*[ &;])?husky(?: install)?(?: ([\w.][\w./-]*))?[ ";]'
)
_READ_SWITCH = (
    'init=${XDG_CONFIG_HOME:-$HOME/.config}/husky/init.sh; [ ! -f "$init" ] || . "$init"; '
    'echo; echo "HUSKY=${HUSKY-}"'
)


def find(root: Path, hooks: Path) -> Path | None:
    """The folder of the user's own hooks, also in a clone where husky has not run yet."""
    if hooks.name == "_" and (hooks.parent.name == ".husky" or (hooks / "h").is_file()):
        return hooks.parent
    if found := _ON_NPM_INSTALL.search(read(root / "package.json")):
        return root / (found[1] if found[1] and ".." not in found[1] else ".husky")
    return root / ".husky" if (root / ".husky").is_dir() else None


def is_active(folder: Path, hooks: Path) -> bool:
    """husky 8 points git at the folder itself."""
    return hooks in (folder / "_", folder)


def install(folder: Path) -> Iterator[Path]:
    """Yields the files that it changed."""
    wanted = {folder / _SCRIPT: script("husky.sh", "gate.sh")}
    wanted |= {folder / name: _with_line(folder / name) for name in CLIENT_HOOKS}
    changed = {file: text for file, text in wanted.items() if read(file) != text}
    for file in changed:
        if not file.resolve().is_relative_to(folder.resolve()):
            raise Refusal(
                f"{file} is a link to a file that may have other uses. Replace it with a script "
                f"that runs that file and starts with this line, then install again:\n  {_LINE}"
            )
    for file, text in changed.items():
        write(file, text, executable=not file.exists())
        yield file


def uninstall(folder: Path) -> Iterator[Path]:
    """Yields the files that it changed."""
    for file in (folder / name for name in CLIENT_HOOKS):
        if _LINE in (text := read(file)):
            if text == _NEW_HOOK:
                file.unlink()
            else:
                write(file, text.replace(_LINE, ""))
            yield file
    if is_ours(file := folder / _SCRIPT):
        file.unlink()
        remove_if_empty(folder)
        yield file


def require_run(folder: Path, hooks: Path, name: str) -> None:
    hook, own = hooks / name, folder / name
    if hooks != folder and not (
        os.access(hook, os.X_OK) and '/h"' in read(hook) and (hooks / "h").is_file()
    ):
        raise NotRun(f"husky's files in {hooks} are missing or changed. Run `npx husky`.")
    above, line, _ = read(own).partition(_LINE)
    commands_above = re.search(r"^\s*(?!\. .*/husky\.sh)[^#\s]", above, re.MULTILINE)
    if not line or commands_above or not is_ours(folder / _SCRIPT):
        raise NotRun(f"husky's hook does not start with promptdiff's line. {INSTALL}")
    if not os.access(hook, os.X_OK):
        raise NotRun(f"{hook} is not executable. Run `chmod +x` on it.")
    switch = subprocess.run(
        ["sh", "-c", _READ_SWITCH], stdin=subprocess.DEVNULL, capture_output=True
    )
    if switch.stdout.endswith(b"\nHUSKY=0\n"):
        raise NotRun("HUSKY=0 turns husky off. Remove it from your environment or its init.sh.")


def _with_line(file: Path) -> str:
    if not file.exists():
        return _NEW_HOOK
    text = read(file).replace(_LINE, "")
    opening = _OPENING.match(text)
    end = opening.end() if opening else 0
    return text[:end] + _LINE + text[end:]

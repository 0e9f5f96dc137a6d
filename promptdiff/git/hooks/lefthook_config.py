"""Adds one path to `extends` in lefthook's config, and changes no other byte.

Each edit is kept only if the file then parses to the same settings, apart from that path.
"""

import json
import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

_FOLDERS_AND_DOTS = ("", ".", ".config/")
_SUFFIXES = (".yml", ".yaml", ".json", ".jsonc", ".toml")
_BOM = "\ufeff"


def find(root: Path) -> Path | None:
    """In lefthook's own order."""
    names = [
        f"{start}{stem}{suffix}"
        for stem in ("lefthook", "lefthook-local")
        for suffix in _SUFFIXES
        for start in _FOLDERS_AND_DOTS
    ]
    chosen = os.environ.get("LEFTHOOK_CONFIG")
    files = (root / name for name in ([chosen] if chosen else names))
    return next((file for file in files if file.is_file()), None)


def parse(text: str, suffix: str) -> dict[str, Any] | None:
    """None if it cannot be read here, as JSON with comments cannot."""
    load = {".toml": tomllib.loads, ".json": json.loads, ".jsonc": json.loads}
    try:
        settings = load.get(suffix, yaml.safe_load)(text.removeprefix(_BOM)) or {}
    except (ValueError, yaml.YAMLError):
        return None
    return settings if isinstance(settings, dict) else None


def line_for(path: str, suffix: str) -> str:
    if suffix == ".toml":
        return f'extends = ["{path}"]'
    return f'"extends": ["{path}"],' if suffix.startswith(".json") else f'extends: ["{path}"]'


def extends(text: str, path: str) -> bool:
    return bool(re.search(rf"^(?!\s*//)[^#\n]*{re.escape(path)}", text, re.MULTILINE))


def with_path(text: str, suffix: str, path: str) -> str | None:
    settings = parse(text, suffix)
    if settings is None or not isinstance(others := settings.get("extends", []), list):
        return None
    wanted = settings | {"extends": [path, *others]}
    return next(
        (new for new in _additions(text, suffix, path) if parse(new, suffix) == wanted), None
    )


def without_path(text: str, suffix: str, path: str) -> str | None:
    settings = parse(text, suffix)
    if settings is None or not isinstance(paths := settings.get("extends"), list):
        return None
    wanted = settings | {"extends": [other for other in paths if other != path]}
    for new in _removals(text, path):
        left = parse(new, suffix)
        if left is not None and left | {"extends": left.get("extends") or []} == wanted:
            return new
    return None


def _additions(text: str, suffix: str, path: str) -> Iterator[str]:
    def at(index: int, addition: str) -> str:
        return text[:index] + addition + text[index:]

    newline, line = "\r\n" if "\r\n" in text else "\n", line_for(path, suffix)
    for inline in re.finditer(r"""extends["']?\s*[:=]\s*\[""", text):
        yield at(inline.end(), f'"{path}", ')
    for block in re.finditer(r"""extends["']?:.*\n(?:[ \t\r]*(?:#.*)?\n)*( *)- """, text):
        yield at(block.start(1), f"{block[1]}- {path}{newline}")
    if re.search(r"""^\ufeff?\s*["']?extends\b""", text, re.MULTILINE):
        return  # a second key of that name would be an error to lefthook
    if suffix.startswith(".json"):
        yield at(text.find("{") + 1, f"{newline}  {line}")
    yield at(int(text.startswith(_BOM)), line + newline)
    if start := re.search(r"^\ufeff?---.*\n", text, re.MULTILINE):
        yield at(start.end(), line + newline)


def _removals(text: str, path: str) -> Iterator[str]:
    item = rf"""["']?{re.escape(path)}["']?"""
    for pattern in (
        rf'\r?\n *"extends": \[\s*{item}\s*\],',
        rf"extends(:| =) \[{item}\]\r?\n",
        rf" *- {item}\r?\n",
        rf"{item}, ?",
        rf",\s*{item}",
    ):
        yield re.sub(pattern, "", text, count=1)

"""Where promptdiff keeps its own files."""

import os
from pathlib import Path


def cache_folder() -> Path:
    return _home() or _platform_folder("user_cache_path")


def log_folder() -> Path:
    return _home() or _platform_folder("user_log_path")


def _home() -> Path | None:
    home = os.environ.get("PROMPTDIFF_HOME")
    return Path(home).expanduser().absolute() if home else None


def _platform_folder(kind: str) -> Path:
    from platformdirs import PlatformDirs

    folder: Path = getattr(PlatformDirs("promptdiff"), kind)
    return folder

"""The skills in the user's own Claude Code setup."""

import os
from collections.abc import Mapping
from pathlib import Path


def config_folder(environment: Mapping[str, str]) -> Path | None:
    if folder := environment.get("CLAUDE_CONFIG_DIR"):
        return Path(folder)
    return Path(home, ".claude") if (home := environment.get("HOME")) else None


def user_skill_exists(name: str, environment: Mapping[str, str]) -> bool:
    """Runs never load such a skill, but in everyday use it hides the project's."""
    folder = config_folder(environment)
    return folder is not None and os.path.isfile(folder / "skills" / name / "SKILL.md")

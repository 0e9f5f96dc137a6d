"""Skill folders, for install delivery."""

import posixpath
import re
from typing import NamedTuple

from promptdiff.errors import Refusal
from promptdiff.files.source import Input
from promptdiff.files.text import split_frontmatter
from promptdiff.suite.reader import Reader

SKILL_FILE = "SKILL.md"
EVALS = "evals"  # the folder where skill-creator keeps a skill's tests, and which it does not ship
LONGEST_DESCRIPTION = 1024


class Skill(NamedTuple):
    name: str
    folder: Input

    @property
    def evals(self) -> str | None:
        """The path of skill-creator's folder, if the skill has one."""
        source, path = self.folder
        has_evals = source.kind(source.locate(path, f"{EVALS}/evals.json")) == "file"
        return source.locate(path, EVALS) if has_evals else None


def skill_file(reader: Reader, written: str) -> str:
    """A skill may be given as its folder."""
    is_folder = reader.source.kind(reader.source.locate(reader.folder, written)) == "folder"
    return posixpath.join(written, SKILL_FILE) if is_folder else written


def read_skills(reader: Reader, written: list[str]) -> tuple[Skill, ...]:
    skills: dict[str, Skill] = {}
    for each in written:
        skill = _read_skill(reader, skill_file(reader, each))
        if skill.name in skills:
            raise Refusal(
                f"{skills[skill.name].folder.path} and {skill.folder.path} are both named "
                f'"{skill.name}". Only one can be installed.'
            )
        skills[skill.name] = skill
    return tuple(skills.values())


def _read_skill(reader: Reader, written: str) -> Skill:
    path, text = reader.text(written)
    if posixpath.basename(path) != SKILL_FILE:
        raise Refusal(f"{path}: install delivery takes a skill's folder, or its {SKILL_FILE}.")
    folder = reader.input(posixpath.dirname(written) or ".", "folder")
    frontmatter = split_frontmatter(text)[0]
    name = _field(frontmatter, "name") or posixpath.basename(reader.source.on_disk(folder.path))
    if name in (".", "..") or "/" in name:
        raise Refusal(f'{path}: the name "{name}" cannot be a folder\'s name.')
    if len(_field(frontmatter, "description")) > LONGEST_DESCRIPTION:
        reader.warnings.append(
            f"The description in {path} is over {LONGEST_DESCRIPTION:,} characters, "
            "which Claude Code may cut short."
        )
    return Skill(name, folder)


def _field(frontmatter: str, key: str) -> str:
    """Not through a YAML parser: Claude Code also loads descriptions with a bare colon in them."""
    found = re.search(rf"^{key}:(.*(?:\n[ \t].*)*)", frontmatter, re.MULTILINE)
    value = " ".join(found[1].split()) if found else ""
    if value.startswith(("'", '"')):
        return value[1:].rpartition(value[0])[0]
    return value.lstrip(">|+- ").partition(" #")[0]

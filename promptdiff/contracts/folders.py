"""Folders as a job carries them, and which files count as their content."""

import posixpath

from msgspec import Struct

SYMLINK_MODE = 0o120000
EXECUTABLE_MODE = 0o100755
FILE_MODE = 0o100644


class FolderEntry(Struct, frozen=True, array_like=True):
    path: str
    mode: int
    blob: str


class Folder(Struct, frozen=True):
    """Files out of a revision, or a folder that is already on disk."""

    name: str = ""
    entries: tuple[FolderEntry, ...] = ()
    location: str | None = None


class Mount(Struct, frozen=True, array_like=True):
    """A folder's content, laid into the sandbox at `path`."""

    path: str
    folder: str


class Export(Struct, frozen=True, kw_only=True):
    """How the user's code finds its way in a folder of its inputs. Paths are from that folder."""

    start: str  # its working folder
    checkout: str  # the repository's top
    packages: tuple[str, ...]  # of Python
    left_out: tuple[str, ...]  # from the repository's top: its files that this side lacks


SUITE_SUFFIXES = (".promptdiff.yaml", ".promptdiff.yml", ".promptdiff.json", ".promptdiff.toml")

SKILLS_FOLDER = ".claude/skills"


def place_of(written: str) -> str:
    """Where a grader's input goes unless the suite says: its own path, less any leading / or ../"""
    names = posixpath.normpath(written).split("/")
    return "/".join(name for name in names if name not in ("", ".."))


def is_content(name: str) -> bool:
    """A suite inside a skill or a seed is left out of it, so that the agent cannot read it."""
    return name not in (".git", ".promptdiff") and not name.endswith(SUITE_SUFFIXES)

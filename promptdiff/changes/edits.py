"""An edit as a list of hunks, any of which can be undone: text, files, the model and settings."""

import codecs
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from promptdiff.changes.hunks import TextHunk, file_hunks, text_hunks, undone
from promptdiff.changes.matching import Change
from promptdiff.errors import Refusal
from promptdiff.files.sentences import Span, lines
from promptdiff.files.source import Source
from promptdiff.files.text import decode
from promptdiff.git.patched_source import PatchedSource
from promptdiff.suite.arm.arm import Arm, keys_that_ship, read_arm
from promptdiff.suite.format.loading import read_suite

PROSE_SUFFIXES = (".md", ".mdx", ".mdc", ".markdown", ".txt", ".text", ".prompt", ".j2", ".jinja")
_KEY = re.compile(r'^([ \t]*)"?(\w+)"? *[:=]', re.MULTILINE)


def files_of(arm: Arm, source: Source) -> list[str]:
    """Every file that an arm is read from, with links followed."""
    folders = [skill.folder for skill in arm.installed_skills]
    folders += [*arm.files.values(), *arm.add_dirs]
    files = [path for path in arm.paths if source.kind(path) == "file"]
    for folder in folders:
        files += source.files_under(folder.path) if source.kind(folder.path) == "folder" else ()
    files += arm.program.files if arm.program else ()
    return list(dict.fromkeys(map(source.real_path, files)))


def saved_like(original: bytes, text: str) -> bytes:
    """With the original's encoding, byte order mark and line ends."""
    marks = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le"}
    marks[codecs.BOM_UTF16_BE] = "utf-16-be"
    mark = next(filter(original.startswith, marks), b"")
    encoding = marks.get(mark, "utf-8")
    line_end = "\r\n" if "\r\n".encode(encoding) in original else "\n"
    return mark + text.replace("\n", line_end).encode(encoding)


@dataclass(frozen=True, eq=False)
class EditedFile:
    path: str
    old: bytes | None
    new: bytes | None

    @cached_property
    def texts(self) -> tuple[str, str] | None:
        """None if it is added, deleted or binary. It is then undone as a whole."""
        with suppress(Refusal):
            if self.old is not None and self.new is not None:
                return decode(self.old, self.path), decode(self.new, self.path)
        return None

    def without(self, hunks: list[TextHunk]) -> bytes | None:
        if self.texts is None or self.new is None:
            return self.old
        text = undone(*self.texts, hunks)
        return self.old if text == self.texts[0] else saved_like(self.new, text)


class Part(NamedTuple):
    file: EditedFile
    hunk: TextHunk = TextHunk(Span(0, 0), Span(0, 0))


Hunk = tuple[Part, ...]  # several only where an endpoint changes along with its key or model


class Edit:
    def __init__(self, change: Change) -> None:
        """The change has a baseline."""
        assert change.baseline
        self._change, self._suite = change, change.suite
        self._old, self._new = change.baseline, change.suite.arm
        # The suite that the old arm was read by, if that was not the new one.
        self._earlier = change.earlier if change.earlier and not change.earlier.fault() else None
        self._restored: dict[str, bytes | None] = {}  # deleted files that the old suite names
        self.hunks: list[Hunk] = [(part,) for part in self._parts_of_files()]
        self.hunks += self._hunks_of_settings()

    def files_without(self, hunks: Iterable[Hunk]) -> dict[str, bytes | None]:
        by_file: dict[EditedFile, list[TextHunk]] = {}
        for file, hunk in (part for each in hunks for part in each):
            by_file.setdefault(file, []).append(hunk)
        return {file.path: file.without(undo) for file, undo in by_file.items()}

    def revert(self, hunks: list[Hunk]) -> dict[str, bytes | None]:
        """The files that undo these hunks, along with any deleted one that is then needed."""
        needed = self.arm_without(hunks).paths
        restored = {path: data for path, data in self._restored.items() if path in needed}
        return restored | self.files_without(hunks)

    def arm_without(self, hunks: Iterable[Hunk]) -> Arm:
        arm = self._read(hunks) if (hunks := list(hunks)) else self._new
        if arm.access not in (self._old.access, self._new.access):
            raise Refusal("This mix of settings would send one endpoint the other's key.")
        return arm

    def _read(self, hunks: Iterable[Hunk]) -> Arm:
        files, file = self._restored | self.files_without(hunks), self._suite.file
        source = PatchedSource(self._suite.source, files)
        if files.keys() & self._suite_files:
            file = read_suite(source, file.path)
        return read_arm(source, file, keys_that_ship(file.keys))

    @cached_property
    def _suite_files(self) -> list[str]:
        source, file = self._suite.source, self._suite.file
        return [source.real_path(path) for path in (file.path, *file.extended) if source.kind(path)]

    def _parts_of_files(self) -> Iterator[Part]:
        change, source = self._change, self._suite.source
        new = files_of(self._new, source)
        old = files_of(self._old, self._earlier.source if self._earlier else change.overlay)
        moved = set(map(change.overlay.old_path, new))
        for path in dict.fromkeys([*new, *old]):
            if path not in new and path in moved:
                continue
            file = self._edited(path)
            if file.old == file.new or (file.old is None and path in self._new.paths):
                continue  # a new file that the suite names goes with the line that names it
            if file.new is None and path in self._old.paths:
                self._restored[path] = file.old
            elif file.texts is None:
                yield Part(file)
            else:
                hunks = file_hunks(*file.texts, prose=path.lower().endswith(PROSE_SUFFIXES))
                yield from (Part(file, hunk) for hunk in hunks)

    def _edited(self, path: str) -> EditedFile:
        overlay, source = self._change.overlay, self._suite.source
        was_file = overlay.old_path(path) is not None and overlay.kind(path) == "file"
        is_file = source.kind(path) == "file"
        if was_file and is_file and overlay.content_id(path) == source.content_id(path):
            return EditedFile(path, None, None)
        return EditedFile(
            path, overlay.read(path) if was_file else None, source.read(path) if is_file else None
        )

    def _hunks_of_settings(self) -> list[Hunk]:
        """The lines of the suite that change the arm. Those that change the tests stay."""
        if self._earlier is None or self._old.keys == self._new.keys:
            return []
        found: dict[Hunk, Arm] = {}
        for file in map(self._edited, self._suite_files):
            for block in _blocks(file):
                found |= self._undoable([(part,) for part in block]) or self._undoable([block])
        found = {
            hunk: arm
            for hunk, arm in found.items()
            if (arm.manifest(), arm.access) != (self._new.manifest(), self._new.access)
        }
        if self._old.access == self._new.access:
            return list(found)
        endpoint = [
            hunk
            for hunk, arm in found.items()
            if (arm.access, arm.model, arm.api)
            != (self._new.access, self._new.model, self._new.api)
        ]
        together = [tuple(part for hunk in endpoint for part in hunk)] if endpoint else []
        return [*together, *(hunk for hunk in found if hunk not in endpoint)]

    def _undoable(self, hunks: list[Hunk]) -> dict[Hunk, Arm]:
        """Empty unless the suite can be read with each one undone."""
        try:
            return {hunk: self._read([hunk]) for hunk in hunks}
        except Refusal:
            return {}


def _blocks(file: EditedFile) -> list[Hunk]:
    """The changed lines of a suite file, by the top-level key that they stand under."""
    if file.texts is None:
        return []
    old, new = file.texts
    blocks: dict[str, list[Part]] = {}
    commas: list[Part] = []  # in JSON, the line above a new last key changes along with it
    for hunk in text_hunks(old, new, lines):
        if old[slice(*hunk.old)].rstrip(",") == new[slice(*hunk.new)].rstrip(","):
            commas.append(Part(file, hunk))
            continue
        text, end = (new, hunk.new.end) if new[slice(*hunk.new)].strip() else (old, hunk.old.end)
        found = _KEY.findall(text, 0, end)
        keys = (key for indent, key in reversed(found) if indent == found[0][0])
        blocks.setdefault(next(keys, ""), []).extend([*commas, Part(file, hunk)])
        commas = []
    return [tuple(parts) for key, parts in blocks.items() if key != "scenarios"]

"""The files of an arm, before and after."""

import hashlib
from contextlib import suppress

from promptdiff.changes.matching import Change
from promptdiff.contracts.result import PromptChange
from promptdiff.errors import Refusal
from promptdiff.files.text import decode
from promptdiff.masking import masked
from promptdiff.receipts.receipt import PromptRecord
from promptdiff.suite.arm.secrets import secrets_of


def prompt_records(change: Change) -> list[PromptRecord]:
    source, records = change.suite.files, []
    for path in _files(change):
        existed = change.baseline is not None and change.overlay.old_path(path) is not None
        records.append(
            PromptRecord(
                path=path,
                blob=source.content_id(path),
                sha256=hashlib.sha256(source.read(path)).hexdigest(),
                baseline_blob=change.overlay.content_id(path) if existed else None,
            )
        )
    return records


def prompt_changes(change: Change) -> list[PromptChange]:
    """What a report shows as the edit. If no file of the arm changed, its settings did."""
    overlay, source = change.overlay, change.suite.files
    changes = []
    for path in _files(change) or [change.suite.path]:
        existed = change.baseline is not None and overlay.old_path(path) is not None
        if not existed or overlay.content_id(path) != source.content_id(path):
            changes.append(_texts(change, path, existed))
    return changes or [_texts(change, change.suite.path, change.earlier is not None)]


def _texts(change: Change, path: str, existed: bool) -> PromptChange:
    with suppress(Refusal):  # an image, say
        before = decode(change.overlay.read(path), path) if existed else None
        after = decode(change.suite.files.read(path), path)
        if path == change.suite.path:  # it may have a key in a header or a URL
            secrets = secrets_of(change.suite.file.keys, {})
            secrets |= secrets_of(change.earlier.file.keys, {}) if change.earlier else {}
            before, after = before and masked(before, secrets), masked(after, secrets)
        return PromptChange(path=path, before=before, after=after)
    return PromptChange(path=path, before=None, after=None)


def _files(change: Change) -> list[str]:
    arm, source = change.suite.arm, change.suite.files
    files = [path for path in arm.paths if source.kind(path) == "file"]
    for skill in arm.installed_skills:
        files += source.files_under(skill.folder.path)
    return list(dict.fromkeys([*files, *(arm.program.files if arm.program else ())]))

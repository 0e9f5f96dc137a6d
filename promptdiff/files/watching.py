"""Tells which of some files are opened, by any process, while a block runs."""

import ctypes
import os
import struct
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress

_IN_OPEN, _IN_ONESHOT = 0x20, 0x80000000
_EVENT = struct.Struct("iIII")  # the watch, what happened, and two fields for folders


@contextmanager
def watching(files: Collection[str]) -> Iterator[set[str]]:
    """The set is filled when the block ends. A file counts by whatever link it is reached."""
    present = [file for file in files if os.path.isfile(file)]
    with ExitStack() as stack:
        try:
            opened = stack.enter_context(_by_inotify(present)) if present else set()
        except OSError:
            opened = stack.enter_context(_by_access_time(present))
        yield opened


@contextmanager
def _by_inotify(files: list[str]) -> Iterator[set[str]]:
    libc = ctypes.CDLL(None)
    if not hasattr(libc, "inotify_init1") or (queue := libc.inotify_init1(os.O_NONBLOCK)) < 0:
        raise OSError("inotify is not available")
    with open(queue, "rb", buffering=0) as events:
        mask = ctypes.c_uint32(_IN_OPEN | _IN_ONESHOT)
        watches = {file: libc.inotify_add_watch(queue, os.fsencode(file), mask) for file in files}
        if -1 in watches.values():
            raise OSError("inotify cannot watch these files")
        opened: set[str] = set()
        yield opened
        happened = _EVENT.iter_unpack(events.read() or b"")
        fired = {watch for watch, what, _, _ in happened if what & _IN_OPEN}
        opened.update(file for file in files if watches[file] in fired)


@contextmanager
def _by_access_time(files: list[str]) -> Iterator[set[str]]:
    """Most file systems record a read only if the last one is older than the last write."""
    before = {}
    for file in files:
        with suppress(OSError):
            written = os.stat(file).st_mtime_ns
            os.utime(file, ns=(written - 10**9, written))
            before[file] = os.stat(file).st_atime_ns
    opened: set[str] = set()
    yield opened
    opened.update(
        file
        for file in before
        if os.path.isfile(file) and os.stat(file).st_atime_ns != before[file]
    )

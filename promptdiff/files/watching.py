"""Tells which of some files are opened, by any process, while a block runs."""

import ctypes
import os
import struct
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress

_IN_OPEN = 0x20
_EVENT = struct.Struct("iIII")  # the watch, what happened, and two fields for folders

Opened = Callable[[], set[str]]  # the files that were opened since it was last called


@contextmanager
def watching(files: Collection[str]) -> Iterator[Opened]:
    """A file counts by whatever link it is reached."""
    present = [file for file in files if os.path.isfile(file)]
    with ExitStack() as stack:
        try:
            opened = stack.enter_context(_by_inotify(present)) if present else set
        except OSError:
            opened = _by_access_time(present)
        yield opened


@contextmanager
def _by_inotify(files: list[str]) -> Iterator[Opened]:
    libc = ctypes.CDLL(None)
    if not hasattr(libc, "inotify_init1") or (queue := libc.inotify_init1(os.O_NONBLOCK)) < 0:
        raise OSError("inotify is not available")
    with open(queue, "rb", buffering=0) as events:
        watches = {f: libc.inotify_add_watch(queue, os.fsencode(f), _IN_OPEN) for f in files}
        if -1 in watches.values():
            raise OSError("inotify cannot watch these files")

        def opened() -> set[str]:
            happened = _EVENT.iter_unpack(events.read() or b"")
            fired = {watch for watch, what, _, _ in happened if what & _IN_OPEN}
            return {file for file in files if watches[file] in fired}

        yield opened


def _by_access_time(files: list[str]) -> Opened:
    before: dict[str, int] = {}

    def opened() -> set[str]:
        read = {f for f in before if os.path.isfile(f) and os.stat(f).st_atime_ns != before[f]}
        # Most file systems record a read only if the last one is older than the last write.
        for file in read if before else files:
            with suppress(OSError):
                written = os.stat(file).st_mtime_ns
                os.utime(file, ns=(written - 10**9, written))
                before[file] = os.stat(file).st_atime_ns
        return read

    opened()
    return opened

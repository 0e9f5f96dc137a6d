import ctypes
import os

import pytest

from promptdiff.files.watching import watching


@pytest.mark.parametrize("has_inotify", [True, False])
def test_only_the_files_that_are_read_in_the_block_are_named(tmp_path, monkeypatch, has_inotify):
    if not has_inotify:
        if os.statvfs(tmp_path).f_flag & getattr(os, "ST_NOATIME", 0):
            pytest.skip("this file system keeps no access times")
        monkeypatch.setattr(ctypes, "CDLL", lambda name: object())
    read, unread, absent = (tmp_path / name for name in ("read", "unread", "absent"))
    for file in (read, unread):
        file.write_text("text")
        file.read_text()
    (tmp_path / "link").symlink_to(read)
    written = read.stat().st_mtime_ns
    with watching([str(read), str(unread), str(absent)]) as opened:
        (tmp_path / "link").read_text()
        unread.stat()
        assert opened() == {str(read)}
        assert opened() == set()
        read.read_text()
        assert opened() == {str(read)}
    assert read.stat().st_mtime_ns == written

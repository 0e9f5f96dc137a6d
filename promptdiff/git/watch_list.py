"""Tells, without reading any suite, that a commit touches none of their inputs.

This runs on every commit, so it imports next to nothing. The list holds the paths that the suites
of one tree read, and is good for as long as none of those paths changes.
"""

import os
import subprocess

_HEADER = b"promptdiff watch list 1"
_FILE = "promptdiff-watch-list"
_SUITES = (b".promptdiff." + end for end in b"yaml yml json toml".split())
_ALWAYS = (b".gitattributes", b".promptdiffconfig", *_SUITES)


def write_watch_list(git_dir: str, tree: str, paths: set[str], *, attribute: bool) -> None:
    fields = [_HEADER, tree.encode(), b"%d" % attribute, *map(os.fsencode, sorted(paths))]
    path = os.path.join(git_dir, _FILE)
    with open(f"{path}.{os.getpid()}", "wb") as file:
        file.write(b"\0".join(fields))
    os.replace(file.name, path)


def commit_is_unrelated() -> bool:
    """False whenever there is any doubt."""
    try:
        with _git("diff-index", "--cached", "--name-only", "--no-renames", "-z", "HEAD") as staged:
            with open(os.path.join(_git_dir(), _FILE), "rb") as file:
                header, tree, attribute, *watched = file.read().split(b"\0")
            since = _git(
                "diff-tree", "-r", "--name-only", "--no-renames", "-z", tree.decode(), "HEAD"
            )
            changed = _output(staged) + _output(since)
        if header != _HEADER or concerns(changed.split(b"\0")[:-1], set(watched)):
            return False
        if attribute == b"0":
            return True
        marks = _output(_git("check-attr", "--cached", "-z", "--stdin", "promptdiff"), changed)
        return set(marks.split(b"\0")[2::3]) <= {b"unspecified", b"unset"}
    except (OSError, ValueError):
        return False


def concerns(changed: list[bytes], watched: set[bytes]) -> bool:
    # A watched path's parent counts too, since a link may have replaced that folder.
    parents = {up for path in watched for up in _with_parents(path)}
    return any(
        path.endswith(_ALWAYS) or path in parents or not watched.isdisjoint(_with_parents(path))
        for path in changed
    )


def _with_parents(path: bytes) -> list[bytes]:
    names = path.split(b"/")
    return [b"/".join(names[:depth]) for depth in range(len(names) + 1)]


def _git_dir() -> str:
    if os.path.isdir(".git") and "GIT_DIR" not in os.environ:
        return ".git"
    return os.fsdecode(_output(_git("rev-parse", "--git-dir"))).removesuffix("\n")


def _git(*arguments: str) -> subprocess.Popen[bytes]:
    pipe = subprocess.PIPE
    return subprocess.Popen(["git", *arguments], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)


def _output(process: subprocess.Popen[bytes], stdin: bytes = b"") -> bytes:
    output = process.communicate(stdin)[0]
    if process.returncode:
        raise ValueError
    return output

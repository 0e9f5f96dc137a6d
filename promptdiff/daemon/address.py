"""Where this user's daemon of this version listens."""

import hashlib
import os
import stat
import sys
from functools import cache
from pathlib import Path

import promptdiff
from promptdiff import locations

_LONGEST_SOCKET_PATH = 100  # sun_path holds 104 bytes on macOS, 108 on Linux


class Unavailable(Exception):
    """No daemon can run here. The engine can still run in the command's own process."""


@cache
def identity() -> str:
    """The version and a hash of the code, so that edited code gets a daemon of its own."""
    package = os.path.dirname(promptdiff.__file__)
    digest = hashlib.sha256(repr(sys.version_info[:2]).encode())
    for folder, folders, files in os.walk(package):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        for name in sorted(files):
            if name.endswith(".py"):
                with open(os.path.join(folder, name), "rb") as file:
                    digest.update(file.read())
    return f"{promptdiff.__version__}-{digest.hexdigest()[:8]}"


def socket_folder() -> Path:
    folder = locations.cache_folder() / "daemon"
    if len(os.fsencode(folder / f"{identity()}.sock")) <= _LONGEST_SOCKET_PATH:
        return folder
    name = hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]
    return Path(f"/tmp/promptdiff-{os.getuid()}-{name}")


def socket_path() -> Path:
    return socket_folder() / f"{identity()}.sock"


def log_path() -> Path:
    return locations.log_folder() / "daemon.log"


def make_private(folder: Path) -> None:
    """Keys are sent over the socket, so no other user may be able to create it."""
    try:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
        if status.st_uid != os.getuid() or not stat.S_ISDIR(status.st_mode):
            raise Unavailable(f"{folder} is not a folder of your own")
        if status.st_mode & 0o077:
            folder.chmod(0o700)
    except OSError as error:
        raise Unavailable(f"{folder} cannot be used: {error.strerror}") from None

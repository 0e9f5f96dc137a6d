"""Results go to stdout, and everything else to stderr. Control codes are escaped."""

import os
import shutil
import sys

from promptdiff.report.content.safe_text import printable


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def tell(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def complain(message: str) -> None:
    tell(f"promptdiff: {message}")


def wants_color() -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    capable = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    return capable or os.environ.get("FORCE_COLOR", "") not in ("", "0")


def width() -> int:
    return shutil.get_terminal_size().columns

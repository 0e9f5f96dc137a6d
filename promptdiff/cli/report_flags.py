"""The flags that choose a report's format and place."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from promptdiff.cli import terminal
from promptdiff.cli.parsing import Parser
from promptdiff.contracts.result import Report
from promptdiff.errors import FAILED, PASSED, UNFINISHED, Refusal
from promptdiff.report.formats import FORMATS, render

EXIT_CODES = {"pass": PASSED, "fail": FAILED, "incomplete": UNFINISHED}
_BY_SUFFIX = {".json": "json", ".md": "markdown", ".html": "html", ".xml": "junit"}


def add_report_flags(parser: Parser, formats: tuple[str, ...] = FORMATS) -> None:
    parser.switch("--json", help="the same as --format json")
    parser.value("--format", None, "the report's format", choices=formats)
    parser.value("--output", "FILE", "write the report there, and the text report to stdout")


class Destination:
    """Checks --output before anything is spent, so that a typo does not lose the report."""

    def __init__(self, arguments: Namespace) -> None:
        if arguments.json and arguments.format not in (None, "json"):
            raise Refusal(f"--json and --format {arguments.format} disagree. Keep one.")
        self._file = writable(arguments.output) if arguments.output else None
        implied = _BY_SUFFIX.get(self._file.suffix) if self._file else None
        self._format = "json" if arguments.json else arguments.format or implied or "text"

    @property
    def is_plain_text(self) -> bool:
        """Whether only the text report is wanted, which can be printed as it comes."""
        return self._format == "text" and self._file is None

    @property
    def prints_text(self) -> bool:
        """Whether stdout is for a reader, and not a document that a program may take."""
        return self._format == "text" or self._file is not None

    def deliver(self, write: Callable[[str, bool], str]) -> None:
        """`write` takes a format, and whether to use colour."""
        if self._file:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            self._file.write_text(write(self._format, False), "utf-8", "replace")
        sys.stdout.write(write("text" if self._file else self._format, terminal.wants_color()))

    def report(self, report: Report, *, every_output: bool = False) -> int:
        self.deliver(
            lambda format, color: render(
                report, format, color=color, width=terminal.width(), every_output=every_output
            )
        )
        return EXIT_CODES[report.verdict]


def print_report(report: Report) -> None:
    sys.stdout.write(render(report, "text", color=terminal.wants_color(), width=terminal.width()))
    sys.stdout.flush()


def writable(written: str, *, folder: bool = False) -> Path:
    path = Path(written)
    existing = next(up for up in (path, *path.absolute().parents) if up.exists())
    if existing.is_dir() != (folder or existing != path) or not os.access(existing, os.W_OK):
        raise Refusal(f"{written} cannot be written as a {'folder' if folder else 'file'}.")
    return path

"""`git promptdiff log`."""

from argparse import Namespace

from promptdiff.cli import terminal
from promptdiff.cli.parsing import Parser, whole_number
from promptdiff.cli.report_flags import Destination, add_report_flags
from promptdiff.errors import PASSED
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from promptdiff.report.history import HISTORY_FORMATS, render_history
from promptdiff.workflow.log import log_entries


def add_arguments(parser: Parser) -> None:
    parser.add_argument("path", nargs="?", metavar="PATH", help="a prompt, a suite or a folder")
    parser.value("--max-count", "N", "commits for each suite", type=whole_number(1_000_000))
    add_report_flags(parser, HISTORY_FORMATS)


def run(arguments: Namespace) -> int:
    destination, objects = Destination(arguments), Objects(Repository())
    entries = log_entries(objects, arguments.path, arguments.max_count)
    destination.deliver(
        lambda format, color: render_history(entries, format, color=color, width=terminal.width())
    )
    return PASSED

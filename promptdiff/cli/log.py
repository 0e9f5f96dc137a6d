"""`git promptdiff log`."""

from argparse import Namespace
from itertools import islice

from promptdiff.cli import terminal
from promptdiff.cli.parsing import Parser, whole_number
from promptdiff.cli.reporting import Destination, add_report_flags
from promptdiff.errors import PASSED, Refusal
from promptdiff.git.changes import selects
from promptdiff.git.history import history_of
from promptdiff.git.ledger import Ledger
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from promptdiff.git.sides import from_top, named_side
from promptdiff.report.history import HISTORY_FORMATS, render_history


def add_arguments(parser: Parser) -> None:
    parser.add_argument("path", nargs="?", metavar="PATH", help="a prompt, a suite or a folder")
    parser.value("--max-count", "N", "commits for each suite", type=whole_number(1_000_000))
    add_report_flags(parser, HISTORY_FORMATS)


def run(arguments: Namespace) -> int:
    destination, objects = Destination(arguments), Objects(Repository())
    suites = [suite for suite in named_side(objects, "HEAD").suites.all if not suite.fault()]
    if arguments.path:
        path = from_top(objects.repository, arguments.path)
        if not (suites := [suite for suite in suites if selects(path, suite)]):
            raise Refusal(f"No suite in HEAD reads {arguments.path}.")
    ledger = Ledger(objects)
    names = [suite.file.name for suite in suites]
    histories = (
        history_of(objects, ledger, suite, suite.path if names.count(name) > 1 else name)
        for suite, name in zip(suites, names, strict=True)
    )
    entries = [entry for history in histories for entry in islice(history, arguments.max_count)]
    destination.deliver(
        lambda format, color: render_history(entries, format, color=color, width=terminal.width())
    )
    return PASSED

"""`git promptdiff log`."""

import sys
from argparse import Namespace

from promptdiff.cli import terminal
from promptdiff.cli.parsing import Parser, whole_number
from promptdiff.cli.report_flags import Destination, add_report_flags
from promptdiff.errors import PASSED
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from promptdiff.report.history import HISTORY_FORMATS, history_pages, render_history
from promptdiff.report.scenario_history import render_scenario_history
from promptdiff.workflow.log import Log


def add_arguments(parser: Parser) -> None:
    parser.add_argument("path", nargs="?", metavar="PATH", help="a prompt, a suite or a folder")
    parser.value("--max-count", "N", "commits for each suite", type=whole_number(1_000_000))
    parser.switch("--scenarios", help="show each scenario's history, and name the weak ones")
    add_report_flags(parser, HISTORY_FORMATS)


def run(arguments: Namespace) -> int:
    destination, objects = Destination(arguments), Objects(Repository())
    log, width = Log(objects, arguments.path, arguments.max_count, terminal.tell), terminal.width()
    if arguments.scenarios:
        histories = list(log.scenarios())
        destination.deliver(
            lambda format, color: render_scenario_history(
                histories, format, color=color, width=width
            )
        )
    elif destination.is_plain_text:
        for page in history_pages(log.entries(), color=terminal.wants_color(), width=width):
            sys.stdout.write(page)
            sys.stdout.flush()
    else:
        entries = list(log.entries())
        destination.deliver(
            lambda format, color: render_history(entries, format, color=color, width=width)
        )
    return PASSED

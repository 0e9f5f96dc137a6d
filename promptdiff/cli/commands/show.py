"""`git promptdiff show`."""

from argparse import Namespace

from promptdiff.cli.parsing import Parser
from promptdiff.cli.report_flags import Destination, add_report_flags
from promptdiff.contracts.result import report_of
from promptdiff.errors import PASSED
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from promptdiff.workflow.show import results_for


def add_arguments(parser: Parser) -> None:
    what = "a receipt's id, a commit, or a suite or prompt file (default: the latest receipt)"
    parser.add_argument("subject", nargs="?", metavar="ID|REV|PATH", help=what)
    add_report_flags(parser)


def run(arguments: Namespace) -> int:
    destination, objects = Destination(arguments), Objects(Repository())
    results = results_for(objects, arguments.subject)
    destination.report(report_of(results), every_output=True)
    return PASSED

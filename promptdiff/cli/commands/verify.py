"""`git promptdiff verify`."""

from argparse import Namespace

from promptdiff.cli.parsing import Parser
from promptdiff.cli.report_flags import Destination, add_report_flags
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from promptdiff.workflow.push import verify


def add_arguments(parser: Parser) -> None:
    parser.add_argument("revision", nargs="?", default="HEAD", metavar="REV", help="default: HEAD")
    parser.value("--base", "REV", "what is in production (default: as a push would find it)")
    add_report_flags(parser)


def run(arguments: Namespace) -> int:
    destination, objects = Destination(arguments), Objects(Repository())
    return destination.report(verify(objects, arguments.revision, arguments.base))

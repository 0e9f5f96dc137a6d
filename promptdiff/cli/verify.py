"""`git promptdiff verify`."""

from argparse import Namespace

from promptdiff.cli.parsing import Parser
from promptdiff.cli.reporting import Destination, add_report_flags
from promptdiff.git.ledger import Ledger
from promptdiff.git.objects import Objects
from promptdiff.git.production import Remote, usual_remote
from promptdiff.git.repository import Repository
from promptdiff.git.shipping import ShippingCheck, verified_sides


def add_arguments(parser: Parser) -> None:
    parser.add_argument("revision", nargs="?", default="HEAD", metavar="REV", help="default: HEAD")
    parser.value("--base", "REV", "what is in production (default: as a push would find it)")
    add_report_flags(parser)


def run(arguments: Namespace) -> int:
    destination, objects = Destination(arguments), Objects(Repository())
    remote = Remote(objects.repository, usual_remote(objects.repository))
    sides = verified_sides(objects, remote, arguments.revision, arguments.base)
    report = ShippingCheck(Ledger(objects), remote, None).report(sides)
    if not report.suites and not report.notes and report.verdict == "pass":
        report.notes.append(f"No prompt differs between {report.baseline} and {report.proposed}.")
    if report.verdict != "pass" and remote.name is None and arguments.base is None:
        report.notes.append("There is no remote, so every prompt counts as new. See --base.")
    return destination.report(report)

"""`git promptdiff recheck`."""

from argparse import Namespace

from promptdiff.changes.sides import from_top, named_side, split_arguments
from promptdiff.cli.evaluator import Evaluator
from promptdiff.cli.parsing import Parser, add_bounds, add_dry_run_flag
from promptdiff.cli.report_flags import Destination, add_report_flags
from promptdiff.errors import Refusal
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from promptdiff.workflow.recheck import recheck
from promptdiff.workflow.verdicts import RunOptions


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s [OPTIONS] [REV] [-- PATH...]"
    parser.add_argument(
        "revisions", nargs="*", metavar="REV", help="what is in production (default: HEAD)"
    )
    parser.set_defaults(paths=[])
    add_dry_run_flag(parser)
    parser.switch("--trust", help="run a suite from outside HEAD's history")
    add_report_flags(parser)
    add_bounds(parser)


def run(arguments: Namespace) -> int:
    destination, evaluator = Destination(arguments), Evaluator.bounded_by(arguments)
    evaluator.dry_run = arguments.dry_run
    repository = Repository()
    revisions, paths = split_arguments(repository, arguments.revisions)
    if len(revisions) > 1:
        raise Refusal("Give one revision at most. Put paths after `--`.")
    report = recheck(
        named_side(Objects(repository), revisions[0] if revisions else "HEAD"),
        [from_top(repository, path) for path in paths + arguments.paths],
        RunOptions(trust=arguments.trust, dry_run=arguments.dry_run),
        evaluator,
    )
    report.duration_ms = evaluator.elapsed_ms
    return destination.report(report)

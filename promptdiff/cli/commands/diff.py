"""`git promptdiff`, with no command."""

from argparse import Namespace

from promptdiff import __version__
from promptdiff.cli import terminal
from promptdiff.cli.evaluator import Evaluator
from promptdiff.cli.parsing import Parser, add_bounds
from promptdiff.cli.report_flags import EXIT_CODES, Destination, add_report_flags
from promptdiff.cli.run_flags import add_run_flags, read_run_options
from promptdiff.cli.side_flags import add_side_flags, sides_and_paths
from promptdiff.git.repository import Repository
from promptdiff.workflow.diff import compare_sides


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s [OPTIONS] [REV [REV]] [-- PATH...]\n       %(prog)s COMMAND ..."
    sides = "the sides, as in git diff: A, A B, A..B or A...B (default: HEAD and the worktree)"
    add_side_flags(parser, revisions_help=sides)
    add_run_flags(parser, trust_help="run a suite from outside HEAD's history")
    parser.values(
        "--model", name="NAME", help="compare this model with the baseline, with no receipt"
    )
    add_report_flags(parser)
    add_bounds(parser)
    parser.add_argument("--version", action="version", version=f"promptdiff {__version__}")


def run(arguments: Namespace) -> int:
    destination, evaluator = Destination(arguments), Evaluator.bounded_by(arguments)
    evaluator.dry_run = arguments.dry_run
    repository = Repository()
    options = read_run_options(arguments, repository.identity)
    sides, paths = sides_and_paths(repository, arguments)
    if arguments.model:
        from promptdiff.report.candidates import render_candidates
        from promptdiff.workflow.candidates import compare_models

        report = compare_models(sides, paths, arguments.model, options, evaluator)
        report.duration_ms = evaluator.elapsed_ms
        destination.deliver(
            lambda format, color: render_candidates(
                report, format, color=color, width=terminal.width()
            )
        )
        return EXIT_CODES[report.verdict]
    report = compare_sides(sides, paths, options, evaluator)
    report.duration_ms = evaluator.elapsed_ms
    return destination.report(report)

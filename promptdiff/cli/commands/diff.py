"""`git promptdiff`, with no command."""

from argparse import Namespace

from promptdiff import __version__
from promptdiff.changes.sides import from_top, pick_sides, split_arguments
from promptdiff.cli import terminal
from promptdiff.cli.evaluator import Evaluator
from promptdiff.cli.parsing import Parser, add_bounds
from promptdiff.cli.report_flags import EXIT_CODES, Destination, add_report_flags
from promptdiff.cli.run_flags import add_run_flags, read_run_options
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from promptdiff.workflow.diff import compare_sides


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s [OPTIONS] [REV [REV]] [-- PATH...]\n       %(prog)s COMMAND ..."
    sides = "the sides, as in git diff: A, A B, A..B or A...B (default: HEAD and the worktree)"
    parser.add_argument("revisions", nargs="*", metavar="REV", help=sides)
    parser.set_defaults(paths=[])
    parser.switch("--staged", "--cached", help="compare with the index, not the worktree")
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
    revisions, paths = split_arguments(repository, arguments.revisions)
    paths = [from_top(repository, path) for path in paths + arguments.paths]
    sides = pick_sides(Objects(repository), revisions, staged=arguments.staged)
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

"""`git promptdiff`, with no command."""

from argparse import Namespace

from promptdiff import __version__
from promptdiff.changes.sides import from_top, pick_sides, split_arguments
from promptdiff.cli import terminal
from promptdiff.cli.evaluator import Evaluator
from promptdiff.cli.override_flags import add_override_flags, read_overrides
from promptdiff.cli.parsing import (
    Parser,
    add_bounds,
    add_dry_run_flag,
    add_full_flag,
    add_only_flag,
)
from promptdiff.cli.report_flags import EXIT_CODES, Destination, add_report_flags
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from promptdiff.workflow.diff import compare_sides
from promptdiff.workflow.verdicts import RunOptions


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s [OPTIONS] [REV [REV]] [-- PATH...]\n       %(prog)s COMMAND ..."
    sides = "the sides, as in git diff: A, A B, A..B or A...B (default: HEAD and the worktree)"
    parser.add_argument("revisions", nargs="*", metavar="REV", help=sides)
    parser.set_defaults(paths=[])
    parser.switch("--staged", "--cached", help="compare with the index, not the worktree")
    add_dry_run_flag(parser)
    parser.switch("--trust", help="run a suite from outside HEAD's history")
    parser.values(
        "--model", name="NAME", help="compare this model with the baseline, with no receipt"
    )
    add_only_flag(parser)
    add_full_flag(parser)
    add_override_flags(parser)
    add_report_flags(parser)
    add_bounds(parser)
    parser.add_argument("--version", action="version", version=f"promptdiff {__version__}")


def run(arguments: Namespace) -> int:
    destination, evaluator = Destination(arguments), Evaluator.bounded_by(arguments)
    evaluator.dry_run = arguments.dry_run
    repository = Repository()
    bypass, retest, waiver = read_overrides(arguments, repository.identity)
    revisions, paths = split_arguments(repository, arguments.revisions)
    paths = [from_top(repository, path) for path in paths + arguments.paths]
    sides = pick_sides(Objects(repository), revisions, staged=arguments.staged)
    options = RunOptions(
        bypass=bypass,
        retest=retest,
        waiver=waiver,
        trust=arguments.trust,
        dry_run=arguments.dry_run,
        full=arguments.full,
        only=tuple(arguments.only or ()),
        flags=_flags_to_repeat(arguments),
    )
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


def _flags_to_repeat(arguments: Namespace) -> tuple[str, ...]:
    flags = [f"--bypass={name}" for name in arguments.bypass or ()]
    for name in ("retest", "full", "reason", "jobs", "max_total_usd", "no_daemon"):
        flag, value = f"--{name.replace('_', '-')}", getattr(arguments, name)
        if value is not None and value is not False:
            flags.append(flag if value is True else f"{flag}={value}")
    return tuple(flags)

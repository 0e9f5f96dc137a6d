"""`git promptdiff`, with no command."""

from argparse import Namespace

from promptdiff import __version__
from promptdiff.cli.evaluator import Evaluator
from promptdiff.cli.overrides import add_override_flags, read_overrides
from promptdiff.cli.parsing import Parser, add_bounds
from promptdiff.cli.reporting import Destination, add_report_flags
from promptdiff.engine.result import Report, total_plan
from promptdiff.errors import Refusal
from promptdiff.git.changes import Survey
from promptdiff.git.ledger import Ledger
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from promptdiff.git.sides import Sides, from_top, pick_sides, split_arguments
from promptdiff.git.summing_up import report_on
from promptdiff.git.verdicts import Terms, Verdicts


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s [OPTIONS] [REV [REV]] [-- PATH...]\n       %(prog)s COMMAND ..."
    sides = "the sides, as in git diff: A, A B, A..B or A...B (default: HEAD and the worktree)"
    parser.add_argument("revisions", nargs="*", metavar="REV", help=sides)
    parser.set_defaults(paths=[])
    parser.switch("--staged", "--cached", help="compare with the index, not the worktree")
    parser.switch("--dry-run", help="show the calls and cost needed, and spend nothing")
    parser.switch("--trust", help="run a suite from outside HEAD's history")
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
    terms = Terms(
        bypass=bypass,
        retest=retest,
        waiver=waiver,
        trust=arguments.trust,
        dry_run=arguments.dry_run,
        flags=_lasting_flags(arguments),
    )
    return destination.report(compare_sides(sides, paths, terms, evaluator))


def _lasting_flags(arguments: Namespace) -> tuple[str, ...]:
    flags = [f"--bypass={name}" for name in arguments.bypass or ()]
    for name in ("retest", "reason", "jobs", "max_total_usd", "no_daemon"):
        flag, value = f"--{name.replace('_', '-')}", getattr(arguments, name)
        if value is not None and value is not False:
            flags.append(flag if value is True else f"{flag}={value}")
    return tuple(flags)


def compare_sides(sides: Sides, paths: list[str], terms: Terms, evaluator: Evaluator) -> Report:
    survey = Survey(sides.baseline.suites, sides.proposed.suites, paths)
    if survey.faults:
        raise survey.faults[0]
    if paths and not survey.selected:
        raise Refusal(f"No suite reads {', '.join(paths)}. Write one with `git promptdiff init`.")
    ledger = Ledger(sides.proposed.suites.source.objects)
    results = Verdicts(sides, ledger, terms, several=survey.touched > 1).of(
        survey.changes, evaluator
    )
    report = report_on(sides, survey, results, [])
    report.duration_ms = evaluator.elapsed_ms
    report.plan = total_plan(results) if terms.dry_run else None
    if not survey.selected:
        report.notes.append("There is no suite here. Write one: git promptdiff init PROMPT")
    elif not results:
        labels = f"{sides.baseline.label} and {sides.proposed.label}"
        report.notes.append(f"No suite's inputs differ between {labels}.")
    return report

"""`git promptdiff coverage`."""

import shlex
from argparse import ArgumentTypeError, Namespace
from contextlib import suppress

from promptdiff.authoring.coverage import USUAL_ROWS, coverage, selected_suites
from promptdiff.changes.sides import worktree_side
from promptdiff.cli.parsing import Parser
from promptdiff.cli.probe_flags import (
    add_probe_flags,
    add_suite_paths,
    exit_code,
    page,
    session_for,
    suite_paths,
    suite_words,
)
from promptdiff.cli.report_flags import Destination, add_report_flags
from promptdiff.cli.terminal import tell
from promptdiff.contracts.probes import Coverage, ProbeReport
from promptdiff.contracts.result import NextStep
from promptdiff.errors import FAILED, UNFINISHED, Refusal
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from promptdiff.report.content import numbers
from promptdiff.report.json_text import render_json
from promptdiff.report.text.probes import render_coverage

_FORMATS = ("text", "json", "html")


def add_arguments(parser: Parser) -> None:
    add_suite_paths(parser)
    parser.value("--fail-under", "N", "exit 1 if under N percent is guarded", type=_percentage)
    parser.switch("--full", help=f"search every row of a dataset, not {USUAL_ROWS}")
    add_report_flags(parser, _FORMATS)
    add_probe_flags(parser)


def run(arguments: Namespace) -> int:
    if (arguments.output or "").endswith((".md", ".xml")) and not arguments.format:
        raise Refusal("coverage is written as text, JSON or HTML. Name a .html or .json file.")
    destination, repository = Destination(arguments), Repository()
    paths = suite_paths(repository, arguments)
    suites = selected_suites(worktree_side(Objects(repository)).suites, paths)
    with session_for(arguments) as session:
        report = coverage(suites, session, full=arguments.full)

    def steps(found: Coverage) -> list[NextStep]:
        words = ["git", "promptdiff", "suggest", *suite_words(report, found, paths)]
        step = NextStep("Draft the missing tests", shlex.join(words))
        return [step] if found.unguarded_tokens and not found.plan else []

    def write(format: str, color: bool) -> str:
        if format == "html":
            from promptdiff.report.html.coverage import render_coverage_html

            return render_coverage_html(report)
        if format == "json":
            return render_json(report)
        return render_coverage(report, steps, page(color))

    destination.deliver(write)
    if arguments.fail_under is None or any(found.plan for found in report.suites):
        return exit_code(report)
    return _held_to(report, arguments.fail_under)


def _held_to(report: ProbeReport[Coverage], percentage: float) -> int:
    """Over all the suites. It fails only if it would with every unknown instruction guarded."""
    statuses = [each.status for found in report.suites for each in found.instructions]
    guarded, needed = statuses.count("guarded"), percentage * len(statuses)
    if 100 * guarded >= needed and (statuses or not percentage):
        return exit_code(report)
    share = numbers.percent(guarded / len(statuses) if statuses else 0)
    tell(f"{share} is known to be guarded, and --fail-under asks for {percentage:g}%.")
    could_pass = statuses and 100 * (guarded + statuses.count("unknown")) >= needed
    return UNFINISHED if could_pass else FAILED


def _percentage(text: str) -> float:
    with suppress(ValueError):
        number = float(text.removesuffix("%"))
        if number == 0 or 1 <= number <= 100:
            return number
    raise ArgumentTypeError(f'"{text}" is not a percentage from 1 to 100, such as 80')

"""`git promptdiff suggest`."""

import shlex
import sys
from argparse import Namespace

from promptdiff.authoring.coverage import selected_suites
from promptdiff.authoring.suggest import suggest, yaml_of
from promptdiff.changes.sides import pick_sides
from promptdiff.cli import terminal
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
from promptdiff.contracts.probes import Suggestions
from promptdiff.contracts.result import NextStep
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from promptdiff.report.content.safe_text import one_line
from promptdiff.report.json_text import render_json
from promptdiff.report.text.probes import render_suggestions


def add_arguments(parser: Parser) -> None:
    add_suite_paths(parser)
    parser.switch("--write", help="append the scenarios to the suite")
    parser.switch("--json", help="print the report as JSON")
    add_probe_flags(parser)


def run(arguments: Namespace) -> int:
    repository = Repository()
    paths = suite_paths(repository, arguments)
    sides = pick_sides(Objects(repository), [], staged=False)
    suites = selected_suites(sides.proposed.suites, paths)
    with session_for(arguments) as session:
        report = suggest(sides, suites, session, write=arguments.write)
    if arguments.json:
        sys.stdout.write(render_json(report))
        return exit_code(report)

    def steps(found: Suggestions) -> list[NextStep]:
        words = ["git", "promptdiff", "suggest", "--write", *suite_words(report, found, paths)]
        step = NextStep("Add them to the suite", shlex.join(words))
        return [step] if found.kept and not arguments.write else []

    for found in report.suites:
        if found.kept:
            heading = f"# For {one_line(found.path)}\n" if report.suites[1:] else ""
            terminal.say(heading + yaml_of(found.kept, found.model))
    color = terminal.wants_color() and sys.stderr.isatty()
    sys.stderr.write(render_suggestions(report, steps, page(color)))
    return exit_code(report)

"""`git promptdiff blame`."""

import shlex
import sys
from argparse import Namespace

from promptdiff.authoring.blame import blame
from promptdiff.cli import terminal
from promptdiff.cli.parsing import Parser
from promptdiff.cli.probe_flags import add_probe_flags, exit_code, page, session_for, suite_words
from promptdiff.cli.side_flags import add_side_flags, sides_and_paths
from promptdiff.contracts.probes import Blame
from promptdiff.contracts.result import NextStep
from promptdiff.errors import Refusal
from promptdiff.git.patches import patch_to
from promptdiff.git.repository import Repository, split_paths
from promptdiff.report.json_text import render_json
from promptdiff.report.text.probes import render_blame


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s [OPTIONS] [REV [REV]] [-- PATH...]"
    sides = "the sides of the comparison that fails (default: HEAD and the worktree)"
    add_side_flags(parser, revisions_help=sides)
    parser.switch("--patch", help="print a patch that reverts only the guilty hunks")
    parser.switch("--json", help="print the report as JSON")
    parser.switch("--trust", help="run a suite from outside HEAD's history")
    add_probe_flags(parser)


def run(arguments: Namespace) -> int:
    if arguments.patch and arguments.json:
        raise Refusal("--patch and --json both write to stdout. Keep one.")
    repository = Repository()
    sides, paths = sides_and_paths(repository, arguments)
    with session_for(arguments) as session:
        report, reverted = blame(sides, paths, session, trust=arguments.trust)

    def steps(found: Blame) -> list[NextStep]:
        if arguments.patch or not any(hunk.guilty for hunk in found.hunks):
            return []
        words = ["git", "promptdiff", "blame", *sides.arguments, "--patch"]
        words += ["--trust"] * arguments.trust
        words += ["--", *named] if (named := suite_words(report, found, paths)) else []
        # In a subfolder, `git apply` silently leaves out the files above it.
        apply = ["git", *(["-C", repository.root] if repository.prefix else []), "apply"]
        if arguments.staged:
            # --index refuses a file that has unstaged edits too.
            edited = repository.run("diff", "--name-only", "--no-relative", "-z")
            apply += ["--cached" if reverted.keys() & split_paths(edited) else "--index"]
        return [NextStep("Undo only that", f"{shlex.join(words)} | {shlex.join(apply)}")]

    if arguments.patch:
        sys.stderr.write(render_blame(report, steps, page(False)))
        patch = patch_to(sides.proposed.suites.source, reverted)
        if sys.stdout.isatty():
            terminal.say(patch.decode(errors="replace").removesuffix("\n"))
        else:
            sys.stdout.buffer.write(patch)
    elif arguments.json:
        sys.stdout.write(render_json(report))
    else:
        sys.stdout.write(render_blame(report, steps, page(terminal.wants_color())))
    return exit_code(report)

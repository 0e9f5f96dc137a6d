"""`git promptdiff import`."""

import re
import sys
from argparse import ArgumentTypeError, Namespace

from promptdiff import limits
from promptdiff.authoring.importing.draft import Options
from promptdiff.authoring.importing.importer import prepare, write
from promptdiff.authoring.importing.openai_evals import MATCHES
from promptdiff.authoring.importing.summary import as_data, as_lines
from promptdiff.cli.parsing import Parser, whole_number
from promptdiff.cli.terminal import say, width
from promptdiff.errors import FAILED, PASSED
from promptdiff.report.json_text import render_json
from promptdiff.runners.registry import RUNNER_NAMES


def add_arguments(parser: Parser) -> None:
    what = "logs, a promptfoo config, evals.json, samples.jsonl or a .prompt.yml"
    parser.add_argument("file", metavar="FILE", help=what)
    parser.value("--suite", "SUITE", "add the scenarios to this suite, in place of writing one")
    parser.value("--name", "NAME", "of what is written; default: from the file's", type=_name)
    rows = whole_number(limits.SCENARIOS)
    parser.value("--limit", "N", "take this many varied rows of logs or samples", type=rows)
    parser.value("--provider", "ID", "which of promptfoo's providers; default: the first")
    parser.value("--match", None, "how an answer is compared with `ideal`", choices=MATCHES)
    parser.value("--runner", None, "of a new suite; default: the file's", choices=RUNNER_NAMES)
    parser.value("--model", "MODEL", "of a new suite; default: the file's")
    parser.value("--base-url", "URL", "of a new suite; default: the file's")
    parser.switch("--trust", help="run the code that makes a promptfoo config's tests")
    parser.switch("--dry-run", help="show what would be written, and write nothing")
    parser.switch("--json", help="print the outcome as JSON")


def run(arguments: Namespace) -> int:
    options = Options(**{name: getattr(arguments, name) for name in Options._fields})
    imported = prepare(arguments.file, options)
    if not arguments.dry_run:
        write(imported)
    if arguments.json:
        sys.stdout.write(render_json(as_data(arguments.file, imported, dry_run=arguments.dry_run)))
    else:
        command = [arguments.file]
        for name, value in options._asdict().items():
            flag = f"--{name.replace('_', '-')}"
            command += [flag] if value is True else [flag, str(value)] if value else []
        say("\n".join(as_lines(command, imported, width(), dry_run=arguments.dry_run)))
    return FAILED if imported.problems else PASSED


def _name(text: str) -> str:
    if not re.fullmatch(r"\w[\w-]{0,99}", text):
        raise ArgumentTypeError(f'"{text}" is not a name of letters, digits, - and _')
    return text

"""`git promptdiff ci`."""

import os
import secrets
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from promptdiff.changes.sides import from_top
from promptdiff.ci.check import MODES, CiCheck
from promptdiff.ci.checkout import sign_in
from promptdiff.ci.delivery import keep_comment, without_secrets, write_reports, write_summary
from promptdiff.ci.github import github_pipeline
from promptdiff.ci.gitlab import gitlab_pipeline
from promptdiff.ci.pipeline import Fork, Pipeline
from promptdiff.cli import terminal
from promptdiff.cli.evaluator import Evaluator
from promptdiff.cli.parsing import Parser, add_bounds
from promptdiff.cli.report_flags import EXIT_CODES, Destination, add_report_flags, writable
from promptdiff.cli.run_flags import add_run_flags, read_run_options
from promptdiff.contracts.result import Report
from promptdiff.errors import PromptdiffError, Refusal
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from promptdiff.masking import in_environment

TOKEN_VARIABLE = "PROMPTDIFF_CI_TOKEN"
_ONLY_FOR_EVALUATE = ("bypass", "retest", "waive", "only")


def add_arguments(parser: Parser) -> None:
    parser.set_defaults(paths=[])
    parser.value("--mode", None, "what to do (default: auto)", choices=MODES)
    parser.value("--base", "REV", "what is in production (default: from the CI system)")
    parser.value("--fork", "URL", "the commit is from this fork: read its receipts, run nothing")
    parser.value("--reports", "FOLDER", "write the report there, in every format")
    add_run_flags(parser, trust_help="run the suites even of a fork")
    add_report_flags(parser)
    add_bounds(parser)


def run(arguments: Namespace) -> int:
    mode, destination = arguments.mode or "auto", Destination(arguments)
    _refuse_idle_flags(arguments, mode)
    folder = writable(arguments.reports, folder=True) if arguments.reports else None
    hidden = in_environment(os.environ)
    # Taken out, so that no suite's command inherits it and no `apiKeyEnv` can name it.
    token = os.environ.pop(TOKEN_VARIABLE, "").strip() or None
    pipeline = _pipeline(token, arguments.fork)
    try:
        report = _checked(arguments, mode, pipeline, token)
        code = EXIT_CODES[report.verdict]
    except PromptdiffError as error:
        # It becomes the report, or the comment would go on showing an earlier pass.
        report, code = Report(verdict="incomplete", notes=[str(error)]), error.exit_code
    report = without_secrets(report, hidden)
    with _as_plain_text(pipeline, destination):
        destination.report(report)
    if folder:
        write_reports(report, folder)
    write_summary(report, pipeline)
    if mode == "auto" and (problem := keep_comment(report, pipeline)):
        terminal.complain(problem)
    return code


def _refuse_idle_flags(arguments: Namespace, mode: str) -> None:
    for name in _ONLY_FOR_EVALUATE:
        if getattr(arguments, name) and mode != "evaluate":
            raise Refusal(f"--{name} goes with --mode evaluate.")
    if (arguments.paths or arguments.dry_run) and mode not in ("evaluate", "recheck"):
        raise Refusal("Paths and --dry-run go with --mode evaluate or --mode recheck.")


def _pipeline(token: str | None, fork_url: str | None) -> Pipeline:
    if os.environ.get("GITHUB_ACTIONS") == "true":
        pipeline = github_pipeline(os.environ, token)
    elif os.environ.get("GITLAB_CI") == "true":
        pipeline = gitlab_pipeline(os.environ, token)
    else:
        pipeline = Pipeline()
    return replace(pipeline, fork=Fork(name="the fork", url=fork_url)) if fork_url else pipeline


def _checked(arguments: Namespace, mode: str, pipeline: Pipeline, token: str | None) -> Report:
    evaluator, repository = Evaluator.bounded_by(arguments), Repository()
    evaluator.daemon, evaluator.dry_run = False, arguments.dry_run
    sign_in(repository, pipeline, token)
    options = read_run_options(arguments, repository.identity)
    paths = [from_top(repository, path) for path in arguments.paths]
    check = CiCheck(Objects(repository), pipeline, options, evaluator)
    report = check.report(mode, arguments.base or None, paths)
    report.duration_ms = evaluator.elapsed_ms
    return report


@contextmanager
def _as_plain_text(pipeline: Pipeline, destination: Destination) -> Iterator[None]:
    """GitHub obeys a line of the log that starts with ::, and a report holds a model's output."""
    word = secrets.token_hex(16)
    write = terminal.say if destination.prints_text else terminal.tell
    if pipeline.log_takes_commands:
        write(f"::stop-commands::{word}")
    yield
    sys.stdout.flush()
    if pipeline.log_takes_commands:
        write(f"::{word}::")

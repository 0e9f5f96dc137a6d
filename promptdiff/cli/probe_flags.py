"""What `blame`, `coverage` and `suggest` share: their bounds, and one progress bar."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from promptdiff.authoring.spending import Session
from promptdiff.changes.sides import from_top
from promptdiff.cli import terminal
from promptdiff.cli.evaluator import Evaluator, progress_bar
from promptdiff.cli.parsing import Parser, add_bounds, add_dry_run_flag
from promptdiff.contracts.job import Job
from promptdiff.contracts.order import Progress
from promptdiff.contracts.probes import P, ProbeReport
from promptdiff.contracts.result import Result
from promptdiff.errors import PASSED, UNFINISHED
from promptdiff.git.repository import Repository
from promptdiff.report.text.terminal import Page


def add_probe_flags(parser: Parser) -> None:
    add_dry_run_flag(parser)
    add_bounds(parser)


def add_suite_paths(parser: Parser) -> None:
    parser.add_argument(
        "files", nargs="*", metavar="PATH", help="a suite or a prompt (default: all)"
    )
    parser.set_defaults(paths=[])


def suite_paths(repository: Repository, arguments: Namespace) -> list[str]:
    return [from_top(repository, path) for path in arguments.files + arguments.paths]


def suite_words(report: ProbeReport[P], found: P, paths: list[str]) -> list[str]:
    """What names this suite in a next step, unless it is the only one that would be chosen."""
    return [f":/{found.path}"] if paths or report.suites[1:] else []


@contextmanager
def session_for(arguments: Namespace) -> Iterator[Session]:
    evaluator = Evaluator.bounded_by(arguments)

    def engine(
        jobs: list[Job], usd: float, dry_run: bool, show: Callable[[Progress], None]
    ) -> list[Result]:
        evaluator.max_total_usd, evaluator.dry_run, evaluator.show = usd, dry_run, show
        return evaluator(jobs)

    with ExitStack() as stack:
        yield Session(engine, progress_bar(stack), arguments.max_total_usd, arguments.dry_run)


def page(color: bool) -> Page:
    return Page(color, terminal.width())


def exit_code(report: ProbeReport[P]) -> int:
    return UNFINISHED if any(found.errors for found in report.suites) else PASSED

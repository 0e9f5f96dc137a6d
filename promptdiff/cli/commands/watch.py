"""`git promptdiff watch`."""

import os
import signal
import threading
from argparse import Namespace

import watchfiles

from promptdiff.changes.sides import from_top, pick_sides
from promptdiff.cli.evaluator import Evaluator
from promptdiff.cli.parsing import Parser, add_bounds, add_only_flag
from promptdiff.cli.report_flags import print_report
from promptdiff.cli.terminal import complain, tell
from promptdiff.errors import PromptdiffError, Unfinished
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from promptdiff.git.watch_list import concerns
from promptdiff.report.content.numbers import dollars
from promptdiff.workflow.diff import compare_sides
from promptdiff.workflow.verdicts import RunOptions

USUAL_CAP_USD = 2.0
QUIET_MS = 400


def add_arguments(parser: Parser) -> None:
    parser.add_argument(
        "watched", nargs="*", metavar="PATH", help="only the suites that read these"
    )
    add_only_flag(parser)
    add_bounds(parser)


def run(arguments: Namespace) -> int:
    repository = Repository()
    repository.require_worktree()
    paths = [from_top(repository, path) for path in arguments.watched]
    cap = USUAL_CAP_USD if arguments.max_total_usd is None else arguments.max_total_usd
    tell(f"Watching for saves. This spends at most ${cap:g} (--max-total-usd). Ctrl-C ends it.")
    spent = 0.0
    with Saves(repository.root) as saves:
        while True:
            saves.wait()
            evaluator = Evaluator.bounded_by(arguments)
            evaluator.max_total_usd = cap - spent
            evaluator.still_wanted = lambda: not saves.pending.is_set()
            spent += _evaluate(
                saves, paths, RunOptions(only=tuple(arguments.only or ())), evaluator
            )
            if spent and spent >= cap:
                raise Unfinished(f"The cap of ${cap:g} is spent. Raise it with --max-total-usd.")
            if not saves.pending.is_set():
                tell(f"\nSpent {dollars(spent)} of ${cap:g}. Waiting for a save.\n")


def _evaluate(saves: "Saves", paths: list[str], options: RunOptions, evaluator: Evaluator) -> float:
    try:
        sides = pick_sides(Objects(Repository()), [], staged=False)
        suites = sides.proposed.suites.all
        for suite in suites:
            suite.fault(bench=True)
        saves.inputs = {os.fsencode(path) for suite in suites for path in suite.consulted}
        report = compare_sides(sides, paths, options, evaluator)
        report.duration_ms = evaluator.elapsed_ms
    except PromptdiffError as error:
        complain(str(error))
        return 0.0
    if report.verdict == "incomplete" and saves.pending.is_set():
        tell("Dropped for a newer save.")
    else:
        print_report(report)
    return report.cost_usd


class Saves:
    """Watches on a thread, and sets `pending` once a suite's input is saved and saves pause."""

    def __init__(self, root: str) -> None:
        self.inputs: set[bytes] = set()
        self.pending = threading.Event()
        self._root = root
        self._stop = threading.Event()
        self._error: Exception | None = None
        self._interrupted = False
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> "Saves":
        self._usual_handler = signal.signal(signal.SIGINT, self._interrupt)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        signal.signal(signal.SIGINT, self._usual_handler)
        self._stop.set()
        self._thread.join()

    def wait(self) -> None:
        if self._interrupted:
            raise KeyboardInterrupt
        self.pending.wait()
        self.pending.clear()
        if self._error:
            raise Unfinished(f"{self._root} cannot be watched: {self._error}")

    def _interrupt(self, *_: object) -> None:
        # A KeyboardInterrupt inside a finalizer is swallowed, so `wait` raises it again.
        self._interrupted = True
        raise KeyboardInterrupt

    def _watch(self) -> None:
        batches = watchfiles.watch(
            self._root,
            watch_filter=self._matters,
            step=QUIET_MS,
            debounce=10 * QUIET_MS,
            stop_event=self._stop,
            rust_timeout=QUIET_MS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        try:
            # The first batch, even if empty, shows that no save can be missed from now on.
            for number, batch in enumerate(batches):
                if batch or number == 0:
                    self.pending.set()
        except (OSError, RuntimeError) as error:
            self._error = error
            self.pending.set()

    def _matters(self, _: watchfiles.Change, path: str) -> bool:
        inside = os.fsencode(os.path.relpath(path, self._root))
        return inside.split(b"/")[0] != b".git" and concerns([inside], self.inputs)

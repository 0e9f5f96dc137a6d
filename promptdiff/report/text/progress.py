"""Shows that an evaluation is moving, without leaving anything in the report."""

import os
import threading
from types import TracebackType
from typing import TYPE_CHECKING, NamedTuple, Self, TextIO

from promptdiff.report.content import numbers
from promptdiff.report.content.safe_text import one_line
from promptdiff.report.text import columns

if TYPE_CHECKING:
    from rich.console import RenderableType

QUIET_SECONDS = 0.5
PLAIN_QUIET_SECONDS = 5.0
FRAME_SECONDS = 0.1
PLAIN_LINE_SECONDS = 15.0
_BAR_COLUMNS = 20


class _State(NamedTuple):
    done: int
    total: int
    cached: int
    cost_usd: float
    label: str

    def counts(self) -> str:
        cached = f", {self.cached:,} cached" if self.cached else ""
        cost = f", {numbers.dollars(self.cost_usd)}" if self.cost_usd else ""
        return f"{self.done:,}/{self.total:,} samples{cached}{cost}"


class ProgressBar:
    """Live on a terminal and erased at the end; elsewhere, a plain line now and then.

    A thread draws it, so it appears during a slow first call too, and `update` costs nothing.
    """

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._state: _State | None = None
        self._finished = threading.Event()
        live = stream.isatty() and os.environ.get("TERM") != "dumb"
        self._thread = threading.Thread(target=self._draw if live else self._log, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._finished.set()
        self._thread.join()

    def update(self, done: int, total: int, cached: int, cost_usd: float, label: str) -> None:
        """`total` may grow from one round to the next."""
        self._state = _State(done, total, cached, cost_usd, label)

    def _log(self) -> None:
        pause = PLAIN_QUIET_SECONDS
        while not self._finished.wait(pause):
            if state := self._state:
                label = one_line(state.label) or "promptdiff"
                print(f"{label}: {state.counts()}", file=self._stream, flush=True)
                pause = PLAIN_LINE_SECONDS

    def _draw(self) -> None:
        while not self._finished.wait(QUIET_SECONDS):
            if self._state:
                self._animate()

    def _animate(self) -> None:
        from rich.console import Console
        from rich.live import Live

        console = Console(file=self._stream, force_terminal=True)
        with Live(
            console=console,
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        ) as live:
            # A process that is killed could not bring a hidden cursor back.
            console.show_cursor()
            while state := self._state:
                live.update(_frame(state, console.width), refresh=True)
                if self._finished.wait(FRAME_SECONDS):
                    break


def _frame(state: _State, width: int) -> "RenderableType":
    from rich.text import Text

    filled = min(_BAR_COLUMNS * state.done // max(state.total, 1), _BAR_COLUMNS)
    counts = state.counts()
    label = columns.clip(one_line(state.label), max(width - _BAR_COLUMNS - len(counts) - 5, 8))
    return Text.assemble(
        f"{label}  " if label else "",
        ("━" * filled, "cyan"),
        ("─" * (_BAR_COLUMNS - filled), "dim"),
        f"  {counts}",
        no_wrap=True,
        overflow="ellipsis",
    )

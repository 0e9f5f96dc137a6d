import io
import threading

import pytest

from promptdiff.report.text import progress
from promptdiff.report.text.progress import ProgressBar


class Stream(io.StringIO):
    def __init__(self, terminal):
        super().__init__()
        self.terminal = terminal
        self.drawn = threading.Event()

    def isatty(self):
        return self.terminal

    def write(self, text):
        written = super().write(text)
        if "samples" in text:
            self.drawn.set()
        return written


@pytest.fixture
def watch(monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.001)
    monkeypatch.setattr(progress, "PLAIN_QUIET_SECONDS", 0.001)

    def watch(terminal, term="xterm", label="triage"):
        monkeypatch.setenv("TERM", term)
        stream = Stream(terminal)
        with ProgressBar(stream) as bar:
            bar.update(5, 20, 2, 0.01, label)
            assert stream.drawn.wait(30)
        return stream.getvalue()

    return watch


@pytest.mark.parametrize(("terminal", "term"), [(False, "xterm"), (True, "dumb")])
def test_a_log_gets_plain_lines(watch, terminal, term):
    assert watch(terminal, term) == "triage: 5/20 samples, 2 cached, $0.01\n"


def test_a_terminal_gets_a_bar_that_is_erased(watch):
    drawn = watch(terminal=True)
    assert "\x1b[36m━━━━━\x1b[0m" in drawn
    assert drawn.endswith("\x1b[2K")


def test_no_color_keeps_the_bar_and_drops_its_colour(watch, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    drawn = watch(terminal=True)
    assert "━━━━━" in drawn
    assert "\x1b[36m" not in drawn


@pytest.mark.parametrize("terminal", [True, False])
def test_a_label_stays_text(watch, terminal):
    assert r"[red]\x1b[2J" in watch(terminal, label="[red]\x1b[2J")


@pytest.mark.parametrize("terminal", [True, False])
def test_a_quick_evaluation_shows_nothing(monkeypatch, terminal):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 60)
    stream = Stream(terminal)
    with ProgressBar(stream) as bar:
        bar.update(20, 20, 20, 0, "triage")
    assert stream.getvalue() == ""

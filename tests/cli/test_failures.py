import sys
from types import SimpleNamespace

from promptdiff import locations
from promptdiff.cli import main, registry


def test_a_bug_gives_one_line_and_a_log_without_keys(monkeypatch, capsys):
    key = "sk-0123456789abcdef"

    def crash(words):
        raise ZeroDivisionError(f"while sending {key}")

    monkeypatch.setenv("TEAM_API_KEY", key)
    monkeypatch.setattr(registry, "dispatch", crash)
    monkeypatch.setattr(sys, "argv", ["promptdiff", "status"])
    monkeypatch.setattr(main, "gc", SimpleNamespace(set_threshold=id, freeze=list))
    log = locations.log_folder() / "crash.log"
    assert main.main() == 3
    assert capsys.readouterr().err == f"promptdiff: This is a bug: ZeroDivisionError. See {log}.\n"
    assert "in crash" in log.read_text() and "while sending $TEAM_API_KEY" in log.read_text()
    assert key not in log.read_text()

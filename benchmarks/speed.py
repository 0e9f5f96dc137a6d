"""Whole-process times beside promptfoo's, in one run. docs/performance.md has the command."""

import argparse
import hashlib
import json
import math
import re
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

from benchmarks.workbench import Endpoint, Scratch, row

HOOK = ".git/hooks/pre-commit"
CONCURRENCY = 16
_edits = count()


def unrelated_commit(folder: Path, endpoint: Endpoint, files: int, suites: int, most: int) -> None:
    scratch = Scratch(folder)
    scratch.add_files(files)
    for number in range(suites):
        scratch.add_suite(f"suite{number}", endpoint.url, 10)
    scratch.commit()
    scratch.run("promptdiff", "install")
    scratch.write("committed.txt", "unrelated")
    scratch.commit()
    scratch.write("staged.txt", "unrelated")
    scratch.run("git", "add", "staged.txt")
    python = scratch.seconds(sys.executable, "-c", "pass", repeats=30)
    hook = scratch.seconds(HOOK, repeats=30)
    assert not (folder / "promptdiff").exists(), "it started a daemon"
    work = f"Hook, unrelated commit ({files:,} files, {suites} suites)"
    row(
        work,
        f"{hook * 1000:.0f} ms",
        hook / python,
        f"× `python -c pass` ({python * 1000:.0f} ms)",
        most,
    )


class Race:
    """The same two prompts on the same endpoint, for both tools."""

    def __init__(self, folder: Path, endpoint: Endpoint, size: int, as_rows: bool = False) -> None:
        self.scratch, self._endpoint = Scratch(folder), endpoint
        self.calls = 0  # the mean of the last evaluations
        self.scratch.add_suite("race", endpoint.url, size, as_rows=as_rows)
        self.scratch.commit()
        self.scratch.run("promptdiff", "install")

    def fresh(self, repeats: int, *, new_daemon: bool = False) -> float:
        def forget() -> None:
            if new_daemon:
                self.scratch.run("promptdiff", "daemon", "stop")
            self.scratch.run("promptdiff", "cache", "clear")
            # A new baseline too, or one's luck on the first rows would be in every trial.
            self.scratch.write("prompts/race.md", f"Edit {next(_edits)}.")
            self.scratch.commit()
            self.scratch.write("prompts/race.md", f"Edit {next(_edits)}.")
            if new_daemon:
                self.scratch.run("promptdiff", "daemon", "start")
                time.sleep(1)

        self._endpoint.calls = 0
        seconds = self.scratch.seconds("git", "promptdiff", repeats=repeats, before=forget)
        self.calls = round(self._endpoint.calls / (repeats + 1))
        return seconds

    def hook(self, *, receipt: bool) -> float:
        def drop_receipt() -> None:
            if not receipt:
                self.scratch.run("git", "update-ref", "-d", "refs/notes/promptdiff")

        self.scratch.run("git", "add", "-A")
        self._endpoint.calls = 0
        seconds = self.scratch.seconds(HOOK, repeats=15, before=drop_receipt)
        assert self._endpoint.calls == 0
        return seconds

    def promptfoo(
        self, program: str, tests: int, runs: int, *flags: str, cached: bool = False, repeats: int
    ) -> float:
        config = {
            "prompts": ["Prompt race. {{ticket}}", "Edit. {{ticket}}"],
            "providers": [
                {
                    "id": "openai:chat:bench",
                    "config": {"apiBaseUrl": self._endpoint.url, "apiKey": "none"},
                }
            ],
            "tests": [
                {"vars": {"ticket": f"Ticket {n}"}, "assert": [{"type": "contains", "value": "ok"}]}
                for n in range(tests)
            ],
        }
        self.scratch.write("../promptfoo.json", json.dumps(config))
        for name in ("TELEMETRY", "UPDATE"):
            self.scratch.environment[f"PROMPTFOO_DISABLE_{name}"] = "1"
        command = [program, "eval", "-c", "../promptfoo.json", "--repeat", str(runs), *flags]
        command += ["--no-table"] if cached else ["--no-table", "--no-cache"]
        seconds = self.scratch.seconds(
            *command, repeats=repeats, before=lambda: setattr(self._endpoint, "calls", 0)
        )
        assert self._endpoint.calls == (0 if cached else 2 * tests * runs), self._endpoint.calls
        return seconds

    def stop(self) -> float:
        """Returns the daemon's peak memory, in MB."""
        pid = json.loads(self.scratch.run("promptdiff", "daemon", "status", "--json"))["pid"]
        peak = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
        self.scratch.run("promptdiff", "daemon", "stop")
        return int(peak) * 1024 / 1e6


def slow_calls(folder: Path, endpoint: Endpoint, promptfoo: str) -> None:
    race, endpoint.delay_s = Race(folder, endpoint, 16), 0.5
    first, ours = race.fresh(5, new_daemon=True), race.fresh(5)
    floor = math.ceil(race.calls / CONCURRENCY) * 0.5
    hooks = {"has its receipt": race.hook(receipt=True), "is cached": race.hook(receipt=False)}
    race.stop()
    cached = race.promptfoo(promptfoo, race.calls // 10, 5, cached=True, repeats=5)
    for state, seconds in hooks.items():
        unit = f"× promptfoo, cached ({cached:.1f} s)"
        row(f"Hook, the verdict {state}", f"{seconds * 1000:.0f} ms", seconds / cached, unit, 1 / 8)
    theirs = race.promptfoo(promptfoo, race.calls // 10, 5, repeats=1)
    unit = f"× the floor ({floor} s); promptfoo takes {theirs:.1f} s"
    row(f"{race.calls} calls of 0.5 s", f"{ours:.2f} s", ours / floor, unit, 1.2)
    row("The same, first after `daemon start`", f"{first:.2f} s", first / floor, "× the floor", 1.1)


def passes_with_churn(request: bytes) -> bool:
    """Of 100 rows, 11 always fail, and 8 fall either way with the wording. So an edit flips 4."""
    number = int(re.findall(rb"Ticket (\d+)", request)[0]) % 100
    return number >= 19 or (number >= 11 and hashlib.sha256(request).digest()[0] < 128)


def large_dataset(folder: Path, endpoint: Endpoint, promptfoo: str) -> None:
    race, usual = Race(folder, endpoint, 1_000, as_rows=True), endpoint.passes
    endpoint.delay_s, endpoint.passes = 0.5, passes_with_churn
    ours, endpoint.passes = race.fresh(11), usual
    race.stop()
    theirs = race.promptfoo(promptfoo, 1_000, 1, "-j", str(CONCURRENCY), repeats=1)
    work = f"A harmless edit on 1,000 rows at 0.5 s a call ({race.calls} calls)"
    row(work, f"{ours:.1f} s", ours / theirs, f"× promptfoo ({theirs:.1f} s)", 1 / 4)


def instant_calls(folder: Path, endpoint: Endpoint, promptfoo: str) -> None:
    small, endpoint.delay_s = Race(folder / "small", endpoint, 335), 0
    ours, memory = small.fresh(3), small.stop()
    theirs = small.promptfoo(promptfoo, small.calls // 10, 5, repeats=3)
    row(
        f"{small.calls:,} instant calls",
        f"{ours:.2f} s",
        ours / theirs,
        f"× promptfoo ({theirs:.1f} s)",
        1 / 3,
    )
    row("The daemon's peak memory then", "", memory, "MB", 200)
    large = Race(folder / "large", endpoint, 3_335)
    tenfold, memory = large.fresh(1), large.stop()
    row(
        f"{large.calls:,} instant calls",
        f"{tenfold:.1f} s",
        tenfold / ours,
        "× a tenth of them",
        12,
    )
    row("The daemon's peak memory then", "", memory, "MB", 300)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("promptfoo", help="the path of its executable")
    promptfoo, endpoint = str(Path(parser.parse_args().promptfoo).absolute()), Endpoint()
    print("| Work | Time | Measured | At most |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        unrelated_commit(Path(folder, "small"), endpoint, 100, 2, 5)
        unrelated_commit(Path(folder, "large"), endpoint, 50_000, 50, 10)
        slow_calls(Path(folder, "slow"), endpoint, promptfoo)
        large_dataset(Path(folder, "rows"), endpoint, promptfoo)
        instant_calls(Path(folder, "instant"), endpoint, promptfoo)


if __name__ == "__main__":
    main()

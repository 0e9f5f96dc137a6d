"""Whole-process times beside promptfoo's, in one run. docs/performance.md has the command."""

import argparse
import json
import math
import re
import sys
import tempfile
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
    """The same two prompts on the same scenarios, five times each, for both tools."""

    def __init__(self, folder: Path, endpoint: Endpoint, calls: int) -> None:
        self.scratch, self._endpoint, self._calls = Scratch(folder), endpoint, calls
        self.scratch.add_suite("race", endpoint.url, calls // 10)
        self.scratch.commit()
        self.scratch.run("promptdiff", "install")

    def fresh(self, repeats: int) -> float:
        def forget() -> None:
            self.scratch.run("promptdiff", "cache", "clear")
            self.scratch.write("prompts/race.md", f"Edit {next(_edits)}.")
            self._endpoint.calls = 0

        seconds = self.scratch.seconds("git", "promptdiff", repeats=repeats, before=forget)
        assert self._endpoint.calls == self._calls, self._endpoint.calls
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

    def promptfoo(self, program: str, *, cached: bool, repeats: int) -> float:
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
                for n in range(self._calls // 10)
            ],
        }
        self.scratch.write("../promptfoo.json", json.dumps(config))
        for name in ("TELEMETRY", "UPDATE"):
            self.scratch.environment[f"PROMPTFOO_DISABLE_{name}"] = "1"
        command = [program, "eval", "-c", "../promptfoo.json", "--repeat", "5", "--no-table"]
        command += [] if cached else ["--no-cache"]
        seconds = self.scratch.seconds(
            *command, repeats=repeats, before=lambda: setattr(self._endpoint, "calls", 0)
        )
        assert self._endpoint.calls == (0 if cached else self._calls), self._endpoint.calls
        return seconds

    def stop(self) -> float:
        """Returns the daemon's peak memory, in MB."""
        pid = json.loads(self.scratch.run("promptdiff", "daemon", "status", "--json"))["pid"]
        peak = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
        self.scratch.run("promptdiff", "daemon", "stop")
        return int(peak) * 1024 / 1e6


def slow_calls(folder: Path, endpoint: Endpoint, promptfoo: str) -> None:
    race, endpoint.delay_s = Race(folder, endpoint, 100), 0.5
    ours, floor = race.fresh(5), math.ceil(100 / CONCURRENCY) * 0.5
    hooks = {"has its receipt": race.hook(receipt=True), "is cached": race.hook(receipt=False)}
    race.stop()
    cached = race.promptfoo(promptfoo, cached=True, repeats=5)
    for state, seconds in hooks.items():
        unit = f"× promptfoo, cached ({cached:.1f} s)"
        row(f"Hook, the verdict {state}", f"{seconds * 1000:.0f} ms", seconds / cached, unit, 1 / 8)
    theirs = race.promptfoo(promptfoo, cached=False, repeats=1)
    unit = f"× the floor ({floor} s); promptfoo takes {theirs:.1f} s"
    row("100 calls of 0.5 s", f"{ours:.2f} s", ours / floor, unit, 1.2)


def instant_calls(folder: Path, endpoint: Endpoint, promptfoo: str) -> None:
    small, endpoint.delay_s = Race(folder / "small", endpoint, 2_000), 0
    ours, memory = small.fresh(3), small.stop()
    theirs = small.promptfoo(promptfoo, cached=False, repeats=3)
    row(
        "2,000 instant calls",
        f"{ours:.2f} s",
        ours / theirs,
        f"× promptfoo ({theirs:.1f} s)",
        1 / 3,
    )
    row("The daemon's peak memory then", "", memory, "MB", 200)
    large = Race(folder / "large", endpoint, 20_000)
    tenfold, memory = large.fresh(1), large.stop()
    row("20,000 instant calls", f"{tenfold:.1f} s", tenfold / ours, "× 2,000 calls", 12)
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
        instant_calls(Path(folder, "instant"), endpoint, promptfoo)


if __name__ == "__main__":
    main()

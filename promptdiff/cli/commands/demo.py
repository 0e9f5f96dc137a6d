"""`git promptdiff demo`."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

import promptdiff
from promptdiff.cli.evaluator import client_environment, prepare_model
from promptdiff.cli.parsing import Parser
from promptdiff.cli.terminal import say, wants_color
from promptdiff.errors import FAILED, PASSED, Refusal, Unfinished
from promptdiff.files.disk import DiskSource
from promptdiff.suite.format.loading import read_suite

MATERIAL = Path(promptdiff.__file__).parent / "demo"
SUITE, PROMPT = "orders.promptdiff.yaml", "orders.md"
_SETTINGS = {
    "user.name": "promptdiff demo",
    "user.email": "demo@example.invalid",
    "commit.gpgSign": "false",
    "core.hooksPath": ".git/hooks",
    "promptdiff.onCommit": "block",
}


def add_arguments(parser: Parser) -> None:
    parser.add_argument("folder", nargs="?", metavar="DIR", help="default: a new temporary folder")


def run(arguments: Namespace) -> int:
    if arguments.folder and os.path.exists(arguments.folder) and os.listdir(arguments.folder):
        raise Refusal(f"{arguments.folder} is not empty. Name a new folder.")
    keys = read_suite(DiskSource(), str(MATERIAL / SUITE)).keys
    prepare_model(keys.runner, str(keys.model))
    demo = Demo(Path(arguments.folder or tempfile.mkdtemp(prefix="promptdiff-demo-")).absolute())
    say("A support bot should pull the order number out of a ticket. Its prompt is vague:\n")
    demo.set_up()
    say("\n1. An edit that spells the task out. The hook runs both versions on a real model.\n")
    improved = demo.commit("improved.md", "Give worked examples")
    if improved:
        say("\nIt is committed, and its receipt is a git note:\n")
        demo.show("git", "promptdiff", "log")
    say("\n2. An edit that looks harmless: three small cuts.\n")
    shortened = demo.commit("shortened.md", "Shorten the prompt")
    as_expected = improved and not shortened and demo.failed()
    if as_expected:
        say("\n3. Which of the three did it? The failing scenarios run on parts of the edit.\n")
        as_expected = demo.show("git", "promptdiff", "blame", "--staged") == PASSED
    if not as_expected:
        say("\nThe demo did not go as it usually does. The reports above say what happened.")
    say(f"\nThe repository is yours to play in:\n  cd {shlex.quote(str(demo.folder))}")
    if shutil.which("git-promptdiff", path=os.defpath) is None:
        say(f'  export PATH={shlex.quote(os.path.dirname(sys.executable))}:"$PATH"')
    say("  git promptdiff show          # every output")
    say("  git promptdiff coverage      # which lines the scenarios guard")
    say(f"  $EDITOR {PROMPT}; git promptdiff")
    return PASSED if as_expected else FAILED


class Demo:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._environment = client_environment() | {"GIT_PAGER": "cat"}
        if wants_color():
            self._environment["FORCE_COLOR"] = "1"

    def set_up(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(MATERIAL / SUITE, self.folder / SUITE)
        shutil.copyfile(MATERIAL / "vague.md", self.folder / PROMPT)
        self._quietly("git", "init", "--initial-branch=main")
        for key, value in _SETTINGS.items():
            self._quietly("git", "config", key, value)
        self._quietly("git", "add", ".")
        self._quietly("git", "commit", "--no-verify", "-m", "Add a prompt and its suite")
        self.show("cat", PROMPT)
        self.show("git", "promptdiff", "install")

    def commit(self, version: str, subject: str) -> bool:
        shutil.copyfile(MATERIAL / version, self.folder / PROMPT)
        self._quietly("git", "add", PROMPT)
        self.show("cat", PROMPT)
        return self.show("git", "commit", "-m", subject) == 0

    def failed(self) -> bool:
        """Whether the verdict was a failure. An evaluation that cannot finish also blocks."""
        return self._run("git", "promptdiff", "--staged", quiet=True).returncode == FAILED

    def show(self, *command: str) -> int:
        say(f"$ {shlex.join(command)}")
        return self._run(*command, quiet=False).returncode

    def _quietly(self, *command: str) -> None:
        if (done := self._run(*command, quiet=True)).returncode:
            raise Unfinished(
                f"`{shlex.join(command)}` failed: {done.stderr.decode(errors='replace')}"
            )

    def _run(self, *command: str, quiet: bool) -> subprocess.CompletedProcess[bytes]:
        if command[:2] == ("git", "promptdiff"):
            command = (sys.executable, "-P", "-m", "promptdiff", *command[2:])
        return subprocess.run(command, cwd=self.folder, env=self._environment, capture_output=quiet)

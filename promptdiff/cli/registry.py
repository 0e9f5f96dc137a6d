"""The commands by name. Each is a module with `add_arguments` and `run`, loaded when it is used."""

import io
import sys
from importlib import import_module
from typing import NamedTuple

from promptdiff.cli.parsing import Parser

PROGRAM = "git promptdiff"


class Command(NamedTuple):
    module: str
    summary: str


DEFAULT = Command(
    "diff", "Run the old and the new prompt on the same scenarios, and gate the change"
)
COMMANDS = {
    "init": Command("init", "Write a suite beside a prompt"),
    "import": Command("import_", "Make tests from logs, or from another tool's files"),
    "install": Command("install", "Install the commit and push hooks"),
    "uninstall": Command("uninstall", "Remove the hooks, and restore those from before"),
    "status": Command("status", "Show each suite's receipt, and what a push would say"),
    "show": Command("show", "Show a receipt, with the outputs if they are cached"),
    "log": Command("log", "Show a prompt's history"),
    "blame": Command("blame", "Find the hunks of an edit that cause its failure"),
    "coverage": Command("coverage", "Show which scenario guards each line of a prompt"),
    "suggest": Command("suggest", "Draft scenarios for the lines that nothing guards"),
    "watch": Command("watch", "Evaluate on every save"),
    "verify": Command("verify", "Check that every changed prompt has its receipt"),
    "recheck": Command("recheck", "Check that production still does what its receipts recorded"),
    "ci": Command("ci", "Check a pull request or a push, in a CI job"),
    "sync": Command("sync", "Exchange receipts with a remote"),
    "doctor": Command("doctor", "Check the hooks, suites, keys, endpoints, daemon and notes"),
    "demo": Command("demo", "Watch it work on a small local model, with no account"),
    "daemon": Command("daemon", "Start, stop or inspect the daemon"),
    "cache": Command("cache", "Inspect, prune or clear the cache"),
    "run": Command("run", "Make one call (needs no git)"),
    "compare": Command("compare", "Compare the two arms of a suite file (needs no git)"),
    "measure": Command("measure", "Measure one arm's pass rates (needs no git)"),
    "calibrate": Command("calibrate", "Test the suites' judges against labelled examples"),
    "schema": Command("schema", "Print the JSON Schema of a suite file"),
    "completion": Command("completion", "Print a shell completion script"),
    "help": Command("help", "Show this help, or a command's"),
}
_HIDDEN = {"hook": Command("hook", "What the installed hooks run")}


def parser_for(name: str) -> Parser:
    """The empty name is the default command."""
    command = (COMMANDS | _HIDDEN).get(name, DEFAULT)
    module = import_module(f"promptdiff.cli.commands.{command.module}")
    parser = Parser(f"{PROGRAM} {name}".rstrip(), f"{command.summary}.")
    module.add_arguments(parser)
    parser.set_defaults(run=module.run)
    if not name:
        listed = (f"  {each:12}{command.summary}" for each, command in COMMANDS.items())
        parser.epilog = "\n".join(["commands:", *listed])
    return parser


def dispatch(words: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    name = words[0] if words and words[0] in COMMANDS | _HIDDEN else ""
    arguments = parser_for(name).read(words[1:] if name else words)
    code: int = arguments.run(arguments)
    return code

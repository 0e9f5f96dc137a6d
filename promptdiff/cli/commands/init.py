"""`git promptdiff init`."""

from argparse import Namespace
from pathlib import Path

from promptdiff.authoring.init.models import Choices
from promptdiff.authoring.init.suites import FirstSuite, suite_for
from promptdiff.cli.parsing import Parser
from promptdiff.cli.terminal import say
from promptdiff.errors import PASSED, Refusal
from promptdiff.runners.registry import RUNNER_NAMES
from promptdiff.suite.bench.bench import WAYS_TO_SCENARIOS


def add_arguments(parser: Parser) -> None:
    what = "a prompt or chat file, FILE#SELECTOR, an application, a skill, or a CLAUDE.md"
    parser.add_argument("prompts", nargs="+", metavar="PROMPT", help=what)
    parser.value("--runner", None, "default: the model's, or what is here", choices=RUNNER_NAMES)
    parser.value("--model", "MODEL", "the one that production uses; default: the file's")
    parser.value("--base-url", "URL", "the endpoint of an HTTP runner")
    turn = "the turn that a text is sent as; default: what its name says"
    parser.value("--role", None, turn, choices=("system", "user"))


def run(arguments: Namespace) -> int:
    choices = Choices(arguments.runner, arguments.model, arguments.base_url, arguments.role)
    suites: dict[Path, FirstSuite] = {}
    for prompt in arguments.prompts:
        suite = suite_for(prompt, choices)
        if suite.path.exists() or suite.path in suites:
            raise Refusal(f"{suite.path} is there already. Edit it, or move it away first.")
        suites[suite.path] = suite
    for path, text, remarks in suites.values():
        path.write_text(text, "utf-8")
        say(f"Wrote {path}")
        for remark in remarks:
            say(f"  {remark}")
    say("\n`git promptdiff install` gates commits and pushes on the suite's scenarios.")
    say(f"Write those in the file, or get them:\n{WAYS_TO_SCENARIOS}")
    return PASSED

"""`git promptdiff status`."""

from argparse import Namespace

from promptdiff.cli.parsing import Parser
from promptdiff.cli.terminal import say
from promptdiff.errors import PASSED
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from promptdiff.report.json_text import render_json
from promptdiff.workflow.status import SuiteStatus, status_of

STATUS_FORMAT = 1


def add_arguments(parser: Parser) -> None:
    parser.switch("--json", help="print JSON")


def run(arguments: Namespace) -> int:
    suites, push = status_of(Objects(Repository()))
    if arguments.json:
        print(render_json({"version": STATUS_FORMAT, "suites": suites, "push": push}), end="")
        return PASSED
    column = max((len(suite.path) for suite in suites), default=0)
    for suite in suites:
        say(f"{suite.path:{column}}  {_describe(suite)}")
    if not suites:
        say("There is no suite here. Write one: git promptdiff init PROMPT")
    outcome = {
        "pass": "would be let through.",
        "fail": "would be refused:",
        "evaluate": "would first compare with production:",
        "unknown": "cannot be checked:",
    }
    say(f"\nA push of HEAD {outcome[push.verdict]}")
    for reason in push.reasons:
        say(f"  {reason}")
    return PASSED


def _describe(suite: SuiteStatus) -> str:
    if suite.error:
        return f"broken: {suite.error}"
    state = "edited" if suite.changed else "as in HEAD"
    if suite.receipt:
        when = "" if suite.changed else "last evaluated: "
        return f"{state}, {when}{suite.verdict} ({suite.receipt})"
    return f"{state}, no receipt" + (": run `git promptdiff`" if suite.changed else "")

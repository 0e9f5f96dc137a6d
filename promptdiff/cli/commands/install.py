"""`git promptdiff install`."""

from argparse import Namespace

from promptdiff.changes.sides import named_side
from promptdiff.cli.parsing import Parser
from promptdiff.cli.terminal import say
from promptdiff.errors import PASSED
from promptdiff.git.hooks.inspection import require_running
from promptdiff.git.hooks.installation import install, install_on_server
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from promptdiff.receipts.ledger import Ledger
from promptdiff.workflow.commit import refresh_watch_list
from promptdiff.workflow.fetching import fetch_receipts
from promptdiff.workflow.production import Remote, usual_remote


def add_arguments(parser: Parser) -> None:
    parser.switch("--server", help="install pre-receive instead, in a server's repository")


def run(arguments: Namespace) -> int:
    repository = Repository()
    objects = Objects(repository)
    for line in install_on_server(repository) if arguments.server else install(repository):
        say(line)
    if not arguments.server:
        refresh_watch_list(objects, named_side(objects, "HEAD").suites)
        require_running(Repository())  # opened again, since its settings have changed
        # The team's receipts say what to expect of each scenario.
        fetch_receipts(repository, Ledger(objects), Remote(repository, usual_remote(repository)))
        say("From now on, a commit that changes a prompt with a suite is evaluated first.")
    return PASSED

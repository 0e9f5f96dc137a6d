"""`git promptdiff install`."""

from argparse import Namespace
from pathlib import Path

from promptdiff.changes.sides import named_side
from promptdiff.cli.parsing import Parser
from promptdiff.cli.terminal import say
from promptdiff.errors import PASSED
from promptdiff.git.hooks import CLIENT_HOOKS, hooks_folder, install
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from promptdiff.workflow.commit import refresh_watch_list


def add_arguments(parser: Parser) -> None:
    parser.switch("--server", help="install pre-receive instead, in a server's repository")


def run(arguments: Namespace) -> int:
    repository = Repository()
    objects, folder = Objects(repository), hooks_folder(repository)
    for line in install(repository, ("pre-receive",) if arguments.server else CLIENT_HOOKS):
        say(line)
    if not folder.is_relative_to(Path(repository.objects).parent):
        say(f"They are in {folder} (core.hooksPath), for every repository that uses it.")
    if not arguments.server:
        refresh_watch_list(objects, named_side(objects, "HEAD").suites)
        say("From now on, a commit that changes a prompt with a suite is evaluated first.")
    return PASSED

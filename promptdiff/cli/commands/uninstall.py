"""`git promptdiff uninstall`."""

from argparse import Namespace

from promptdiff.cli.parsing import Parser
from promptdiff.cli.terminal import say
from promptdiff.errors import PASSED
from promptdiff.git.hooks.installation import uninstall
from promptdiff.git.repository import Repository


def add_arguments(parser: Parser) -> None:
    pass


def run(arguments: Namespace) -> int:
    removed = uninstall(Repository())
    say("\n".join(removed) or "No hook of promptdiff's is installed.")
    return PASSED

"""`git promptdiff doctor`."""

from argparse import Namespace

from promptdiff.cli.evaluator import client_environment
from promptdiff.cli.parsing import Parser
from promptdiff.cli.terminal import say
from promptdiff.daemon import address
from promptdiff.errors import FAILED, PASSED, PromptdiffError
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from promptdiff.workflow.doctor import checks


def add_arguments(parser: Parser) -> None:
    pass


def run(arguments: Namespace) -> int:
    problems = 0
    for subject, check in checks(Objects(Repository()), client_environment()):
        try:
            say(f"ok       {subject}: {check()}")
        except (PromptdiffError, address.Unavailable) as problem:
            say(f"PROBLEM  {subject}: {problem}")
            problems += 1
    return FAILED if problems else PASSED

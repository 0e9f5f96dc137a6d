"""`git promptdiff schema`."""

from argparse import Namespace

from promptdiff.cli.parsing import Parser
from promptdiff.errors import PASSED
from promptdiff.report.json_text import render_json
from promptdiff.suite.format.json_schema import suite_schema


def add_arguments(parser: Parser) -> None:
    pass


def run(arguments: Namespace) -> int:
    print(render_json(suite_schema()), end="")
    return PASSED

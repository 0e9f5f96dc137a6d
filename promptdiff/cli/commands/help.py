"""`git promptdiff help`. Git itself sends `git promptdiff --help` to man."""

from argparse import Namespace

from promptdiff.cli.man_page import man_page
from promptdiff.cli.parsing import Parser
from promptdiff.cli.registry import COMMANDS, parser_for
from promptdiff.errors import PASSED, Refusal, did_you_mean


def add_arguments(parser: Parser) -> None:
    parser.add_argument("command", nargs="?", default="", metavar="COMMAND")
    parser.switch("--man", help="print the man page's source")


def run(arguments: Namespace) -> int:
    name = arguments.command
    if name and name not in COMMANDS:
        raise Refusal(f'There is no command "{name}".{did_you_mean(name, COMMANDS)}')
    print(man_page() if arguments.man else parser_for(name).format_help(), end="")
    return PASSED

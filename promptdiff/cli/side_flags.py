"""The arguments that pick two sides and some paths, as `git diff` takes them."""

from argparse import Namespace

from promptdiff.changes.sides import Sides, from_top, pick_sides, split_arguments
from promptdiff.cli.parsing import Parser
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository


def add_side_flags(parser: Parser, *, revisions_help: str) -> None:
    parser.add_argument("revisions", nargs="*", metavar="REV", help=revisions_help)
    parser.set_defaults(paths=[])
    parser.switch("--staged", "--cached", help="compare with the index, not the worktree")


def sides_and_paths(repository: Repository, arguments: Namespace) -> tuple[Sides, list[str]]:
    revisions, paths = split_arguments(repository, arguments.revisions)
    paths = [from_top(repository, path) for path in paths + arguments.paths]
    return pick_sides(Objects(repository), revisions, staged=arguments.staged), paths

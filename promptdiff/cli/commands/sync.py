"""`git promptdiff sync`."""

from argparse import Namespace

from promptdiff.cli.parsing import Parser
from promptdiff.cli.terminal import say
from promptdiff.errors import PASSED, Refusal
from promptdiff.git.notes import Notes
from promptdiff.git.notes_sync import fetch_notes, publish_notes
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from promptdiff.workflow.production import usual_remote


def add_arguments(parser: Parser) -> None:
    parser.add_argument("remote", nargs="?", metavar="REMOTE", help="default: where git pushes")
    parser.switch("--fetch-only", help="take the remote's receipts, and send none")


def run(arguments: Namespace) -> int:
    repository = Repository()
    remote = arguments.remote or usual_remote(repository)
    if remote is None:
        raise Refusal("There is no remote. Add one with `git remote add`, or give its URL.")
    notes = Notes(Objects(repository))
    ours = notes.tip
    theirs = fetch_notes(repository, notes, remote)
    done = ["fetched"] if notes.tip != ours else []
    if notes.tip != theirs and not arguments.fetch_only:
        publish_notes(repository, notes, remote)
        done.append("pushed")
    say(f"Receipts {' and '.join(done)}." if done else "There are no new receipts.")
    return PASSED

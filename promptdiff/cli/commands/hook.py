"""What the installed hooks run. A commit that touches no suite never gets this far: see main."""

import os
import sys
from argparse import Namespace
from functools import cache, partial

from promptdiff.cli.evaluator import Evaluator
from promptdiff.cli.failures import explain
from promptdiff.cli.parsing import Parser
from promptdiff.cli.report_flags import EXIT_CODES, print_report
from promptdiff.cli.terminal import complain, tell
from promptdiff.contracts.result import Report
from promptdiff.errors import FAILED, PASSED, MissingKey, PromptdiffError, Refusal
from promptdiff.git.notes_sync import publish_notes
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from promptdiff.receipts.ledger import Ledger
from promptdiff.report.content.safe_text import one_line
from promptdiff.workflow.commit import CommitCheck, commit_mode, own_commit_mode
from promptdiff.workflow.keyless import can_leave_to_ci, lacks_only_a_key
from promptdiff.workflow.production import BRANCHES, Remote, Update
from promptdiff.workflow.push import (
    ShippingCheck,
    check_received,
    left_to_ci,
    publishes_receipts,
    pushed_sides,
)
from promptdiff.workflow.rollbacks import note_arms_inside


def add_arguments(parser: Parser) -> None:
    parser.add_argument(
        "name", choices=("pre-commit", "pre-merge-commit", "pre-push", "pre-receive")
    )
    parser.add_argument("given", nargs="*", help="git's arguments to the hook")


def run(arguments: Namespace) -> int:
    repository = Repository()
    # A shared core.hooksPath also reaches repositories that promptdiff could not work in.
    if repository.hash_name != "sha1" and not repository.run("ls-files", "*.promptdiff.*"):
        return PASSED
    if arguments.name == "pre-push":
        return _before_push(Objects(repository), arguments.given)
    if arguments.name == "pre-receive":
        return _on_server(Objects(repository))
    return _before_commit(repository)


def _before_commit(repository: Repository) -> int:
    if own_commit_mode(repository) == "off":
        return PASSED
    evaluator, mode = Evaluator(), cache(partial(commit_mode, repository))
    try:
        check = CommitCheck(Objects(repository))
        if not check.has_its_receipts and mode() == "off":
            return PASSED
        report = check.report(evaluator)
        if lacks_only_a_key(report) and can_leave_to_ci(repository):
            return _leave_to_ci()
        code = _show(report, evaluator)
    except Exception as error:
        if mode() == "off":
            return PASSED
        if isinstance(error, MissingKey) and can_leave_to_ci(repository):
            return _leave_to_ci()
        code = explain(error)
    if code and mode() == "warn":
        tell("\nCommitted anyway, since promptdiff.onCommit is warn. A push will check it.")
        return PASSED
    if code:
        tell("\nThe commit is blocked. `git commit --no-verify` puts the check off until the push.")
    return code


def _leave_to_ci() -> int:
    complain("There is no key here. Push this branch, and CI will evaluate the edit.")
    return PASSED


def _before_push(objects: Objects, given: list[str]) -> int:
    repository = objects.repository
    name = given[0] if given else os.environ.get("PRE_COMMIT_REMOTE_NAME")
    remote = Remote(repository, name, asking="always")
    if given:
        lines = (line.rsplit(" ", 3) for line in _stdin_lines())
        updates = [Update(ref, _object(old), _object(new)) for _, new, ref, old in lines]
    else:
        updates = [_update_from_framework(remote)]
    ledger, evaluator = Ledger(objects), Evaluator()
    check = ShippingCheck(ledger, remote, evaluator)
    codes = [
        _show(check.report(sides), evaluator)
        for sides in pushed_sides(objects, ledger, remote, updates)
    ]
    if any(codes):
        tell("\nThe push is refused.")
        return FAILED if FAILED in codes else max(codes)
    for update in updates:
        if update.ref == remote.production_ref:
            note_arms_inside(objects, ledger, update)
        if names := left_to_ci(objects, ledger, remote, update):
            branch = update.ref.removeprefix(BRANCHES)
            complain(f"{branch} has no receipt for {', '.join(names)}. CI will evaluate it.")
    if remote.name and publishes_receipts(repository, updates):
        try:
            publish_notes(repository, ledger.notes, remote.name)
        except PromptdiffError as error:
            complain(f"warning: {error} The push goes on. Later, run `git promptdiff sync`.")
    return PASSED


def _update_from_framework(remote: Remote) -> Update:
    """pre-commit keeps stdin to itself, names one ref, and only guesses at the remote's tip."""
    ref = os.environ.get("PRE_COMMIT_REMOTE_BRANCH")
    if not ref or not remote.name:
        raise Refusal("This hook runs during `git push`. By hand, use `git promptdiff verify`.")
    new = os.environ.get("PRE_COMMIT_TO_REF") or os.environ.get("PRE_COMMIT_LOCAL_BRANCH")
    return Update(ref, remote.listing.tips.get(ref), new)


def _on_server(objects: Objects) -> int:
    lines = (line.split(" ") for line in _stdin_lines())
    updates = [Update(ref, _object(old), _object(new)) for old, new, ref in lines]
    refused = [report for report in check_received(objects, updates) if _show(report, None)]
    if refused:
        tell(f"\nThe push is refused: {'; '.join(dict.fromkeys(map(_what_failed, refused)))}.")
        tell("Once you have the receipts, send them: git promptdiff sync")
    return max((EXIT_CODES[report.verdict] for report in refused), default=PASSED)


def _what_failed(report: Report) -> str:
    suites = dict.fromkeys(each.name for each in report.suites if each.verdict == "fail")
    return one_line(f"{', '.join(suites)}{' in ' * bool(suites)}{report.proposed}")


def _show(report: Report, evaluator: Evaluator | None) -> int:
    report.duration_ms = evaluator.elapsed_ms if evaluator else 0
    if report.suites or report.notes:
        print_report(report)
    return EXIT_CODES[report.verdict]


def _stdin_lines() -> list[str]:
    return [os.fsdecode(line) for line in sys.stdin.buffer.read().splitlines() if line]


def _object(object_id: str) -> str | None:
    return object_id if object_id.strip("0") else None

"""`git promptdiff status`."""

from argparse import Namespace

from msgspec import Struct

from promptdiff.cli.parsing import Parser
from promptdiff.cli.terminal import say
from promptdiff.errors import PASSED, PromptdiffError
from promptdiff.git.changes import matched
from promptdiff.git.ledger import Ledger
from promptdiff.git.objects import Objects
from promptdiff.git.production import Remote, usual_remote
from promptdiff.git.repository import Repository
from promptdiff.git.shipping import ShippingCheck, is_due, verified_sides
from promptdiff.git.sides import Sides, pick_sides
from promptdiff.git.suites import TrackedSuite
from promptdiff.report.json_text import render_json
from promptdiff.suite.suite_file import name_from_path

STATUS_FORMAT = 1


class SuiteStatus(Struct, kw_only=True):
    name: str
    path: str
    changed: bool = False  # its arm, since HEAD
    verdict: str | None = None
    receipt: str | None = None
    error: str | None = None


class PushStatus(Struct):
    verdict: str  # pass, fail, evaluate or unknown
    reasons: list[str] = []


def add_arguments(parser: Parser) -> None:
    parser.switch("--json", help="print JSON")


def run(arguments: Namespace) -> int:
    objects = Objects(Repository())
    sides, ledger = pick_sides(objects, [], staged=False), Ledger(objects)
    suites = [_suite_status(sides, ledger, suite) for suite in sides.proposed.suites.all]
    try:
        push = _push_status(objects, ledger)
    except PromptdiffError as error:
        push = PushStatus("unknown", [str(error)])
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


def _suite_status(sides: Sides, ledger: Ledger, suite: TrackedSuite) -> SuiteStatus:
    if fault := suite.fault(bench=True):
        return SuiteStatus(name=name_from_path(suite.path), path=suite.path, error=str(fault))
    change = matched(sides.baseline.suites, sides.proposed.suites, suite)
    direct = ledger.standing(change.comparison).decisive
    latest = next(reversed(ledger.decisive_for(suite.arm_digest)), None)
    receipt = direct if change.arm_changed else latest
    return SuiteStatus(
        name=suite.file.name,
        path=suite.path,
        changed=change.arm_changed,
        verdict=receipt.verdict if receipt else None,
        receipt=receipt.id if receipt else None,
    )


def _describe(suite: SuiteStatus) -> str:
    if suite.error:
        return f"broken: {suite.error}"
    state = "edited" if suite.changed else "as in HEAD"
    if suite.receipt:
        when = "" if suite.changed else "last evaluated: "
        return f"{state}, {when}{suite.verdict} ({suite.receipt})"
    return f"{state}, no receipt" + (": run `git promptdiff`" if suite.changed else "")


def _push_status(objects: Objects, ledger: Ledger) -> PushStatus:
    """From what this clone knows of the remote: it asks no network."""
    remote = Remote(objects.repository, usual_remote(objects.repository), asking="never")
    sides = verified_sides(objects, remote, "HEAD", None)
    report = ShippingCheck(ledger, None, None).report(sides)
    refused, due = list(report.notes) if report.verdict == "fail" else [], []
    for result in report.suites:
        if result.verdict == "fail":
            suite = sides.proposed.suites.at(result.path)
            if is_due(ledger, sides, matched(sides.baseline.suites, sides.proposed.suites, suite)):
                due.append(result.name)
            else:
                why = (
                    result.errors[0] if result.errors else f"Receipt {result.receipt} is a failure."
                )
                refused.append(f"{result.name}: {why}")
    if refused:
        return PushStatus("fail", [*refused, "For the next step: git promptdiff verify"])
    return PushStatus("evaluate", due) if due else PushStatus("pass", report.notes)

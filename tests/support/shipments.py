"""Builds a production history with made-up verdicts, in the test's own process."""

from promptdiff.changes.matching import matched
from promptdiff.changes.sides import Side, between, side_at
from promptdiff.contracts.result import Override, Result
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from promptdiff.receipts.held_arms import held_arms
from promptdiff.receipts.ledger import Finding, Ledger
from promptdiff.workflow.production import Update
from promptdiff.workflow.rollbacks import is_against_production, note_arms_inside
from tests.support.project import ORIGINAL

EXCUSE = Override(by="Test User", reason="agreed", names=("refund",))


class Shipments:
    """A prompt is known by its whole text. The verdict None leaves no receipt."""

    def __init__(self, project):
        self.project, self.folder, self.production = project, "prompts", None
        project.git("remote", "add", "origin", "../remote.git", code=None)
        self.push(None)

    def commit(self, text, verdict):
        before = self.project.id_of("HEAD")
        self.project.write(f"{self.folder}/triage.md", ORIGINAL if text == "original" else text)
        self.project.save()
        self.evaluate(before, verdict)

    def push(self, verdict, hook=False):
        if verdict:
            self.evaluate(self.production, verdict)
        update = Update("refs/heads/main", self.production, self.project.id_of("HEAD"))
        if hook:
            objects = Objects(Repository(str(self.project.path)))
            note_arms_inside(objects, Ledger(objects), update)
        self.production = update.new
        self.project.git("update-ref", "refs/remotes/origin/main", self.production)
        self.objects = Objects(Repository(str(self.project.path)))  # as a new command sees it

    def ship(self, text, verdict="pass"):
        self.commit(text, verdict)
        self.push(None)

    def evaluate(self, baseline, verdict, to_excuse=("refund",)):
        if verdict is None:
            return
        result = Result(
            name="triage",
            verdict="pass" if verdict == "bypass" else verdict,
            bypass=EXCUSE if verdict == "bypass" else None,
            to_excuse=list(to_excuse) if verdict == "fail" else [],
            waiver=EXCUSE if verdict == "waived" else None,
        )
        suites, suite = self._head()
        old, new = side_at(self.objects, baseline), Side("HEAD", None, suites)
        change = matched(old.suites, suites, suite)
        certain = is_against_production(between(old, new), change)
        Ledger(self.objects).record([Finding(change, result, [], 1, certain)])

    def held(self):
        arms = held_arms(self.objects, Ledger(self.objects), self._head()[1], self.production)
        texts = ((each.arm.agent.text, each.shipped) for each in arms)
        return [("original" if text.startswith("Route") else text, how) for text, how in texts]

    def _head(self):
        suites = side_at(self.objects, self.project.id_of("HEAD")).suites
        return suites, suites.at(f"{self.folder}/triage.promptdiff.yaml")

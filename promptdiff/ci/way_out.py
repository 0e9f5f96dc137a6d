"""Fits the commands that a report ends with to someone who reads it in CI."""

import re

from promptdiff.contracts.result import NextStep
from promptdiff.errors import MissingKey, Refusal
from promptdiff.git.repository import EMPTY_TREE

_SYNC = "git promptdiff sync"
# `show` needs this job's cache, and the HTML report has the same outputs.
_OF_NO_USE = ("See every output", "Leave it to CI")


class WayOut:
    """A reader's clone has no test merge, nor the failure that a bypass has to supersede."""

    def __init__(self, base: str | None, commit: str) -> None:
        commits = [each for each in (base, commit) if each and each != EMPTY_TREE]
        self._fetch = f"git fetch origin {' '.join(commits)} && {_SYNC}"

    def steps(self, steps: list[NextStep]) -> list[NextStep]:
        kept = [step for step in steps if step.label not in _OF_NO_USE]
        first = NextStep("In your clone, first", self._fetch)
        last = NextStep("Last, before you run this job again", _SYNC)
        return [first, *kept, last] if kept else []

    def refusal(self, refusal: Refusal) -> Refusal:
        """One that offers a waiver gets the commands that go before and after it."""
        text = str(refusal)
        if isinstance(refusal, MissingKey):
            text = re.sub(r"\nOr leave it to CI:\n.*", "", text)
            text = text.replace("\nOr ship", "\nGive this job the key, as a secret.\nOr ship")
        around = f"  {self._fetch}\n\\g<0>\n  {_SYNC}"
        return Refusal(re.sub(r"(?m)^  git promptdiff .* --waive .*$", around, text))

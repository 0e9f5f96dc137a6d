"""Tests that go on from each other through `_conversation`, as scenarios with `followUps`."""

import re

from promptdiff.authoring.importing.draft import Draft, Keys, NotCarried
from promptdiff.authoring.importing.promptfoo import nunjucks
from promptdiff.authoring.importing.promptfoo.cases import Case

_LONGEST = 50  # tests, each of which sends all those before it again
_DIFFERENCE = (
    "A test now holds the conversation up to it, with the later messages copied into `followUps`"
)


class Threads:
    def __init__(self, draft: Draft, message: str) -> None:
        """`message` is the template of the user's turn."""
        self._draft, self._message = draft, message
        self._earlier: dict[str, list[Keys | None]] = {}

    def add(self, case: Case, variables: Keys | None) -> list[Keys | None]:
        """The variables of each test of its conversation so far. None for one that is left out."""
        if case.keys["options"].get("disableConversationVar"):
            return [variables]
        metadata = case.keys.get("metadata")
        name = metadata.get("conversationId") if isinstance(metadata, dict) else None
        thread = self._earlier.setdefault(str(name), [])
        thread.append(variables)
        return thread[: _LONGEST + 1]

    def turns(self, case: Case, thread: list[Keys | None]) -> tuple[Keys, list[str]]:
        """The variables of the first message, and the texts of the others."""
        if len(thread) > _LONGEST:
            raise NotCarried(f"its conversation is over {_LONGEST} tests. Set a `conversationId`")
        first, *later = known = [each for each in thread if each is not None]
        if len(known) < len(thread):
            raise NotCarried("it goes on from a test that is left out")
        texts = [nunjucks.rendered(self._message, each) for each in later]
        if any(re.search(r"\{\{|^\s*$", text) for text in texts):
            raise NotCarried("a message of its conversation is blank or has double braces")
        self._draft.changed(case.place, _DIFFERENCE)
        names = sorted(nunjucks.names_in(self._message))
        return {name: first.get(name, "") for name in names}, texts

"""What more than one format says of a check, or writes into one."""

import re

EXACT_BUT_FOR_SPACE = "`equals` now ignores space around the output"
OUR_JUDGE = "A model's verdict now comes from promptdiff's `judge`, which asks in its own words"


def escaped(text: str) -> str:
    """As a regular expression in JavaScript's syntax."""
    return re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", text)

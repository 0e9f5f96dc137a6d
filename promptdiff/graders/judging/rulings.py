"""Reads a judge's reply. Grading and calibration both read through here."""

from contextlib import suppress
from typing import Any, NamedTuple

from promptdiff.contracts.checks import JudgeCheck
from promptdiff.graders.matching.json_extraction import TooDeep, values_in
from promptdiff.graders.matching.reasoning import answer_in

TIE = 0.5
_VERDICTS = {"pass": 1.0, "fail": 0.0}
_PICKS = {"a": 1.0, "output_a": 1.0, "b": 0.0, "output_b": 0.0, "tie": TIE, "neither": TIE}


class Ruling(NamedTuple):
    score: float  # from 0 to 1. Of two outputs, it is the first one's share
    reason: str


def read_ruling(check: JudgeCheck, text: str) -> Ruling | None:
    """The last JSON object that holds a valid one. Prose and reasoning count for nothing."""
    with suppress(TooDeep):
        for value in values_in(answer_in(text) or ""):
            if isinstance(value, dict) and (score := _score(check, value)) is not None:
                reason = value.get("reason")
                return Ruling(score, reason if isinstance(reason, str) else "")
    return None


def in_both_orders(new_first: Ruling, old_first: Ruling) -> Ruling:
    """The new output's share. A pick that changes with the order is a tie."""
    if new_first.score == 1 - old_first.score:
        return new_first
    return Ruling(TIE, "its pick changed with the order")


def _score(check: JudgeCheck, value: dict[str, Any]) -> float | None:
    def word(key: str) -> str:
        return str(value.get(key)).strip().lower()

    if check.compares:
        return _PICKS.get(word("winner"))
    if not check.scale:
        return _VERDICTS.get(word("verdict"))
    with suppress(ValueError):
        if 1 <= (rating := float(word("score"))) <= check.scale:
            return (rating - 1) / (check.scale - 1)
    return None

"""Scores from 0 to 1, and when one is a pass."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from promptdiff.contracts.checks import Check
from promptdiff.graders.matching.quoting import one_line
from promptdiff.graders.protocol import Grade, GraderError
from promptdiff.masking import Secrets, masked

USUAL_MIN_SCORE = 0.5  # for a bare score that no metric gates, which could otherwise fail nothing
_REASON_CHARACTERS = 240
_ROUNDING = 1e-9


def short_reason(reason: str) -> str:
    return one_line(" ".join(reason.split()), _REASON_CHARACTERS)


def share_met(failures: Sequence[str], asked: int) -> float:
    return max(1 - len(failures) / max(asked, 1), 0.0)


def held_to_min_score(check: Check, grade: Grade) -> Grade:
    least = check.min_score
    if least is None and grade.is_bare_score and not check.metric:
        least = USUAL_MIN_SCORE
    if least is None or grade.fails_at_any_score:
        return grade
    if grade.value >= least - _ROUNDING:
        return replace(grade, failures=())
    why = f": {grade.reason}" if grade.reason else ""
    failure = f"expected a score of at least {least:g}, found {grade.value:.3g}{why}"
    return replace(grade, failures=grade.failures or (failure,))


def grade_from(result: Any, who: str, secrets: Secrets) -> Grade:
    """What a function returned or a command wrote: a bool, a score, or a mapping."""
    fields = result
    if not isinstance(result, dict):
        fields = {"pass" if isinstance(result, bool) else "score": result}
    passed, score = fields.get("pass"), fields.get("score")
    is_score = isinstance(score, int | float) and 0 <= score <= 1
    is_sound = (is_score or score is None) and isinstance(passed, bool | None)
    # A misspelt `pass` beside a high score would otherwise pass.
    is_sound = is_sound and (passed is not None or fields.keys() <= {"pass", "score", "reason"})
    if not is_sound or (passed is None and score is None):
        raise GraderError(
            f"{who} gave {one_line(masked(repr(result), secrets))}. A "
            "result is true, false, a score from 0 to 1, or a mapping of pass, score and reason."
            + " If its asserts are the whole check, end it with `return True`."
            * (result is None)
        )
    reason = short_reason(masked(str(fields.get("reason") or ""), secrets))
    return Grade(
        failures=(f"{who} said fail: {reason or 'no reason given'}",) if passed is False else (),
        score=None if score is None else float(score),
        reason=reason,
        is_bare_score=passed is None,
        fails_at_any_score=passed is False and score is not None,
    )

"""An edit that also weakens its tests must pass them as they were, or be excused on the record."""

from msgspec.structs import replace

from promptdiff.changes.matching import Change
from promptdiff.contracts.result import Override, Result
from promptdiff.gating.evidence import TASK_SUCCESS
from promptdiff.workflow.jobs import unevaluated

EXPLANATION = "These are the tests from before the edit. It weakens them, so they still count."


def unrunnable(change: Change, why: str, bypass: Override | None) -> Result:
    """What cannot be shown to pass them needs a name and a reason."""
    if bypass and TASK_SUCCESS in bypass.names:
        return replace(unevaluated(change, "The earlier tests could not run."), bypass=bypass)
    error = f"The earlier tests cannot run on this prompt: {why}"
    return replace(unevaluated(change), verdict="fail", errors=[error], to_excuse=[TASK_SUCCESS])


def settled(change: Change, result: Result, bypass: Override | None) -> Result:
    """Gives an evaluation that did not finish a way on. The edit may be mending these tests."""
    if result.verdict != "incomplete":
        return result
    if result.nothing_passed:
        note = "Neither prompt passes any of the earlier tests, so they guarded nothing."
        return replace(result, verdict="pass", errors=[], nothing_passed=False, notes=[note])
    if bypass and TASK_SUCCESS in bypass.names:
        return unrunnable(change, "", bypass)
    return replace(result, to_excuse=[TASK_SUCCESS])


def folded(results: dict[Change, Result]) -> list[Result]:
    """Earlier tests that pass become a note on the suite's own result."""
    own = {
        change.suite: result for change, result in results.items() if not change.on_earlier_tests
    }
    shown = []
    for change, result in results.items():
        main = own.get(change.suite)
        if not change.on_earlier_tests:
            shown.append(result)
        elif main and result.rollback:
            continue
        elif (
            main
            and result.verdict not in ("fail", "incomplete")
            and not (result.bypass or result.plan)
        ):
            main.calls += result.calls
            main.cost_usd += result.cost_usd
            if result.verdict == "pass":
                main.notes.append("It also passes the tests as they were before the edit.")
        else:
            result.notes = [EXPLANATION, *result.notes]
            shown.append(result)
    return shown

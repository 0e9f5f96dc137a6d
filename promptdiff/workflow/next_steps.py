"""The commands that a report ends with. Each works as it is printed."""

import shlex
from contextlib import suppress
from functools import cached_property

from promptdiff.changes.matching import Change
from promptdiff.changes.sides import Sides
from promptdiff.changes.trust import distrust
from promptdiff.contracts.result import NextStep, Result
from promptdiff.errors import Refusal
from promptdiff.workflow.keyless import way_to_ci
from promptdiff.workflow.revision_names import named_arguments

_REASON = '--reason "…"'


def bypass_flags(result: Result) -> str:
    names = dict.fromkeys([*(result.bypass.names if result.bypass else ()), *result.to_excuse])
    flags = [f"--bypass{'=' if name.startswith('-') else ' '}{shlex.quote(name)}" for name in names]
    return " ".join([*flags, _REASON])


class NextSteps:
    def __init__(self, sides: Sides, change: Change, *, one_of_several: bool) -> None:
        self._sides = sides
        self._change = change
        self._one_of_several = one_of_several

    def after(self, result: Result, given: tuple[str, ...] = ()) -> list[NextStep]:
        """`given` are the flags of the run that is to be tried again."""
        if result.lacks_key:
            return [*self.without_key(), self.waiver()]
        if result.verdict == "incomplete":
            again = NextStep("Try again", self._command(*map(shlex.quote, given)))
            other = self._bypass(result) if result.to_excuse else self.waiver()
            return [other] if result.nothing_passed else [again, other]
        if result.verdict != "fail":
            return []
        show = NextStep("See every output", f"git promptdiff show {result.receipt}")
        return [*[show] * bool(result.receipt), *self._blame(result), self._bypass(result)]

    def _blame(self, result: Result) -> list[NextStep]:
        """Only where something got worse, and there is more than one hunk to suspect."""
        from promptdiff.changes.edits import Edit

        is_worse = any(each.verdict == "fail" for each in result.metrics.values()) or any(
            each.verdict == "fail" and each.status == "regressed" for each in result.scenarios
        )
        with suppress(Refusal):
            if is_worse and self._change.baseline and Edit(self._change).hunks[1:]:
                return [NextStep("Find the hunk", self._command(verb="blame"))]
        return []

    def _bypass(self, result: Result) -> NextStep:
        return NextStep("Ship it anyway", self._command(bypass_flags(result)))

    def without_receipt(self) -> list[NextStep]:
        return [NextStep("Evaluate it", self._command()), self.waiver()]

    def without_key(self) -> list[NextStep]:
        command = way_to_ci(self._change.suite.source.objects.repository)
        return [NextStep("Leave it to CI", command)] if command else []

    def retest(self) -> NextStep:
        return NextStep("Measure it afresh", self._command("--retest", _REASON))

    def waiver(self) -> NextStep:
        return NextStep("Ship it untested", self._command("--waive", _REASON))

    @cached_property
    def _arguments(self) -> tuple[str, ...]:
        return named_arguments(self._sides, self._change.suite)

    def _command(self, *flags: str, verb: str = "") -> str:
        words = [f"git promptdiff {verb}".rstrip(), *map(shlex.quote, self._arguments)]
        # With no arguments, the command compares the worktree, which is trusted.
        if self._arguments and "--waive" not in flags and distrust(self._sides, self._change):
            words.append("--trust")
        words += flags
        if self._one_of_several or self._sides.only_suites:
            # From the top: a hook does not run in the folder that its user is in.
            words += ["--", shlex.quote(f":/{self._change.suite.path}")]
        return " ".join(words)

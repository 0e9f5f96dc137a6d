"""A suite's judges, as calibration needs to know them."""

import posixpath
from collections.abc import Sequence
from typing import NamedTuple

from promptdiff.contracts.checks import JudgeCheck
from promptdiff.files.source import Input, Source
from promptdiff.suite.format.keys import GraderKeys, JudgingKeys


class Judge(NamedTuple):
    keys: JudgingKeys
    check: JudgeCheck  # before any row is filled in
    source: Source
    suite: str  # its path
    rubric: Input | None
    fixtures: Input | None

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.suite)

    @property
    def files(self) -> list[str]:
        return [each.path for each in (self.rubric, self.fixtures) if each]

    @property
    def title(self) -> str:
        kind = "pairwise judge" if self.check.compares else "judge"
        scale = f" with scale {self.check.scale}" if self.check.scale else ""
        rubric = f" for {self.rubric.path}" if self.rubric else ""
        return f"The {kind} {self.check.model}{scale}{rubric}"


def judge_names(graders: Sequence[GraderKeys]) -> tuple[str, ...]:
    """For each grader, what tells it from the scenario's other judges. Empty if it has none."""
    judges = {n: keys for n, keys in enumerate(graders) if isinstance(keys, JudgingKeys)}
    names = {
        number: keys.rubric or keys.criteria or ("reference" if keys.reference else "context")
        for number, keys in judges.items()
    }
    if len(set(names.values())) < len(names):
        names = {n: f"grader {n + 1}, {judges[n].model}, {name}" for n, name in names.items()}
    return tuple(names.get(number, "") if len(names) > 1 else "" for number in range(len(graders)))

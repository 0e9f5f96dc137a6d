"""Gathers a judge's fixtures: the built-in ones, a rubric's folder, and the user's JSONL."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from promptdiff.contracts.checks import JudgeCheck
from promptdiff.errors import Refusal, within
from promptdiff.files.disk import DiskSource
from promptdiff.files.source import Input
from promptdiff.files.text import decode
from promptdiff.graders.judging.fixtures import Fixture, built_in_fixtures, questions_about
from promptdiff.graders.judging.questions import Answer, question, sees_output_alone
from promptdiff.suite.bench.calibration import classes_needed, fixtures_folder
from promptdiff.suite.bench.datasets import json_rows
from promptdiff.suite.bench.row_checks import named_cells


class Example(NamedTuple):
    """A fixture, as it is put to the judge."""

    name: str
    expected: str
    group: str  # the class that it counts in
    questions: list[str]


def examples_for(
    check: JudgeCheck, rubric: str | None, fixtures: Input | None, tell: Callable[[str], None]
) -> list[Example]:
    """`rubric` is its path on disk."""
    examples = list(_own(check, fixtures)) if fixtures else []
    if fixtures and not examples:
        raise Refusal(f"{fixtures.path} holds no fixture. Write one JSON object a line.")
    if rubric is None:
        bare = replace(check, criteria=None, reference=None, context=None)
        built_in = [
            Example(each.name, each.expected, each.expected, questions_about(each, bare))
            for each in built_in_fixtures(check)
        ]
        # In classes of their own, or the built-in ones would outweigh them.
        return built_in + [each._replace(group=f"own {each.group}") for each in examples]
    for label in classes_needed(check):
        folder = Path(fixtures_folder(rubric), label)
        examples += _in_folder(check, folder, tell) if sees_output_alone(check) else ()
        if any(each.expected == label for each in examples):
            continue
        if sees_output_alone(check):
            raise Refusal(f"{folder} holds no .md file. Add an output that should {label}.")
        raise Refusal(
            f'{rubric} has no fixture with "expected": "{label}". Write some in a JSONL file, and '
            "name it in the grader's `fixtures`."
        )
    return examples


def _own(check: JudgeCheck, file: Input) -> Iterator[Example]:
    rows = json_rows(decode(file.source.read(file.path), file.path), file.path)
    for number, row in enumerate(rows, 1):
        place = f"{os.path.basename(file.path)}, fixture {number}"
        with within(place):
            try:
                fixture = msgspec.convert(row, Fixture)
            except msgspec.ValidationError as error:
                raise Refusal(f"{error}.") from None
            filled = replace(check, row=named_cells(check, fixture.vars))
            questions = questions_about(fixture, filled)
        name = f"{place} ({fixture.name})" if fixture.name else place
        yield Example(name, fixture.expected, fixture.expected, questions)


def _in_folder(check: JudgeCheck, folder: Path, tell: Callable[[str], None]) -> Iterator[Example]:
    for file in sorted(folder.glob("[!.]*")):
        if file.suffix.lower() != ".md":
            tell(f"{file} is left out: a fixture is a .md file.")
            continue
        asked = question(check, (), Answer(decode(DiskSource().read(str(file)), str(file))))
        yield Example(os.path.join(folder.name, file.name), folder.name, folder.name, [asked])

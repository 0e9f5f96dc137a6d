"""What an import is going to write, and what it could not carry over."""

import json
import os
from dataclasses import dataclass, field
from importlib import resources
from typing import Any, Literal, NamedTuple

from promptdiff.suite.format.keys import Suite

Keys = dict[str, Any]  # of a suite, a scenario or a grader, as a suite file spells them
Part = Literal["check", "test", "prompt", "model", "setting"]


class NotCarried(Exception):
    """One part of the file has no equivalent. The message says why."""


class Omission(NamedTuple):
    part: Part
    place: str
    reason: str


class Options(NamedTuple):
    suite: str | None = None
    name: str | None = None
    limit: int | None = None
    match: str | None = None
    provider: str | None = None
    runner: str | None = None
    model: str | None = None
    base_url: str | None = None
    trust: bool = False


class Tests(NamedTuple):
    name: str
    scenarios: list[Keys]
    arm: Keys | None = None  # None when they are for a suite that the user has


@dataclass
class Draft:
    source: str  # the file that is imported
    options: Options
    folder: str  # where the suite is, which written paths are relative to
    name: str
    suite: Suite | None = None  # the one that the tests are for, if it exists
    suites: list[Tests] = field(default_factory=list)
    texts: dict[str, str] = field(default_factory=dict)  # by path from `folder`
    datasets: dict[str, list[Keys]] = field(default_factory=dict)  # the same
    tests: int = 0
    checks: int = 0
    omissions: dict[Omission, None] = field(default_factory=dict)
    changes: dict[str, list[str]] = field(default_factory=dict)  # the places of each
    notes: dict[str, None] = field(default_factory=dict)
    secrets: set[str] = field(default_factory=set)

    def leave_out(self, part: Part, place: str, reason: object) -> None:
        self.omissions[Omission(part, place, str(reason))] = None

    def changed(self, place: str, difference: str) -> None:
        """For what is carried over, but does not mean exactly what it did."""
        self.changes.setdefault(difference, []).append(place)

    def note(self, text: str) -> None:
        self.notes[text] = None

    def note_guessed_model(self) -> None:
        if not (self.suite or self.options.model):
            self.note("The file names no model, so the suite's is a guess. Change it to yours.")

    def relative(self, path: str) -> str:
        """A path from the working directory, as the suite names it."""
        return os.path.relpath(path, self.folder)

    def path_for(self, file: str) -> str:
        return f"{self.name}.imported/{file}"

    def add_text(self, file: str, text: str) -> str:
        self.texts[path := self.path_for(file)] = text
        return path

    def add_json(self, file: str, value: Any) -> str:
        return self.add_text(file, json.dumps(value, ensure_ascii=False, indent=2) + "\n")

    def add_dataset(self, name: str, rows: list[Keys]) -> str:
        self.datasets[path := self.path_for(f"{name}.jsonl")] = rows
        return path

    def add_script(self, file: str) -> str:
        script = resources.files(__package__) / "scripts" / file
        return self.add_text(file, script.read_text("utf-8"))

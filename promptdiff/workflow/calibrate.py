"""Tries a judge on labelled outputs, and makes the record of how it did."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import msgspec

from promptdiff.contracts.checks import JudgeCheck
from promptdiff.contracts.job import Job, Scenario, Transport
from promptdiff.contracts.request import Request
from promptdiff.contracts.result import Result
from promptdiff.errors import Refusal, Unfinished
from promptdiff.files.disk import DiskSource
from promptdiff.files.text import decode
from promptdiff.graders.judge import judge_instructions, judged_text, read_verdict
from promptdiff.runners.registry import RUNNERS
from promptdiff.suite.bench import calibration
from promptdiff.suite.bench.calibration import ByClass, Calibration, FixtureVerdict, Label

LABELS: tuple[Label, Label] = ("pass", "fail")

Fixture = tuple[Label, Path]


class Trial(NamedTuple):
    record: Calibration
    counts: dict[Label, tuple[int, int]]  # how many the judge got right, and of how many
    misses: list[str]


def read_rubric(path: str) -> str:
    rubric = _text(path)
    if not rubric.strip():
        raise Refusal(f"{path} is empty. Say in it what passes and what fails.")
    return rubric


def find_fixtures(rubric_path: str, tell: Callable[[str], None]) -> list[Fixture]:
    folder, fixtures = Path(calibration.fixtures_folder(rubric_path)), []
    for label in LABELS:
        found = sorted((folder / label).glob("[!.]*"))
        files = [file for file in found if file.suffix.lower() == ".md"]
        for file in sorted({*found} - {*files}):
            tell(f"{file} is left out: a fixture is a .md file.")
        if not files:
            raise Refusal(f"{folder / label} holds no .md file. Add an output that should {label}.")
        fixtures += [(label, file) for file in files]
    return fixtures


def calibration_job(judge: JudgeCheck, fixtures: list[Fixture], transport: Transport) -> Job:
    scenarios = [
        Scenario(
            name=os.path.join(label, file.name),
            proposed=Request(
                runner=judge.runner,
                model=judge.model,
                base_url=judge.base_url,
                system="instructions",
                messages=({"role": "user", "content": judged_text(_text(str(file)))},),
                params=judge.params,
                optional_params=dict(RUNNERS[judge.runner].judge_params),
                api=judge.api,
                headers_id=judge.headers_id,
            ),
        )
        for label, file in fixtures
    ]
    return Job(
        name="calibrate",
        rules="measure",
        scenarios=tuple(scenarios),
        transport=transport,
        blobs={"instructions": judge_instructions(judge.rubric).encode()},
    )


def trial_of(judge: JudgeCheck, fixtures: list[Fixture], result: Result, ran_at: str) -> Trial:
    if result.errors:
        raise Unfinished(f"{result.errors[0]}\nNo record was written.")
    verdicts, misses = [], []
    for (expected, _), found in zip(fixtures, result.scenarios, strict=True):
        output = found.proposed.outputs[0]
        verdict = read_verdict(output.text) if output.passed else None
        verdicts.append(
            FixtureVerdict(found.name, expected, verdict.verdict if verdict else "invalid")
        )
        if verdicts[-1].got != expected:
            said = verdict.reason if verdict else " ".join(output.failures)
            reason = f" ({' '.join(said.split())})" if said else ""
            misses.append(f"{found.name}: expected {expected}, got {verdicts[-1].got}{reason}")
    totals = [sum(each.expected == label for each in verdicts) for label in LABELS]
    hits = [sum(each.expected == each.got == label for each in verdicts) for label in LABELS]
    record = Calibration(
        rubric_sha256=calibration.rubric_sha256(judge.rubric),
        model=judge.model,
        runner=judge.runner,
        base_url=calibration.recorded_url(judge.base_url) if judge.base_url else msgspec.UNSET,
        ran_at=ran_at,
        fixtures=ByClass(*totals),
        accuracy=ByClass(*(hit / total for hit, total in zip(hits, totals, strict=True))),
        verdicts=verdicts,
    )
    return Trial(record, dict(zip(LABELS, zip(hits, totals, strict=True), strict=True)), misses)


def _text(path: str) -> str:
    return decode(DiskSource().read(path), path)

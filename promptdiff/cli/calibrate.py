"""`promptdiff calibrate`."""

import os
from argparse import Namespace
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from promptdiff.cli.evaluator import Evaluator
from promptdiff.cli.harness import add_model_flags, timestamp
from promptdiff.cli.parsing import Parser, assignment
from promptdiff.cli.reporting import writable
from promptdiff.cli.terminal import say, tell
from promptdiff.engine.samples import judge_params
from promptdiff.errors import PASSED, Refusal, Unfinished
from promptdiff.graders.judge import judge_instructions, judged_text, read_verdict
from promptdiff.report import numbers
from promptdiff.report.json_text import render_json
from promptdiff.suite import calibration
from promptdiff.suite.arm import HTTP_RUNNERS
from promptdiff.suite.calibration import ByClass, Calibration, FixtureVerdict, Label
from promptdiff.suite.job import Access, Job, Request, Scenario, Transport
from promptdiff.suite.source import DiskSource
from promptdiff.suite.text import decode

LABELS: tuple[Label, Label] = ("pass", "fail")


def add_arguments(parser: Parser) -> None:
    parser.value("--rubric", "FILE", "beside it lie STEM.fixtures/pass and /fail", required=True)
    add_model_flags(parser, required=True)
    parser.values(
        "--header", name="NAME=VALUE", help="a header; ${VAR} is expanded", type=assignment
    )


def run(arguments: Namespace) -> int:
    rubric = _text(arguments.rubric)
    if not rubric.strip():
        raise Refusal(f"{arguments.rubric} is empty. Say in it what passes and what fails.")
    record_file = writable(calibration.record_path(arguments.rubric))
    fixtures = _fixtures(Path(calibration.fixtures_folder(arguments.rubric)))
    job = _job(arguments, rubric, fixtures)
    (result,) = Evaluator(daemon=False, cache_folder=None)([job])
    if result.errors:
        raise Unfinished(f"{result.errors[0]}\nNo record was written.")
    verdicts, misses = [], []
    for (expected, _), found in zip(fixtures, result.scenarios, strict=True):
        verdict = read_verdict(found.proposed.outputs[0].text)
        verdicts.append(
            FixtureVerdict(found.name, expected, verdict.verdict if verdict else "invalid")
        )
        if verdicts[-1].got != expected:
            reason = f" ({' '.join(verdict.reason.split())})" if verdict and verdict.reason else ""
            misses.append(
                f"miss: {found.name}: expected {expected}, got {verdicts[-1].got}{reason}"
            )
    totals = [sum(each.expected == label for each in verdicts) for label in LABELS]
    hits = [sum(each.expected == each.got == label for each in verdicts) for label in LABELS]
    record = Calibration(
        rubric_sha256=calibration.rubric_sha256(rubric),
        model=arguments.model,
        runner=job.scenarios[0].proposed.runner,
        base_url=_without_credentials(arguments.base_url) if arguments.base_url else msgspec.UNSET,
        ran_at=timestamp(),
        fixtures=ByClass(*totals),
        accuracy=ByClass(*(hit / total for hit, total in zip(hits, totals, strict=True))),
        verdicts=verdicts,
    )
    record_file.write_text(render_json(record), "utf-8")
    for label, hit, total in zip(LABELS, hits, totals, strict=True):
        say(f"{label} class: {hit}/{total} ({numbers.percent(hit / total)})")
    say("\n".join([*misses, f"Wrote {record_file}. Cost: {numbers.dollars(result.cost_usd)}."]))
    return PASSED


def _text(path: str) -> str:
    return decode(DiskSource().read(path), path)


def _fixtures(folder: Path) -> list[tuple[Label, Path]]:
    fixtures = []
    for label in LABELS:
        found = sorted((folder / label).glob("[!.]*"))
        files = [file for file in found if file.suffix.lower() == ".md"]
        for file in sorted({*found} - {*files}):
            tell(f"{file} is left out: a fixture is a .md file.")
        if not files:
            raise Refusal(f"{folder / label} holds no .md file. Add an output that should {label}.")
        fixtures += [(label, file) for file in files]
    return fixtures


def _job(arguments: Namespace, rubric: str, fixtures: list[tuple[Label, Path]]) -> Job:
    runner = arguments.runner or "claude-p"
    base_url = arguments.base_url if runner in HTTP_RUNNERS else None
    scenarios = [
        Scenario(
            name=os.path.join(label, file.name),
            proposed=Request(
                runner=runner,
                model=arguments.model,
                base_url=base_url,
                system="instructions",
                messages=({"role": "user", "content": judged_text(_text(str(file)))},),
                params=judge_params(runner),
            ),
        )
        for label, file in fixtures
    ]
    access = Access(
        runner=runner,
        base_url=base_url,
        api_key_env=arguments.api_key_env,
        headers=dict(arguments.header or ()),
    )
    bounds = {name: getattr(arguments, name) for name in ("timeout_ms", "max_budget_usd")}
    return Job(
        name="calibrate",
        rules="measure",
        scenarios=tuple(scenarios),
        transport=Transport(access=(access,), **{k: v for k, v in bounds.items() if v is not None}),
        blobs={"instructions": judge_instructions(rubric).encode()},
    )


def _without_credentials(url: str) -> str:
    """The record gets committed, and a key can hide before the host or in the query."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl()

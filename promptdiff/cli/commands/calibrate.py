"""`promptdiff calibrate`."""

from argparse import ArgumentTypeError, Namespace
from typing import Any

import msgspec

from promptdiff.cli.evaluator import Evaluator
from promptdiff.cli.harness_flags import add_model_flags, timestamp
from promptdiff.cli.parsing import Parser, assignment, dollars
from promptdiff.cli.report_flags import writable
from promptdiff.cli.terminal import say, tell
from promptdiff.contracts.checks import JudgeCheck
from promptdiff.contracts.headers import headers_id
from promptdiff.contracts.job import Access, Transport
from promptdiff.errors import PASSED
from promptdiff.report.content import numbers
from promptdiff.report.json_text import render_json
from promptdiff.runners.registry import RUNNERS
from promptdiff.suite.bench import calibration
from promptdiff.workflow.calibrate import calibration_job, find_fixtures, read_rubric, trial_of


def add_arguments(parser: Parser) -> None:
    parser.value("--rubric", "FILE", "beside it lie STEM.fixtures/pass and /fail", required=True)
    add_model_flags(parser, required=True)
    parser.values(
        "--header", name="NAME=VALUE", help="a header; ${VAR} is expanded", type=assignment
    )
    parser.value("--request-params", "JSON", "the judge's requestParams", type=_settings)
    parser.value("--max-total-usd", "X", "for all calls together", type=dollars)


def run(arguments: Namespace) -> int:
    judge = _judge(arguments)
    record_file = writable(calibration.record_path(arguments.rubric))
    fixtures = find_fixtures(arguments.rubric, tell)
    job = calibration_job(judge, fixtures, _transport(arguments, judge))
    evaluator = Evaluator(daemon=False, cache_folder=None, max_total_usd=arguments.max_total_usd)
    (result,) = evaluator([job])
    trial = trial_of(judge, fixtures, result, timestamp())
    record_file.write_text(render_json(trial.record), "utf-8")
    for label, (hits, total) in trial.counts.items():
        say(f"{label} class: {hits}/{total} ({numbers.percent(hits / total)})")
    for miss in trial.misses:
        say(f"miss: {miss}")
    say(f"Wrote {record_file}. Cost: {numbers.dollars(result.cost_usd)}.")
    return PASSED


def _judge(arguments: Namespace) -> JudgeCheck:
    runner = arguments.runner or "claude-p"
    kind = RUNNERS[runner]
    return JudgeCheck(
        rubric=read_rubric(arguments.rubric),
        runner=runner,
        model=arguments.model,
        base_url=arguments.base_url if kind.takes_endpoint else None,
        api=kind.api_for(arguments.api),
        params=arguments.request_params or {},
        headers_id=headers_id(dict(arguments.header or ())),
    )


def _settings(text: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(text, type=dict[str, Any])
    except msgspec.DecodeError:
        raise ArgumentTypeError('write a JSON object, such as {"seed": 1}') from None


def _transport(arguments: Namespace, judge: JudgeCheck) -> Transport:
    access = Access(
        runner=judge.runner,
        base_url=judge.base_url,
        api_key_env=arguments.api_key_env,
        headers=dict(arguments.header or ()),
    )
    bounds = {name: getattr(arguments, name) for name in ("timeout_ms", "max_budget_usd")}
    return Transport(access=(access,), **{k: v for k, v in bounds.items() if v is not None})

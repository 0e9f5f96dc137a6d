"""`promptdiff calibrate`."""

from argparse import Namespace

from promptdiff.cli.evaluator import Evaluator
from promptdiff.cli.harness_flags import add_model_flags, timestamp
from promptdiff.cli.parsing import Parser, assignment
from promptdiff.cli.report_flags import writable
from promptdiff.cli.terminal import say, tell
from promptdiff.contracts.checks import JudgeCheck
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


def run(arguments: Namespace) -> int:
    runner = arguments.runner or "claude-p"
    base_url = arguments.base_url if RUNNERS[runner].takes_endpoint else None
    judge = JudgeCheck(read_rubric(arguments.rubric), runner, arguments.model, base_url)
    record_file = writable(calibration.record_path(arguments.rubric))
    fixtures = find_fixtures(arguments.rubric, tell)
    job = calibration_job(judge, fixtures, _transport(arguments, judge))
    (result,) = Evaluator(daemon=False, cache_folder=None)([job])
    trial = trial_of(judge, fixtures, result, timestamp())
    record_file.write_text(render_json(trial.record), "utf-8")
    for label, (hits, total) in trial.counts.items():
        say(f"{label} class: {hits}/{total} ({numbers.percent(hits / total)})")
    for miss in trial.misses:
        say(f"miss: {miss}")
    say(f"Wrote {record_file}. Cost: {numbers.dollars(result.cost_usd)}.")
    return PASSED


def _transport(arguments: Namespace, judge: JudgeCheck) -> Transport:
    access = Access(
        runner=judge.runner,
        base_url=judge.base_url,
        api_key_env=arguments.api_key_env,
        headers=dict(arguments.header or ()),
    )
    bounds = {name: getattr(arguments, name) for name in ("timeout_ms", "max_budget_usd")}
    return Transport(access=(access,), **{k: v for k, v in bounds.items() if v is not None})

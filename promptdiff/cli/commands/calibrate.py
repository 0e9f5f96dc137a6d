"""`promptdiff calibrate`."""

import shlex
from argparse import ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from promptdiff.cli.evaluator import Evaluator
from promptdiff.cli.harness_flags import add_model_flags, timestamp
from promptdiff.cli.parsing import Parser, assignment, dollars
from promptdiff.cli.report_flags import writable
from promptdiff.cli.terminal import say, tell
from promptdiff.contracts.checks import JudgeCheck
from promptdiff.contracts.headers import headers_id
from promptdiff.contracts.job import Access, Transport
from promptdiff.errors import FAILED, PASSED, Refusal
from promptdiff.files.disk import DiskSource
from promptdiff.files.text import decode
from promptdiff.graders.judging.questions import sees_output_alone
from promptdiff.report.content import numbers
from promptdiff.report.content.safe_text import one_line
from promptdiff.report.json_text import render_json
from promptdiff.runners.registry import RUNNERS
from promptdiff.suite.bench import calibration
from promptdiff.suite.bench.examples import Example, examples_for
from promptdiff.workflow.calibrate import calibration_job, trial_of
from promptdiff.workflow.needed_judges import needed_judges

_OF_ONE_JUDGE = ("model", "runner", "base_url", "api", "api_key_env", "header", "request_params")


def add_arguments(parser: Parser) -> None:
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", help="whose judges (default: the repository's)"
    )
    parser.switch("--force", help="also the judges that are calibrated already")
    parser.value("--rubric", "FILE", "just this one; beside it lie STEM.fixtures/pass and /fail")
    add_model_flags(parser, required=False)
    parser.values(
        "--header", name="NAME=VALUE", help="a header; ${VAR} is expanded", type=assignment
    )
    parser.value("--request-params", "JSON", "the judge's requestParams", type=_settings)
    parser.value("--max-total-usd", "X", "for all calls together", type=dollars)


def run(arguments: Namespace) -> int:
    if not arguments.rubric:
        return _for_suites(arguments)
    judge = _judge(arguments)
    record_file = writable(calibration.record_path(arguments.rubric))
    examples = examples_for(judge, arguments.rubric, None, tell)
    access = Access(
        runner=judge.runner,
        base_url=judge.base_url,
        api_key_env=arguments.api_key_env,
        headers=dict(arguments.header or ()),
    )
    _try(judge, examples, Transport(access=(access,)), record_file, arguments)
    return PASSED


def _for_suites(arguments: Namespace) -> int:
    if given := [name for name in _OF_ONE_JUDGE if getattr(arguments, name) is not None]:
        raise Refusal(f"--{given[0].replace('_', '-')} goes with --rubric. A suite names its own.")
    needed = needed_judges(arguments.suites)
    pending = [each for each in needed if arguments.force or each.problem()]
    examples = [each.examples(tell) for each in pending]  # a fault in any comes before any call
    for each, its_examples in zip(pending, examples, strict=True):
        say(f"{one_line(each.judge.title)}:")
        each.record.parent.mkdir(exist_ok=True)
        _try(each.judge.check, its_examples, each.transport, each.record, arguments)
    failing = {each.record: problem for each in pending if (problem := each.problem())}
    for each in pending:
        if problem := failing.get(each.record):
            say(f"{one_line(each.judge.title)} does not qualify: {problem}.")
    if not pending:
        say("Every judge is calibrated already." if needed else "No suite has a judge.")
    elif records := [str(each.record) for each in pending if each.record not in failing]:
        say(f"Commit the {'records' if records[1:] else 'record'}:")
        say(f"  {shlex.join(['git', 'add', '--', *records])}")
    return FAILED if failing else PASSED


def _try(
    judge: JudgeCheck,
    examples: list[Example],
    transport: Transport,
    record_file: Path,
    arguments: Namespace,
) -> None:
    """What it spends is taken off --max-total-usd."""
    bounds = {name: getattr(arguments, name) for name in ("timeout_ms", "max_budget_usd")}
    transport = replace(transport, **{k: v for k, v in bounds.items() if v is not None})
    evaluator = Evaluator(daemon=False, cache_folder=None, max_total_usd=arguments.max_total_usd)
    (result,) = evaluator([calibration_job(judge, examples, transport)])
    if arguments.max_total_usd is not None:
        arguments.max_total_usd = max(arguments.max_total_usd - result.cost_usd, 0.0)
    trial = trial_of(judge, examples, result, timestamp())
    record_file.write_text(render_json(trial.record), "utf-8")
    for label, (hits, total) in trial.counts.items():
        say(f"{label} class: {hits}/{total} ({numbers.percent(hits / total)})")
    for miss in trial.misses:
        say(f"miss: {one_line(miss)}")
    say(f"Wrote {record_file}. Cost: {numbers.dollars(result.cost_usd)}.")


def _judge(arguments: Namespace) -> JudgeCheck:
    if arguments.suites or not arguments.model:
        raise Refusal("--rubric needs --model, and takes no suite.")
    runner, path = arguments.runner or "claude-p", arguments.rubric
    kind, rubric = RUNNERS[runner], decode(DiskSource().read(path), path)
    if not rubric.strip():
        raise Refusal(f"{path} is empty. Say in it what passes and what fails.")
    judge = JudgeCheck(
        rubric=rubric,
        runner=runner,
        model=arguments.model,
        base_url=arguments.base_url if kind.takes_endpoint else None,
        api=kind.api_for(arguments.api),
        params=arguments.request_params or {},
        headers_id=headers_id(dict(arguments.header or ())),
    )
    if not sees_output_alone(judge):
        raise Refusal(
            f"{path} has placeholders, so its fixtures need values for them. Name a JSONL file in "
            "the grader's `fixtures`, and run `promptdiff calibrate` with no flags."
        )
    return judge


def _settings(text: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(text, type=dict[str, Any])
    except msgspec.DecodeError:
        raise ArgumentTypeError('write a JSON object, such as {"seed": 1}') from None

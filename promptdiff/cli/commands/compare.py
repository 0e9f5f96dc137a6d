"""`promptdiff compare`."""

import getpass
import os
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from promptdiff.cli.harness_flags import SuiteCommand, add_suite_flags, given, located
from promptdiff.cli.override_flags import add_override_flags, read_overrides
from promptdiff.cli.parsing import Parser, add_dry_run_flag, add_full_flag
from promptdiff.cli.report_flags import writable
from promptdiff.contracts.job import ArmName
from promptdiff.contracts.result import NextStep
from promptdiff.errors import Refusal
from promptdiff.git.repository import Repository
from promptdiff.harness.ndjson import render_ndjson
from promptdiff.runners.registry import RUNNER_NAMES
from promptdiff.suite.arm.arm import Arm, keys_of_arm, read_arm
from promptdiff.suite.assembly.assemble import assemble
from promptdiff.suite.bench.bench import literal_kinds
from promptdiff.suite.bench.calibration import require_calibrated
from promptdiff.suite.bench.names import bypassable, check_bypass, resolved
from promptdiff.workflow.next_steps import bypass_flags

USUAL_CACHE = ".promptdiff/cache"


def add_arguments(parser: Parser) -> None:
    add_suite_flags(parser)
    for arm in ("baseline", "proposed"):
        parser.values(f"--{arm}", f"--{arm}-skill", name="FILE", help=f"a skill of the {arm} arm")
        parser.value(f"--{arm}-model", "MODEL", f"the {arm} arm's model")
        parser.value(f"--{arm}-runner", None, f"the {arm} arm's runner", choices=RUNNER_NAMES)
    parser.switch("--cache", help="reuse the baseline arm's samples")
    parser.value("--cache-dir", "DIR", f"where --cache keeps them (default: {USUAL_CACHE})")
    parser.value(
        "--report", None, "append a line for each scenario to --report-out", choices=["ndjson"]
    )
    parser.value("--report-out", "FILE", "the file for --report")
    parser.switch("--gate", help="tell noise from regression, and gate cost and latency too")
    add_dry_run_flag(parser)
    add_override_flags(parser)
    add_full_flag(parser)


def run(arguments: Namespace) -> int:
    _check_flags(arguments)
    lines = writable(arguments.report_out) if arguments.report_out else None
    bypass, retest, waiver = read_overrides(arguments, _identity() if arguments.reason else None)
    command = SuiteCommand(arguments, cached=arguments.cache)
    bench = command.bench()
    baseline, proposed = _arm(command, arguments, "baseline"), _arm(command, arguments, "proposed")
    check_bypass(bypass.names if bypass else (), [bench])
    if waiver:
        return command.waive(waiver, bench, baseline, proposed)
    for judge in bench.judges:
        require_calibrated(judge, proposed.access)
    job = assemble(
        *(command.source, command.suite, bench, baseline, proposed),
        rules="gate" if arguments.gate else "literal",
        kinds=literal_kinds(bench, first="regression" if arguments.gate else "target"),
        environment=os.environ,
        cached_arms=("baseline",) if arguments.cache else (),
        bypass=resolved(bypass.names if bypass else (), bypassable(bench)),
        full=arguments.full,
        retest=retest is not None,
    )
    if arguments.cache:
        command.evaluator.cache_folder = writable(arguments.cache_dir or USUAL_CACHE, folder=True)
    command.evaluator.dry_run = arguments.dry_run
    result = command.evaluate(job)
    result.bypass, result.retest = bypass, retest
    if result.to_excuse:
        result.next_steps = [NextStep("To accept it, add", bypass_flags(result))]
    if lines and result.verdict != "incomplete":
        _append(lines, render_ndjson(job, result, command.ran_at, proposed.keys.production_model))
    return command.finish(job, result, baseline, proposed)


def _check_flags(arguments: Namespace) -> None:
    if arguments.cache_dir and not arguments.cache:
        raise Refusal("--cache-dir needs --cache.")
    if bool(arguments.report) != bool(arguments.report_out):
        raise Refusal("--report ndjson and --report-out FILE go together.")
    if arguments.dry_run and (arguments.report or arguments.receipts):
        raise Refusal("--dry-run measures nothing, so it cannot go with --report or --receipts.")
    if arguments.only and arguments.report:
        raise Refusal("--only runs a part of the suite, so it cannot go with --report.")
    for flag in ("bypass", "waive"):
        if getattr(arguments, flag) and not arguments.gate:
            raise Refusal(f"--{flag} needs --gate.")


def _arm(command: SuiteCommand, arguments: Namespace, name: ArmName) -> Arm:
    keys = given(
        keys_of_arm(command.suite.keys, name),
        skills=located(command.folder, getattr(arguments, name)),
        model=getattr(arguments, f"{name}_model"),
        runner=getattr(arguments, f"{name}_runner"),
    )
    return read_arm(command.source, command.suite, keys)


def _identity() -> str:
    with suppress(Refusal):
        return Repository().identity or getpass.getuser()
    return getpass.getuser()


def _append(path: Path, lines: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab+") as file:
        file.seek(max(file.tell() - 1, 0))
        file.write(lines if file.read(1) in (b"", b"\n") else b"\n" + lines)

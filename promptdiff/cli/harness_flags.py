"""What the commands on plain files share: their flags, and how a suite is carried out."""

import os
from argparse import Namespace
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, get_args

from msgspec.structs import replace

from promptdiff import limits
from promptdiff.cli.evaluator import Evaluator
from promptdiff.cli.parsing import Parser, add_bounds, add_only_flag, dollars, whole_number
from promptdiff.cli.report_flags import EXIT_CODES, Destination, add_report_flags, writable
from promptdiff.cli.terminal import tell
from promptdiff.contracts.job import Job
from promptdiff.contracts.result import Override, Result, report_of
from promptdiff.errors import Refusal, in_suite
from promptdiff.files.disk import DiskSource
from promptdiff.harness.receipt_files import receipt_files, waiver_files
from promptdiff.harness.run_files import with_run_files
from promptdiff.harness.summary import render_summary
from promptdiff.harness.turn_cap import failing_at_turn_cap
from promptdiff.report.formats import render
from promptdiff.runners.registry import RUNNER_NAMES
from promptdiff.suite.arm.arm import Arm
from promptdiff.suite.bench.bench import Bench, read_bench
from promptdiff.suite.bench.names import check_only, only
from promptdiff.suite.format.keys import Api, Suite
from promptdiff.suite.format.loading import SuiteFile, read_suite

_LONGEST_TIMEOUT_MS = 2**31
_MOST_TURNS = 1_000_000
_FLAGS_NAMED_AS_KEYS = (
    *("model", "runner", "base_url", "api", "api_key_env", "timeout_ms", "max_budget_usd"),
    *("delivery", "mode", "tools", "max_turns", "runs"),
)


def add_model_flags(parser: Parser, *, required: bool) -> None:
    parser.value("--model", "MODEL", "the model's name", required=required)
    parser.value("--runner", None, "default: claude-p", choices=RUNNER_NAMES)
    parser.value("--base-url", "URL", "the endpoint of an HTTP runner")
    parser.value("--api", None, "for openai or sagemaker; default: chat", choices=get_args(Api))
    parser.value("--api-key-env", "NAME", "the variable that holds its key")
    parser.value("--timeout-ms", "MS", "for each call", type=whole_number(_LONGEST_TIMEOUT_MS))
    parser.value("--max-budget-usd", "X", "for each call", type=dollars)


def add_arm_flags(parser: Parser, *, required: bool) -> None:
    parser.value("--agent", "FILE", "the file that starts the system prompt", required=required)
    add_model_flags(parser, required=required)
    parser.value("--delivery", None, "how skills reach the model", choices=("inline", "install"))
    parser.value("--mode", None, "whether the agent works on files", choices=("text", "artifact"))
    parser.value("--tools", "LIST", 'Claude Code tools: "", default, or names such as Bash,Read')
    parser.value("--max-turns", "N", "model turns in one run", type=whole_number(_MOST_TURNS))
    parser.value("--sandbox", "DIR", "the folder to make sandboxes in")
    parser.value("--seed", "DIR", "a folder to copy into each sandbox")
    parser.values("--add-dir", name="DIR", help="another folder that the agent may read")
    parser.switch("--keep-sandbox", help="leave the sandboxes in place")


def add_suite_flags(parser: Parser) -> None:
    parser.value("--scenario", "FILE", "the suite file", required=True)
    add_arm_flags(parser, required=False)
    parser.value("--runs", "N", "samples for each arm and scenario", type=whole_number(limits.RUNS))
    parser.value("--receipts", "DIR", "write a receipt file for each scenario there")
    parser.value("--raw-out", "DIR", "write each run's full result there, as JSON")
    parser.value("--transcript-out", "DIR", "write each Claude Code run's events there")
    add_only_flag(parser)
    add_report_flags(parser)
    add_bounds(parser)


def given(keys: Suite, **flags: Any) -> Suite:
    return replace(keys, **{key: value for key, value in flags.items() if value is not None})


def with_flags(keys: Suite, arguments: Namespace, folder: str) -> Suite:
    """`folder` is the suite's, against which some of the flags' paths are tried first."""
    sandbox = replace(
        keys.sandbox,
        root=os.path.abspath(arguments.sandbox) if arguments.sandbox else keys.sandbox.root,
        seed=os.path.abspath(arguments.seed) if arguments.seed else keys.sandbox.seed,
        keep=arguments.keep_sandbox or keys.sandbox.keep,
    )
    return given(
        keys,
        **{name: getattr(arguments, name, None) for name in _FLAGS_NAMED_AS_KEYS},
        agent=arguments.agent and _located(folder, arguments.agent),
        add_dirs=located(folder, arguments.add_dir),
        sandbox=sandbox,
    )


def located(folder: str, paths: list[str] | None) -> list[str] | None:
    return paths and [_located(folder, path) for path in paths]


def _located(folder: str, written: str) -> str:
    names = (written, written.partition("#")[0])
    beside_suite = any(os.path.exists(os.path.join(folder, name)) for name in names)
    here = any(map(os.path.exists, names))
    return os.path.abspath(written) if here and not beside_suite else written


def _output_folder(written: str | None) -> Path | None:
    return writable(written, folder=True) if written else None


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class SuiteCommand:
    """`compare` or `measure`, from reading the suite to printing its summary."""

    def __init__(self, arguments: Namespace, *, cached: bool = False) -> None:
        if arguments.only and arguments.receipts:
            raise Refusal("--only runs a part of the suite, so it cannot go with --receipts.")
        self._only = arguments.only or []
        self._destination = Destination(arguments)
        self._receipts = _output_folder(arguments.receipts)
        self._raw_folder = _output_folder(arguments.raw_out)
        self._transcript_folder = _output_folder(arguments.transcript_out)
        self.ran_at = timestamp()
        self.evaluator = Evaluator.bounded_by(arguments)
        self.evaluator.daemon, self.evaluator.cache_folder = False, None
        self.source = DiskSource(keyed_by_content=cached)
        suite = read_suite(self.source, os.path.normpath(arguments.scenario))
        self.folder = os.path.dirname(suite.path)
        self.suite = SuiteFile(suite.path, with_flags(suite.keys, arguments, self.folder))

    def bench(self) -> Bench:
        bench = read_bench(self.source, self.suite)
        with in_suite(self.suite.path):
            bench.refuse_if_empty()
        check_only(self._only, [bench])
        return only(bench, self._only) if self._only else bench

    def evaluate(self, job: Job) -> Result:
        job = with_run_files(failing_at_turn_cap(job), self._raw_folder, self._transcript_folder)
        (result,) = self.evaluator([job])
        if job.recording and result.cached_calls:
            tell("No raw result or transcript is written for a run that came from the cache.")
        return result

    def finish(self, job: Job, result: Result, baseline: Arm | None, proposed: Arm) -> int:
        return self._deliver(result, receipt_files(job, result, baseline, proposed, self.ran_at))

    def waive(self, waiver: Override, bench: Bench, baseline: Arm, proposed: Arm) -> int:
        result = Result(name=self.suite.name, path=self.suite.path, verdict="waived", waiver=waiver)
        return self._deliver(result, waiver_files(bench, result, baseline, proposed, self.ran_at))

    def _deliver(self, result: Result, receipts: Iterable[tuple[str, str]]) -> int:
        report = report_of([result])
        report.duration_ms = self.evaluator.elapsed_ms
        self._destination.deliver(
            lambda format, _: render_summary(result) if format == "text" else render(report, format)
        )
        if self._receipts and result.verdict != "incomplete":
            self._receipts.mkdir(parents=True, exist_ok=True)
            for name, text in receipts:
                (self._receipts / name).write_text(text, "utf-8")
        return EXIT_CODES[report.verdict]

"""The judges that suites need calibrated, each once."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from promptdiff.changes.sides import worktree_side
from promptdiff.contracts.job import Access, Transport
from promptdiff.errors import Refusal, in_suite
from promptdiff.files.disk import DiskSource
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from promptdiff.suite.arm.arm import keys_that_ship
from promptdiff.suite.assembly.assemble import prices_of
from promptdiff.suite.bench.bench import read_bench
from promptdiff.suite.bench.calibration import access_of, calibration_problem, record_of
from promptdiff.suite.bench.examples import Example, examples_for
from promptdiff.suite.bench.judges import Judge
from promptdiff.suite.format.loading import SuiteFile, read_suite


class NeededJudge(NamedTuple):
    judge: Judge
    transport: Transport
    record: Path

    def problem(self) -> str | None:
        return calibration_problem(self.judge)

    def examples(self, tell: Callable[[str], None]) -> list[Example]:
        judge = self.judge
        with in_suite(judge.suite):
            rubric = judge.rubric.path if judge.rubric else None
            return examples_for(judge.check, rubric, judge.fixtures, tell)


def needed_judges(suites: Sequence[str]) -> list[NeededJudge]:
    """Of these suite files or, with none, of all in the repository. They are read from disk."""
    source, found = DiskSource(), dict[Path, NeededJudge]()
    for path in suites or _suites_in_repository():
        suite = read_suite(source, os.path.normpath(path))
        for judge in read_bench(source, suite).judges:
            needed = NeededJudge(judge, _transport(suite, judge), Path(record_of(judge)))
            known = found.setdefault(needed.record.resolve(), needed)
            if judge.keys.min_accuracy > known.judge.keys.min_accuracy:
                found[needed.record.resolve()] = needed
    return list(found.values())


def _suites_in_repository() -> list[str]:
    try:
        objects = Objects(Repository())
    except Refusal as refusal:
        raise Refusal(f"{refusal} Or name the suites: `promptdiff calibrate SUITE`.") from None
    suites = worktree_side(objects).suites
    return [os.path.relpath(suites.source.on_disk(suite.path)) for suite in suites.all]


def _transport(suite: SuiteFile, judge: Judge) -> Transport:
    keys = keys_that_ship(suite.keys)
    arm = Access(
        runner=keys.runner,
        base_url=keys.base_url,
        api_key_env=keys.api_key_env,
        headers=keys.headers,
    )
    return Transport(
        timeout_ms=keys.timeout_ms,
        max_budget_usd=keys.max_budget_usd,
        max_total_usd=keys.max_total_usd,
        retries=keys.retries,
        concurrency=keys.concurrency,
        requests_per_minute=keys.requests_per_minute,
        access=(access_of(judge, arm),),
        pricing=prices_of(keys.pricing or {})
        if judge.check.model in (keys.pricing or ())
        else None,
    )

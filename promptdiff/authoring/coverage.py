"""What `coverage` does: removes each instruction, and sees whether the suite notices."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from itertools import chain, groupby, zip_longest
from typing import cast

from promptdiff.authoring.hints import Hints
from promptdiff.authoring.instructions import Prompt
from promptdiff.authoring.margins import lines_of, rows_of
from promptdiff.authoring.search.asking import run
from promptdiff.authoring.search.guards import Case, Guards, find_guards, most_samples
from promptdiff.authoring.spending import Session, Spending
from promptdiff.authoring.variants import Prober, gate_job, part_of, probe_job
from promptdiff.changes.matching import selects
from promptdiff.changes.tracked_suites import Suites, TrackedSuite
from promptdiff.contracts.job import Job
from promptdiff.contracts.probes import Coverage, Instruction, ProbeReport, probe_report
from promptdiff.errors import Refusal, in_suite
from promptdiff.gating.evidence import COST, LATENCY
from promptdiff.suite.arm.arm import Arm
from promptdiff.suite.bench.bench import BenchScenario
from promptdiff.suite.bench.calibration import require_calibrated

USUAL_ROWS = 50  # of a dataset
_ROW_RUNS = 2


def selected_suites(suites: Suites, paths: list[str]) -> list[TrackedSuite]:
    """Naming a suite's file selects that suite alone, not those that extend it."""
    faults = {suite: suite.fault(bench=True) for suite in suites.all}
    inputs = set(paths) - {suite.path for suite in faults}
    chosen = [
        suite
        for suite in faults
        if not paths or suite.path in paths or any(selects(path, suite) for path in inputs)
    ]
    if not chosen:
        missing = f"No suite reads {', '.join(paths)}" if paths else "There is no suite here"
        raise Refusal(f"{missing}. Write one: git promptdiff init PROMPT")
    if fault := next(filter(None, map(faults.get, chosen)), None):
        raise fault
    return chosen


def coverage(suites: list[TrackedSuite], session: Session, *, full: bool) -> ProbeReport[Coverage]:
    runs = [CoverageRun(suite, full=full) for suite in suites]
    for each in runs:
        spending = Spending(session, each.report, each.suite.file.keys.max_total_usd)
        with spending.until_stopped():
            each.measure(spending)
    return probe_report([each.conclude() for each in runs])


class CoverageRun:
    """Refuses a suite that cannot run when it is made, before anything is spent."""

    def __init__(self, suite: TrackedSuite, *, full: bool = False) -> None:
        self.suite, self.prompt = suite, Prompt(suite)
        self.report = Coverage(name=suite.file.name, path=suite.path)
        self.guards = Guards()
        self.arm_without = cache(self._read_arm)
        self._scenarios = scenarios = suite.bench.scenarios
        gated = [n for n, each in enumerate(scenarios) if each.keys.kind != "compare"]
        self._named = [self._case(n) for n in gated if scenarios[n].dataset is None]
        self._rows = list(map(self._case, self._some_rows(gated, None if full else USUAL_ROWS)))
        self._unconfirmed: set[int] = set()
        self._unnoticed: set[int] = set()
        if gated:
            self.report.warnings += gate_job(suite, suite.bench, None, suite.arm).warnings
            with in_suite(suite.path):
                for judge in suite.bench.judges:
                    require_calibrated(judge, suite.arm.access)

    def measure(self, spending: Spending) -> None:
        guards, numbers = self.guards, range(len(self.prompt.instructions))
        spending.most_samples += most_samples(len(numbers), len(self._named) + len(self._rows))
        texts = [each.text for each in self.prompt.instructions]
        hints = Hints(self.suite, texts, [each.name for each in self._scenarios])
        prober = Prober(spending, self._job)
        run(find_guards(guards, numbers, self._named, hints.earlier), prober)
        by_name = set(guards.guarded)
        self._unconfirmed = set(numbers) - by_name
        run(find_guards(guards, sorted(self._unconfirmed), self._rows, hints.earlier), prober)
        for number in sorted(guards.guarded.keys() - by_name):
            if not self._gate_notices(number, spending):
                self._unnoticed.add(number)
            self._unconfirmed.remove(number)
        hints.keep(guards.guarded)

    def unguarded(self) -> list[int]:
        found = enumerate(self.conclude().instructions)
        return [number for number, each in found if each.status == "unguarded"]

    def conclude(self) -> Coverage:
        report = self.report
        report.instructions = list(map(self._labelled, range(len(self.prompt.instructions))))
        report.rows = list(rows_of(self.prompt))
        report.lines = list(lines_of(report.rows, report.instructions))
        statuses = [each.status for each in report.instructions]
        report.guarded_share = statuses.count("guarded") / len(statuses) if statuses else None
        report.unguarded_tokens = sum(
            each.tokens for each in report.instructions if each.status == "unguarded"
        )
        report.notes = list(dict.fromkeys([*report.notes, *self._notes()]))
        return report

    def _labelled(self, number: int) -> Instruction:
        guards, located = self.guards, self.prompt.instructions[number]
        path, (start, end), text, _ = located
        first, last = self.prompt.line_of(path, start), self.prompt.line_of(path, end - 1)
        found = Instruction(path=path, start=first, end=last, text=text, tokens=located.tokens)
        if number in self._unnoticed:
            found.status = "unguarded"
        elif number in guards.guarded and number not in self._unconfirmed:
            cases = (self._scenarios[case] for case in sorted(guards.guarded[number]))
            found.status = "guarded"
            found.scenarios = list(dict.fromkeys(each.dataset or each.name for each in cases))
        elif guards.is_cleared(number, [*self._named, *self._rows]):
            found.status = "unguarded"
        return found

    def _notes(self) -> Iterator[str]:
        scenarios, prompt = self._scenarios, self.prompt
        if not prompt.instructions:
            yield "No instruction was found. Of a program's inputs, only prose files are read."
        elif not self._named and not self._rows:
            yield "The suite has no scenario that can fail."
        if names := [scenarios[n].name for n in self.guards.failing if not scenarios[n].dataset]:
            yield f"These mostly fail as it is, so they guard nothing: {', '.join(names)}."
        if prompt.not_located:
            yield f"Left out, as no one place in the source holds them: {prompt.not_located}."
        for remark, numbers in (
            ("The prompt cannot be built without", self.guards.unremovable),
            ("Too few rows for the gate to notice depend on", self._unnoticed),
        ):
            places = [self.report.instructions[number] for number in sorted(numbers)]
            if places:
                yield f"{remark} {', '.join(f'{each.path}:{each.start}' for each in places)}."

    def _gate_notices(self, number: int, spending: Spending) -> bool:
        """A row does not block an edit alone, so the gate is asked about its whole dataset."""
        datasets = {self._scenarios[case].dataset for case in self.guards.guarded[number]}
        rows = [n for n, each in enumerate(self._scenarios) if each.dataset in datasets]
        suite, without = self.suite, self.arm_without(frozenset([number]))
        job = gate_job(suite, part_of(suite.bench, rows), suite.arm, without)
        (result,) = spending.evaluate([job])
        return bool(set(result.to_excuse) - {COST, LATENCY})

    def _job(self, removed: Hashable, cases: Sequence[int]) -> Job:
        suite, arm = self.suite, self.arm_without(cast(frozenset[int], removed))
        return probe_job(suite, part_of(suite.bench, cases), arm, suite.arm)

    def _read_arm(self, removed: frozenset[int]) -> Arm:
        return self.prompt.arm_without(self.prompt.instructions[number] for number in removed)

    def _case(self, number: int) -> Case:
        scenario = self._scenarios[number]
        gated = {rule.metric for rule in self.suite.bench.policy.tolerances}
        scores = tuple(check.metric for check in scenario.checks if check.metric in gated)
        compares = any(check.compares for check in scenario.checks)
        case = Case(number, scores=tuple(filter(None, scores)), compares=compares)
        return case._replace(runs=_ROW_RUNS) if scenario.dataset else case

    def _some_rows(self, numbers: list[int], most: int | None) -> Iterator[int]:
        """Taken from each group in turn, in an order that an edit does not change."""

        def place(number: int) -> tuple[str, str, str]:
            row: BenchScenario = self._scenarios[number]
            return row.dataset or "", row.group or "", row.content

        rows = sorted((n for n in numbers if self._scenarios[n].dataset), key=place)
        for dataset, members in groupby(rows, lambda n: place(n)[0]):
            groups = [list(group) for _, group in groupby(members, lambda n: place(n)[1])]
            mixed = [n for n in chain.from_iterable(zip_longest(*groups)) if n is not None]
            if most and mixed[most:]:
                self.report.notes.append(
                    f"{dataset}: {most} of its {len(mixed):,} rows were searched. For all: --full"
                )
            yield from mixed[:most]

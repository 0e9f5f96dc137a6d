"""Hands a job's samples to the sequential rule, and puts its findings into the result."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from promptdiff.contracts.job import Job
from promptdiff.contracts.result import (
    ArmResult,
    DatasetResult,
    MetricResult,
    ProductionLoss,
    Result,
    ScenarioResult,
)
from promptdiff.engine.sampling.series import SeriesTable
from promptdiff.gating import GatePolicy
from promptdiff.gating.evidence import TASK_SUCCESS, Case, Design, Draw, Observation, Series
from promptdiff.gating.findings import Rows, ScenarioFinding, Tally
from promptdiff.gating.policy import exceeds
from promptdiff.gating.sequential.experiment import Experiment
from promptdiff.gating.sequential.levels import possible_comparisons
from promptdiff.gating.sequential.lookahead import certain_draws


def design_of(job: Job, table: SeriesTable) -> Design:
    cases = [
        Case(
            name=scenario.name,
            runs=scenario.runs,
            kind=scenario.kind,
            min_pass_rate=scenario.min_pass_rate,
            same_request=table.same_request(number),
            history=scenario.history,
            dataset=scenario.dataset,
            group=scenario.group,
            content=scenario.content,
            only_scores=all(check.only_scores for check in scenario.checks),
            named_scores=frozenset(
                check.metric for check in scenario.checks if check.metric and not check.compares
            ),
        )
        for number, scenario in enumerate(job.scenarios)
    ]
    return Design(
        cases,
        job.policy or GatePolicy(),
        has_baseline=job.scenarios[0].baseline is not None,
        strict=job.strict,
        full=job.full,
        suites=job.suites,
        bypass=frozenset(job.bypass),
        failed_before=frozenset(job.failed_before),
        best_of=job.best_of,
    )


class GateRules:
    def __init__(self, job: Job, table: SeriesTable) -> None:
        self._job, self._table, self._rounds = job, table, 0
        self._design = design_of(job, table)
        self._experiment = Experiment(self._design, self._observe)

    def next_round(self) -> list[Draw]:
        self._rounds += 1
        return self._experiment.next_round()

    def certain_draws(self) -> list[Draw]:
        arrived = (each for series in self._table.every_series() for each in series.scored.values())
        typical = next(arrived, None)
        return (
            certain_draws(self._design, self._peek, self._rounds, typical.observation)
            if typical
            else []
        )

    def most_samples(self) -> int:
        later = possible_comparisons(self._design) if self._job.may_look_back else ()
        others = (Experiment(design, self._observe) for design in later)
        return sum(each.most_samples() for each in (self._experiment, *others))

    def conclude(self, result: Result) -> None:
        conclusion = self._experiment.conclude()
        entries = {entry.name: entry for entry in result.scenarios}
        rows = {row.name: row for e in result.scenarios if e.dataset for row in e.dataset.others}
        result.scenarios = [self._entry(found, entries, rows) for found in conclusion.scenarios]
        for metric in conclusion.metrics:
            fields = metric._asdict()
            name = fields.pop("metric")
            result.metrics[name] = MetricResult(**fields)
        result.verdict, result.to_excuse = conclusion.verdict, conclusion.to_excuse
        result.could_miss = conclusion.could_miss
        result.production_got_worse = list(map(ProductionLoss.of, conclusion.declines))
        if conclusion.replays:
            _note_replays(result, conclusion.replays)
        if result.verdict != "fail" and (problem := self._why_nothing_was_tested()):
            result.verdict, result.errors, result.nothing_passed = "incomplete", [problem], True
        if result.verdict != "fail" and (problem := _why_unjudged(result)):
            result.verdict, result.production_got_worse = "incomplete", []
            result.errors.append(problem)

    def _observe(self, case: int, series: Series, position: int) -> Observation:
        return self._table.get(case, series).scored[position].observation

    def _peek(self, case: int, series: Series, position: int) -> Observation | None:
        scored = self._table.get(case, series).scored.get(position)
        return scored.observation if scored else None

    def _entry(
        self,
        found: ScenarioFinding,
        entries: dict[str, ScenarioResult],
        rows: dict[str, ScenarioResult],
    ) -> ScenarioResult:
        if found.name in entries:
            entry = entries[found.name]
        else:  # a group has the settings of its dataset, and only counts of its own
            drawn = found.rows.drawn if found.rows else []
            members = [rows[self._job.scenarios[row].name] for row in drawn]
            entry = replace(
                entries[found.group_of or ""],
                baseline=_spent(each.baseline for each in members),
                proposed=_spent(each.proposed for each in members),
                metric=None,
            )
        before = None
        if entry.baseline and found.before:
            before = replace(_counted(entry.baseline, found.before), recorded=found.recorded_runs)
        return replace(
            entry,
            name=found.name,
            baseline=before,
            proposed=_counted(entry.proposed, found.after),
            verdict=found.verdict,
            status=found.status,
            p=found.p,
            interval=None if entry.metric else found.interval,
            bypassed=found.bypassed,
            history=found.history,
            decided_by=found.decided_by,
            dataset=found.rows and self._dataset(found.rows, found.group_of, entry, rows),
        )

    def _dataset(
        self,
        seen: Rows,
        group_of: str | None,
        entry: ScenarioResult,
        rows: dict[str, ScenarioResult],
    ) -> DatasetResult:
        assert entry.dataset
        down, up = ([self._job.scenarios[n].name for n in each] for each in (seen.down, seen.up))
        if entry.metric:
            down, up = _moved(entry.dataset.others, entry.metric)
        flipped = dict.fromkeys([*down, *up])
        others = (
            [] if group_of else [row for row in entry.dataset.others if row.name not in flipped]
        )
        return DatasetResult(
            rows=seen.size,
            rows_drawn=len(seen.drawn),
            down=len(down),
            up=len(up),
            smallest_loss=None if entry.metric else seen.smallest_loss,
            group_of=group_of,
            flipped=[rows[name] for name in flipped],
            others=others,
        )

    def _why_nothing_was_tested(self) -> str | None:
        """An edit cannot make a scenario worse that fails either way, or that it does not reach."""
        cases = self._design.cases
        gated = [number for number, case in enumerate(cases) if case.kind != "compare"]
        reached = [number for number in gated if not cases[number].same_request] or gated
        if not reached:
            if not any(scenario.checks for scenario in self._job.scenarios):
                return "Nothing is gated: no scenario has a `grader`. Give one a grader."
            return (
                "Nothing is gated: every scenario is of kind compare. Make one a regression test."
            )
        if cases[reached[0]].same_request and not all(case.same_request for case in cases):
            return (
                "The edit reaches only scenarios that gate nothing. Give one of those a grader, "
                "or make it a regression test."
            )
        failures = list(self._failures(reached))
        if not all(failures):
            return None
        prompts = "either prompt" if self._design.has_baseline else "this prompt"
        suspects = (
            "the application and " * bool(self._job.scenarios[0].proposed.app) + "the graders"
        )
        return f"No gated sample passes with {prompts}, so check {suspects}. {failures[0]}"

    def _failures(self, cases: list[int]) -> Iterator[str]:
        """For each sample, why it failed. Empty if it passed."""
        for case in cases:
            for series in (
                *self._table.drawn(case, proposed=True),
                *self._table.drawn(case, proposed=False),
            ):
                for _, scored in sorted(series.scored.items(), key=lambda each: each[0]):
                    failures, detail = scored.outcome.failures, scored.outcome.detail.strip()
                    if self._table.is_pairwise(case) and not (series.rival or failures):
                        continue  # it is judged with the new sample
                    failures = failures or tuple(filter(None, [scored.says_nothing]))
                    said = f"\n  {detail.splitlines()[-1]}" if detail else ""
                    name = self._job.scenarios[case].name
                    yield f'The first failure, in "{name}": {failures[0]}{said}' if failures else ""


def _moved(rows: list[ScenarioResult], metric: str) -> tuple[list[str], list[str]]:
    """The rows whose score fell, and those whose score rose, each with the furthest first."""
    moves = {
        row.name: row.proposed.scores[metric] - row.baseline.scores[metric]
        for row in rows
        if row.baseline and metric in row.baseline.scores and metric in row.proposed.scores
    }
    names = sorted(moves, key=lambda name: -abs(moves[name]))
    return [n for n in names if exceeds(0, moves[n])], [n for n in names if exceeds(moves[n], 0)]


def _why_unjudged(result: Result) -> str | None:
    """A judge that gives no verdict fails both arms alike, and so hides any loss."""
    for each in result.scenarios:
        is_gated = each.kind != "compare" and not each.bypassed
        if is_gated and 2 * each.proposed.judge_invalid > each.proposed.total_runs:
            return (
                f'The judge gave no verdict on most runs of "{each.name}". Mend its settings. If '
                "they are right, have it asked again with --retest."
            )
    return None


def _note_replays(result: Result, replays: int) -> None:
    """One reply an arm can prove no drop, so a large one must not count as a pass."""
    replayed = f"The endpoint replayed {replays:,} of its earlier replies, id and all"
    quality = result.metrics.get(TASK_SUCCESS)
    halved = quality and quality.unresolved and 2 * (quality.after or 0) <= (quality.before or 0)
    if result.verdict == "pass" and halved:
        result.verdict = "incomplete"
        result.errors = [
            f"The pass rate fell by half or more, and that cannot be confirmed. {replayed}. "
            "Turn its cache off for these calls, then use --retest."
        ]
    else:
        result.warnings.append(
            f"{replayed}, so each counts once. Turn its cache off for these calls: until then, "
            "a drop in one scenario cannot be confirmed."
        )


def _spent(arms: Iterable[ArmResult | None]) -> ArmResult:
    return ArmResult(passes=0, total_runs=0, cost_usd=sum(arm.cost_usd for arm in arms if arm))


def _counted(arm: ArmResult, counted: Tally) -> ArmResult:
    return replace(arm, passes=counted.passes, total_runs=counted.runs)

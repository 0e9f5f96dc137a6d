"""One comparison, from the first round to the verdict."""

from collections import Counter
from collections.abc import Iterable, Iterator, Set
from itertools import cycle, islice

from promptdiff.gating.errors import ConfigurationError
from promptdiff.gating.evidence import TASK_SUCCESS, Design, Draw, Observe, Series
from promptdiff.gating.findings import Conclusion, MetricFinding, ScenarioFinding
from promptdiff.gating.sequential.cached_rows import checks_for, is_stale
from promptdiff.gating.sequential.datasets import datasets_of
from promptdiff.gating.sequential.effort import SCENARIOS_SHARE, Standing, alphas_of
from promptdiff.gating.sequential.metrics import Metrics, score_rules
from promptdiff.gating.sequential.samples import Samples
from promptdiff.gating.sequential.scenarios import Scenarios

FRESH_BASELINE_SAMPLES = 10  # they time the baseline, and show when its history is out of date
MOST_NAMED = 5  # more regressed scenarios than this are excused as task_success
MISS = 0.05


class Experiment:
    """Call `next_round` and draw what it asks for, until it asks for nothing. Then `conclude`.

    The rounds do not depend on the names that are bypassed, except for groups. A bypass only moves
    the point at which they stop, so the one that a failure prints works without another call.
    """

    def __init__(self, design: Design, observe: Observe) -> None:
        for case in design.cases:
            if case.runs < 1:
                raise ConfigurationError(f"scenario {case.name!r} needs at least one run")
        rules = {rule.metric: rule for rule in design.policy.tolerances if design.has_baseline}
        alphas, samples = alphas_of(design), Samples(design)
        self._design, self._observe, self._samples, self._rules = design, observe, samples, rules
        self._scenarios = Scenarios(
            design, samples, rules.get(TASK_SUCCESS), alphas.quality * SCENARIOS_SHARE
        )
        scores = len(score_rules(rules))
        self._datasets = list(datasets_of(design, samples, rules, alphas.quality, scores))
        self._metrics = Metrics(design, samples, rules, alphas, self._scenarios, self._datasets)
        self._rounds = self._every_round()
        self._rest: Experiment | None = None  # the same, with the groups that failed bypassed

    def next_round(self) -> list[Draw]:
        return next(self._rounds, [])

    def conclude(self) -> Conclusion:
        bypass = self._design.bypass
        scenarios, metrics = self._scenario_findings(bypass), self._metric_findings(bypass)
        failed = any(map(_blocks, scenarios)) or any(map(_blocks, metrics))
        declines = [self._scenarios.screen.decline(), *(d.decline() for d in self._datasets)]
        runs = [
            min(self._design.cases[case].runs, len(self._samples.new(case)))
            for case in self._scenarios.guards
        ]
        return Conclusion(
            verdict="fail" if failed else "pass" if self._design.has_baseline else "measured",
            scenarios=scenarios,
            metrics=metrics,
            to_excuse=self._to_excuse() if failed else [],
            declines=[each for each in declines if each],
            could_miss=1 - MISS ** (1 / min(runs))
            if runs and TASK_SUCCESS in self._rules
            else None,
            replays=self._samples.replays,
        )

    def most_samples(self) -> int:
        """A bound on all rounds together. Call it instead of `next_round`."""
        first = sum(draw.total for draw in self._not_yet_drawn(self._first_round()))
        datasets = sum(each.most_samples() for each in self._datasets if not each.is_group)
        groups = sum(each.most_samples() for each in self._datasets if each.is_group)
        later = self._scenarios.most_samples() + self._metrics.most_samples()
        return first + later + max(datasets, groups)

    def _every_round(self) -> Iterator[list[Draw]]:
        samples = self._samples
        yield from self._round(self._first_round())
        whole = [each for each in self._datasets if not each.is_group]
        yield from self._round(draw for each in whole for draw in checks_for(samples, each.rows))
        for dataset in (each for each in whole if is_stale(samples, each.rows)):
            samples.stale_datasets.add(dataset.name)
            for row in filter(samples.old, dataset.rows):
                samples.drop_cached_baseline(row)
        while (wanted := self._wanted()) and not self._is_decided():
            yield from self._round(wanted)
        # A group's bypass has the other rows judged anew. Do that now, to print one that works.
        failed = set(self._names(self._design.bypass, Standing.FAILED))
        if failed and failed <= {each.name for each in self._datasets if each.is_group}:
            design = self._design._replace(bypass=self._design.bypass | failed)
            self._rest = Experiment(design, self._observe)
            yield from self._rest._rounds

    def _round(self, wanted: Iterable[Draw]) -> Iterator[list[Draw]]:
        """No round, if a test asked only for samples that another one had drawn already."""
        if draws := self._not_yet_drawn(wanted):
            yield draws
            self._samples.take(draws, self._observe)

    def _wanted(self) -> list[Draw]:
        wanted = self._scenarios.next_round()
        wanted += [draw for dataset in self._datasets for draw in dataset.next_round()]
        failed_alone = self._names(frozenset(), Standing.FAILED, metrics=False)
        return wanted + self._metrics.next_round(self._cases_named(failed_alone))

    def _first_round(self) -> list[Draw]:
        fresh = self._fresh_baseline()
        checks = [Draw(case, Series.FRESH_BASELINE, total) for case, total in fresh.items()]
        rows = [draw for dataset in self._datasets for draw in dataset.next_round()]
        return [*checks, *self._scenarios.first_round(fresh), *rows]

    def _fresh_baseline(self) -> Counter[int]:
        """A handful of samples, spread over the named scenarios."""
        cases = self._design.cases
        chosen = sorted(self._scenarios.guards, key=lambda case: cases[case].content)
        total = min(FRESH_BASELINE_SAMPLES, sum(cases[case].runs for case in chosen))
        return Counter(islice(cycle(chosen), total))

    def _not_yet_drawn(self, wanted: Iterable[Draw]) -> list[Draw]:
        totals: dict[tuple[int, Series], int] = {}
        for case, series, total in wanted:
            if total > max(len(self._samples.of(case, series)), totals.get((case, series), 0)):
                totals[case, series] = total
        return [Draw(case, series, total) for (case, series), total in totals.items()]

    def _is_decided(self) -> bool:
        """Once something has failed, only what is open and not bypassed is worth more calls."""
        bypass = self._design.bypass
        if self._names(bypass, Standing.FAILED):
            return True
        excused_failure = bool(bypass) and self._names(frozenset(), Standing.FAILED)
        return bool(excused_failure) and not self._names(bypass, Standing.OPEN)

    def _names(self, bypass: Set[str], standing: Standing, *, metrics: bool = True) -> list[str]:
        """What has this standing, and is not excused."""
        quality_excused = TASK_SUCCESS in bypass
        names = [
            self._design.cases[case].name
            for case, own in self._scenarios.standings.items()
            if own is standing and not (quality_excused and self._scenarios.only_guards(case))
        ]
        names += [
            dataset.name
            for dataset in self._datasets
            if dataset.case.dataset not in bypass
            and dataset.standing(claims_only=quality_excused) is standing
        ]
        if metrics:
            standings = self._metrics.standings(self._cases_named(bypass))
            names += [name for name, each in standings.items() if standing in each]
        return [name for name in names if name not in bypass]

    def _cases_named(self, names: Iterable[str]) -> set[int]:
        wanted = set(names)
        return {
            number
            for number, case in enumerate(self._design.cases if wanted else ())
            if (case.name if case.dataset is None else case.dataset) in wanted
            or case.group in wanted
        }

    def _scenario_findings(self, bypass: Set[str]) -> list[ScenarioFinding]:
        """In the order of the cases."""
        found: list[tuple[int, ScenarioFinding, bool]] = []
        for case in self._scenarios.cases:
            finding = self._scenarios.finding(case)
            found.append((case, finding, finding.name in bypass))
        first_rows = {d.case.dataset: min(d.rows) for d in self._datasets if not d.is_group}
        for dataset in self._datasets:
            named = dataset.name in bypass or dataset.case.dataset in bypass
            found.append((first_rows[dataset.case.dataset], dataset.finding(), named))
        return [
            finding._replace(bypassed=named or (TASK_SUCCESS in bypass and _has_regressed(finding)))
            for _, finding, named in sorted(found, key=lambda each: each[0])
        ]

    def _metric_findings(self, bypass: Set[str]) -> list[MetricFinding]:
        regressed = any(
            _has_regressed(each) and each.name not in bypass and not self._is_in(each.name, bypass)
            for each in self._scenario_findings(frozenset())
        )
        return [
            each._replace(bypassed=each.verdict == "fail" and each.metric in bypass)
            for each in self._metrics.findings(self._cases_named(bypass), regressed=regressed)
        ]

    def _is_in(self, name: str, datasets: Set[str]) -> bool:
        return any(each.name == name and each.case.dataset in datasets for each in self._datasets)

    def _to_excuse(self) -> list[str]:
        """What failed and what is still open. Scenarios come first, as they leave the metrics."""
        if self._rest:
            return self._rest._to_excuse()
        names = sorted(self._design.bypass)

        def unsettled(bypass: Set[str], *, metrics: bool) -> list[str]:
            standings = (Standing.FAILED, Standing.OPEN)
            return [
                name for each in standings for name in self._names(bypass, each, metrics=metrics)
            ]

        with_quality = unsettled({*names, TASK_SUCCESS}, metrics=False)
        if len(unsettled(set(names), metrics=False)) - len(with_quality) > MOST_NAMED:
            names.append(TASK_SUCCESS)
        more = unsettled(set(names), metrics=False)
        names += [name for name in more if not self._is_in(name, set(more) - {name})]
        failing = [each.metric for each in self._metric_findings(set(names)) if _blocks(each)]
        return list(dict.fromkeys([*names, *failing, *unsettled(set(names), metrics=True)]))


def _blocks(finding: ScenarioFinding | MetricFinding) -> bool:
    return finding.verdict == "fail" and not finding.bypassed


def _has_regressed(finding: ScenarioFinding) -> bool:
    return finding.verdict == "fail" and finding.status == "regressed"

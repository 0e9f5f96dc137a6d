"""The suite's metrics: their tests, and what is reported of each."""

from collections.abc import Mapping, Sequence, Set

from promptdiff.gating.evidence import COST, LATENCY, TASK_SUCCESS, TOKENS, Design, Draw
from promptdiff.gating.findings import MetricFinding
from promptdiff.gating.policy import SUITE_POLICY, Tolerance, exceeds
from promptdiff.gating.sequential.amounts import AmountTest, SlowCallsTest, amount_values
from promptdiff.gating.sequential.datasets import Dataset, Track, score_tracks
from promptdiff.gating.sequential.effort import SCENARIOS_SHARE, Alphas, Standing
from promptdiff.gating.sequential.metric_test import MetricTest
from promptdiff.gating.sequential.readings import Reading, Values, read
from promptdiff.gating.sequential.samples import Samples
from promptdiff.gating.sequential.scenarios import Scenarios
from promptdiff.gating.sequential.score_drops import ScoreDropTest
from promptdiff.gating.sequential.shares import ShareTest, share_values
from promptdiff.gating.statistics.numbers import Numbers

SCORES_SHARE = 0.25  # of the alpha for the named scenarios' means; the rest is for task_success
SLOW_CALLS_SHARE = 0.3  # of the alpha for latency


def score_rules(rules: Mapping[str, Tolerance]) -> list[Tolerance]:
    return [rule for name, rule in rules.items() if name not in (TASK_SUCCESS, COST, LATENCY)]


class Metrics:
    def __init__(
        self,
        design: Design,
        samples: Samples,
        rules: Mapping[str, Tolerance],
        alphas: Alphas,
        scenarios: Scenarios,
        datasets: Sequence[Dataset],
    ) -> None:
        self._design, self._samples, self._rules, self._alphas = design, samples, rules, alphas
        self._scenarios = scenarios
        self._datasets = [d for d in datasets if not d.is_group and d.case.kind != "compare"]
        self._tests: list[MetricTest] = []
        self._tracks: list[tuple[str, Dataset, Track]] = []
        self._cost: AmountTest | None = None
        self._started = False
        scores, alpha = score_rules(rules), alphas.quality * (1 - SCENARIOS_SHARE)
        shares = [(rule, alpha * SCORES_SHARE / len(scores)) for rule in scores]
        if TASK_SUCCESS in rules:
            shares.append((rules[TASK_SUCCESS], alpha * (1 - SCORES_SHARE * bool(scores))))
        for rule, share in shares if scenarios.cases else ():
            scored = [n for n in scenarios.guards if rule.metric in design.cases[n].named_scores]
            each = share / 2 if scored else share
            self._tests.append(ShareTest(design, samples, rule, each, scenarios))
            if scored:
                self._tests.append(ScoreDropTest(design, samples, rule, each, scored))
        if COST in rules:
            self._cost = AmountTest(design, samples, rules[COST], alphas.amount, self._weights)
            self._tests.append(self._cost)
        if LATENCY in rules:
            for test, share in (
                (AmountTest, 1 - SLOW_CALLS_SHARE),
                (SlowCallsTest, SLOW_CALLS_SHARE),
            ):
                alpha = alphas.amount * share
                self._tests.append(test(design, samples, rules[LATENCY], alpha, self._weights))

    def next_round(self, left_out: Set[int]) -> list[Draw]:
        draws = [] if self._started else self._start()
        for test in self._tests:
            if test.standing(left_out) is Standing.OPEN:
                draws += test.next_round(left_out)
        return draws + [draw for _, _, track in self._tracks for draw in track.next_round()]

    def standings(self, left_out: Set[int]) -> dict[str, set[Standing]]:
        found: dict[str, set[Standing]] = {name: set() for name in self._rules}
        for test in self._tests:
            found[test.rule.metric].add(test.standing(left_out))
        for name, dataset, track in self._tracks:
            if dataset.rows[0] not in left_out:
                found[name].add(track.standing)
        return found

    def findings(self, left_out: Set[int], *, regressed: bool) -> list[MetricFinding]:
        """`regressed`: a scenario or dataset that is not left out has been shown to be worse."""
        scores = {
            name: None
            for case in self._weights()
            for sample in self._samples.new(case)
            for name in sample.scores
        }
        names = [TASK_SUCCESS, *(rule.metric for rule in score_rules(self._rules)), *scores]
        standings, findings = self.standings(left_out), []
        for name in dict.fromkeys([*names, LATENCY, COST]):
            if reading := self._reading(name, left_out):
                proven = Standing.FAILED in standings.get(name, ())
                findings.append(self._finding(name, reading, left_out, proven, regressed))
            elif name in self._rules:
                findings.append(self._missing(self._rules[name]))
        return findings

    def most_samples(self) -> int:
        return len(self._scenarios.cases) + sum(test.most_samples() for test in self._tests)

    def _start(self) -> list[Draw]:
        self._started, scores = True, score_rules(self._rules)
        for each in self._datasets:
            tracks = score_tracks(self._design, self._samples, each, scores, self._alphas.quality)
            self._tracks += [(name, each, track) for name, track in tracks.items()]
        if self._cost is None:
            return []
        self._cost.judge_tokens_if_free()
        return self._cost.missing_baselines()

    def _weights(self) -> dict[int, float]:
        cases = self._design.cases
        weights = {case: 1.0 for case in self._scenarios.cases if cases[case].kind != "compare"}
        for dataset in self._datasets:
            weights |= dataset.weights()
        return weights

    def _reading(self, name: str, left_out: Set[int]) -> Reading | None:
        if name in (COST, LATENCY):
            for test in self._tests:
                if isinstance(test, AmountTest) and test.rule.metric == name and test.has_started:
                    return test.reading_of(name, left_out)
            amounts = amount_values(name, self._samples, self._weights(), left_out)
            return read(name, list(amounts.values()))
        means = {row: both for each in self._datasets for row, both in each.means().items()}
        cases = []
        for case, weight in self._weights().items():
            if case in left_out:
                continue
            if self._design.cases[case].dataset is None:
                cases.append(share_values(name, case, self._scenarios))
            elif name == TASK_SUCCESS and case in means:
                old, new = means[case]
                cases.append(Values(weight, Numbers([old]), Numbers([new])))
            else:
                mirrored = self._samples.is_preference(case, name)
                cases.append(Values(weight, *self._samples.numbers(case, name), mirrored))
        return read(name, cases)

    def _finding(
        self, name: str, reading: Reading, left_out: Set[int], proven: bool, regressed: bool
    ) -> MetricFinding:
        found = MetricFinding(
            name, reading.before, reading.after, "pass", interval=reading.interval
        )
        rule = self._rules.get(name)
        if rule is None or reading.before is None:
            return found
        allowance = rule.allowance(reading.before)
        past = exceeds(rule.regression(reading.before, reading.after), allowance)
        # A regression ends the evaluation before the shares that it drags down are confirmed.
        clearly = reading.interval is not None and -reading.interval.high > allowance + rule.noise
        dragged = past and (name == TASK_SUCCESS or (clearly and name not in (COST, LATENCY)))
        failed = proven or (regressed and dragged)
        note = self._ground(name, reading, left_out, proven) if failed else ""
        for test in self._tests if failed else ():
            if isinstance(test, ScoreDropTest) and test.rule.metric == name:
                worst = test.reading(left_out)
                if worst and test.standing(left_out) is Standing.FAILED:
                    note = f"in one scenario it fell from {worst.before:.2f} to {worst.after:.2f}"
        if name == COST and self._cost and self._cost.measure == TOKENS:
            tokens = self._cost.reading(left_out)
            if tokens and tokens.before is not None:
                found = found._replace(tokens=(round(tokens.before, 1), round(tokens.after, 1)))
            if tokens and tokens.before is not None and self._cost.is_past(left_out):
                note = (
                    "the model is free, so its tokens are judged: "
                    f"{tokens.before:,.0f} a run before, and {tokens.after:,.0f} after"
                )
        return found._replace(
            verdict="fail" if failed else "pass",
            tolerance=allowance,
            unresolved=past and not failed,
            note=note,
        )

    def _ground(self, name: str, reading: Reading, left_out: Set[int], proven: bool) -> str:
        """What decided a failure, where the interval alone would not have."""
        if self._design.strict:
            return "the gate is strict, so noise is no excuse"
        if not (reading.interval and reading.interval.low <= 0 <= reading.interval.high):
            return ""
        if not proven:
            return "it fails because a scenario or dataset regressed, not by this interval"
        if any(
            metric == name and track.standing is Standing.FAILED and each.rows[0] not in left_out
            for metric, each, track in self._tracks
        ):
            return "it fails on the loss in a dataset's own rows, not by this interval"
        return "it fails on fresh pairs of both prompts, not by this interval"

    def _missing(self, rule: Tolerance) -> MetricFinding:
        if self._reading(rule.metric, set()):
            note = "only bypassed scenarios produce it"
            return MetricFinding(rule.metric, None, None, "pass", note=note)
        if rule.metric in (COST, LATENCY) and rule in SUITE_POLICY.tolerances:
            amounts = amount_values(rule.metric, self._samples, self._weights(), set()).values()
            had = any(each.old for each in amounts)
            note = f"{'only the old side' if had else 'neither side'} made a call that was answered"
            return MetricFinding(rule.metric, None, None, "fail" if had else "pass", note=note)
        note = "declared but not computed: no gated sample has a value for it"
        return MetricFinding(rule.metric, None, None, "fail", rule.tolerance, note=note)

"""Picks what a reader should see first: which scenarios, and which of their outputs."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from promptdiff.contracts.result import ArmResult, MetricResult, Output, Result, ScenarioResult
from promptdiff.report.content import numbers

Tone = Literal["bad", "warn", "good", "quiet"]

_CONTEXT = 24  # characters kept before the first difference between two outputs


class Row(NamedTuple):
    """A line of the scenario table: one scenario, or several folded together."""

    label: str
    before: str
    after: str
    scenario: ScenarioResult | None = None
    remark: str = ""


def change(scenario: ScenarioResult) -> float:
    """In the pass rate, or in the score shown for it; zero when a side has nothing scored."""
    before, after = scenario.baseline, scenario.proposed
    if before is None or not before.total_runs or not after.total_runs:
        return 0.0
    if scenario.metric:
        return round(after.scores[scenario.metric] - before.scores[scenario.metric], 4)
    return after.pass_rate - before.pass_rate


def figure(scenario: ScenarioResult, arm: ArmResult | None) -> str:
    """What a table shows for one of its arms."""
    if arm is None:
        return ""
    if scenario.metric:
        return numbers.score(arm.scores[scenario.metric])
    return numbers.fraction(arm.passes, arm.total_runs) if scenario.graded else "-"


def blocks(finding: ScenarioResult | MetricResult) -> bool:
    return finding.verdict == "fail" and not finding.bypassed


def unscored(scenario: ScenarioResult) -> int:
    return sum(arm.unscored for _, arm in arms(scenario))


def arms(scenario: ScenarioResult) -> list[tuple[str, ArmResult]]:
    if scenario.baseline is None:
        return [("measured", scenario.proposed)]
    return [("before", scenario.baseline), ("after", scenario.proposed)]


def has_baseline(result: Result) -> bool:
    return any(scenario.baseline is not None for scenario in result.scenarios)


def rows_of(scenario: ScenarioResult) -> list[ScenarioResult]:
    """A dataset's rows that were drawn, with those that flipped first."""
    dataset = scenario.dataset
    return [*dataset.flipped, *dataset.others] if dataset and not dataset.group_of else []


def with_rows(scenarios: Iterable[ScenarioResult]) -> list[ScenarioResult]:
    """Each scenario and, after a dataset, its rows."""
    return [each for scenario in scenarios for each in (scenario, *rows_of(scenario))]


def sampled(result: Result) -> list[ScenarioResult]:
    """Named scenarios and rows, so that each sample is counted once."""
    return [each for each in with_rows(result.scenarios) if each.dataset is None]


def flip_counts(result: Result) -> tuple[int, int, int]:
    """How many named scenarios and rows went down, how many went up, and how many were compared."""
    changes = [change(each) for each in result.scenarios if each.dataset is None]
    whole = [each.dataset for each in result.scenarios if each.dataset and not each.is_group]
    return (
        sum(each < 0 for each in changes) + sum(each.down for each in whole),
        sum(each > 0 for each in changes) + sum(each.up for each in whole),
        len(changes) + sum(each.rows_drawn for each in whole),
    )


def flips(scenario: ScenarioResult, most: int) -> list[tuple[bool, ScenarioResult]]:
    """Up to `most` of a dataset's rows that flipped each way, each with whether it went down."""
    dataset = scenario.dataset
    if dataset is None:
        return []
    down, up = dataset.flipped[: dataset.down], dataset.flipped[dataset.down :]
    return [(True, row) for row in down[:most]] + [(False, row) for row in up[:most]]


def datasets(result: Result) -> list[ScenarioResult]:
    """Those whose net change is worth a line: every dataset, and the groups that stand out."""
    return [
        each
        for each in ranked(result.scenarios)
        if each.dataset and each.graded and stands_out(each)
    ]


def stands_out(scenario: ScenarioResult) -> bool:
    if not scenario.graded:
        return not scenario.is_group
    if scenario.dataset:
        return not scenario.is_group or scenario.verdict == "fail"
    if scenario.verdict == "fail" or _is_claim(scenario) or unscored(scenario):
        return True
    if not all(arm.total_runs for _, arm in arms(scenario)):
        return True
    if scenario.baseline is None:
        return scenario.proposed.pass_rate < 1 or bool(scenario.metric)
    return change(scenario) != 0


def tone(scenario: ScenarioResult) -> Tone:
    if blocks(scenario):
        return "bad"
    if scenario.verdict == "fail" or scenario.status == "target_unproven" or unscored(scenario):
        return "warn"
    return "good" if scenario.status in ("improved", "target_met") else "quiet"


def ranked(scenarios: Iterable[ScenarioResult]) -> list[ScenarioResult]:
    """What blocks, then other findings, then drops by size, then gains, then the rest."""

    def rank(scenario: ScenarioResult) -> tuple[int, bool, bool, float]:
        moved = change(scenario)
        size = abs(moved) if scenario.baseline else 1 - scenario.proposed.pass_rate
        urgency = ("bad", "warn", "good", "quiet").index(tone(scenario))
        return urgency, not stands_out(scenario), moved > 0, -size

    return sorted(scenarios, key=rank)


def failures_first(results: Iterable[Result]) -> list[Result]:
    return sorted(results, key=lambda result: result.verdict not in ("fail", "incomplete"))


def table(result: Result, limit: int | None) -> list[Row]:
    """At most `limit` scenarios by name and a line for each group of others; all, without one."""
    order = ranked(result.scenarios)
    if limit is None:
        return [_row([scenario]) for scenario in order]
    notable = [scenario for scenario in order if stands_out(scenario)]
    steady = [scenario for scenario in order if not (stands_out(scenario) or scenario.is_group)]
    rows = [_row([scenario]) for scenario in notable[:limit]]
    if rest := notable[limit:]:
        rows.append(_row(rest, f"{len(rest):,} more", _tally(rest)))
    if steady:
        never = sum(not scenario.proposed.passes for scenario in steady)
        remark = numbers.count(never, "never passes", "never pass") if never else ""
        word = "unchanged" if has_baseline(result) else "always pass"
        rows.append(_row(steady, f"{len(steady):,} {word}", remark))
    return rows


def suspects(result: Result) -> list[ScenarioResult]:
    """The scenarios that explain a failure: those that fail, and drops that add up to one."""
    quality_fell = any(
        blocks(metric) and metric.after is not None and not lower_is_better(name)
        for name, metric in result.metrics.items()
    )
    found = ranked(
        scenario
        for scenario in result.scenarios
        if blocks(scenario)
        or (
            quality_fell
            and change(scenario) < 0
            and scenario.verdict == "pass"
            and stands_out(scenario)
        )
    )
    examples = [*(each for scenario in found for each in _examples(scenario)), *_lost_score(result)]
    return list({each.name: each for each in examples}.values())


def ungraded(result: Result) -> list[ScenarioResult]:
    """Those with no grader, which are there only for their outputs to be read."""
    return [each for each in sampled(result) if not each.graded and each.proposed.outputs]


def _lost_score(result: Result) -> list[ScenarioResult]:
    """The scenarios and rows that pulled down a score that blocks, the worst first."""
    names = [name for name, metric in result.metrics.items() if blocks(metric)]

    def loss(scenario: ScenarioResult) -> float:
        old, new = scenario.baseline.scores if scenario.baseline else {}, scenario.proposed.scores
        return max((old[n] - new[n] for n in names if n in old and n in new), default=0.0)

    gated = [each for each in sampled(result) if each.kind != "compare" and loss(each) > 0]
    return sorted(gated, key=loss, reverse=True)


def _examples(scenario: ScenarioResult) -> list[ScenarioResult]:
    """A dataset is shown by its rows that went down or, if none did, by those that fail."""
    dataset = scenario.dataset
    if dataset is None:
        return [scenario]
    return dataset.flipped[: dataset.down] or [
        row for row in dataset.others if row.proposed.pass_rate < 1
    ]


def lower_is_better(metric: str) -> bool:
    return metric in ("cost_per_run", "p95_latency_ms")


def exhibit(scenario: ScenarioResult) -> tuple[Output | None, Output | None]:
    """An output from each side that shows the move: for a drop, a pass and then a failure."""
    gained = change(scenario) > 0 and scenario.verdict != "fail"
    passed_before = not gained and scenario.status != "target_missed"
    before = _commonest(scenario.baseline, passed_before) if scenario.baseline else None
    return before, _commonest(scenario.proposed, gained)


def output_text(output: Output) -> str:
    """What the model did: its calls, then its words."""
    lines = [f"called {call}" for call in output.tool_calls]
    return "\n".join([*lines, output.text] if output.text else lines)


def from_first_difference(before: str, after: str, room: int) -> tuple[str, str]:
    """Drops a long common prefix, so that the difference fits in `room` characters."""
    shared = before[: shared_length(before, after)]
    if before == after or (len(shared) <= room and shared.count("\n") < 3):
        return before, after
    start = max(len(shared) - _CONTEXT, shared.rfind("\n") + 1)
    return "…" + before[start:], "…" + after[start:]


def shared_length(before: Sequence[str], after: Sequence[str]) -> int:
    """The length of their common prefix."""
    pairs = enumerate(zip(before, after, strict=False))
    return next((index for index, (old, new) in pairs if old != new), min(len(before), len(after)))


def _commonest(arm: ArmResult, passed: bool) -> Output | None:
    return max(
        arm.outputs, key=lambda output: (output.passed == passed, len(output.runs)), default=None
    )


def _is_claim(scenario: ScenarioResult) -> bool:
    return (scenario.status or "").startswith("target")


def _row(group: list[ScenarioResult], label: str = "", remark: str = "") -> Row:
    if len(group) == 1:
        (only,) = group
        return Row(only.name, figure(only, only.baseline), figure(only, only.proposed), only)
    before = _passes([scenario.baseline for scenario in group if scenario.baseline])
    after = _passes([scenario.proposed for scenario in group])
    if not any(scenario.graded for scenario in group):
        before, after = "-" * bool(before), "-"
    return Row(label, before, after, None, remark)


def _passes(group: list[ArmResult]) -> str:
    if not group:
        return ""
    return numbers.fraction(sum(arm.passes for arm in group), sum(arm.total_runs for arm in group))


def _tally(group: list[ScenarioResult]) -> str:
    counts = {
        "failing": sum(blocks(scenario) for scenario in group),
        "down": sum(change(scenario) < 0 and not blocks(scenario) for scenario in group),
        "up": sum(change(scenario) > 0 and not blocks(scenario) for scenario in group),
    }
    return ", ".join(f"{number:,} {word}" for word, number in counts.items() if number)

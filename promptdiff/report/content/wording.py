"""The sentences that every format shares. They are raw text: each format escapes them."""

from collections import Counter
from collections.abc import Callable
from itertools import groupby
from typing import NamedTuple

from promptdiff.contracts.result import (
    ArmLabel,
    EarlierComparison,
    MetricResult,
    Output,
    Override,
    Plan,
    ProductionLoss,
    Report,
    Result,
    ScenarioResult,
)
from promptdiff.gating.evidence import TASK_SUCCESS
from promptdiff.gating.findings import Interval
from promptdiff.report.content import highlights, numbers
from promptdiff.report.content.highlights import Tone
from promptdiff.report.content.safe_text import shorten

DRY_RUN = "dry run"
ROLLBACK = "rollback"
PRODUCTION_GOT_WORSE = "Production got worse"
SLOW_DECAY = "Slow decay"
URGENT = (PRODUCTION_GOT_WORSE, SLOW_DECAY)  # these remarks come before the tables
COMMITS_NAMED = 12
VERDICT_TONES: dict[str, Tone] = {
    "pass": "good",
    "fail": "bad",
    "incomplete": "warn",
    "waived": "warn",
    ROLLBACK: "warn",
    "measured": "quiet",
    "none": "quiet",
    DRY_RUN: "quiet",
}
_STATUS_WORDS = {
    "unchanged": "unchanged",
    "noise": "within noise",
    "improved": "improved",
    "regressed": "regressed",
    "target_met": "target met",
    "target_unproven": "target up, could be noise",
    "target_no_gap": "target never failed before",
    "target_missed": "target missed",
    "below_minimum": "below its minimum",
}
# An interval that includes zero is not what failed an edit. Early receipts do not say what did.
_GROUNDS = {
    "pairs": "It fails on its fresh pairs alone, which prove a drop.",
    "net_loss": "It fails because its rows lost more than flips in both directions explain.",
    "large_loss": "It fails because a loss this large held when the rows were run again.",
    "strict": "It fails because the gate is strict, so noise is no excuse.",
    None: "It fails on the drop in its own samples.",
}


class Remark(NamedTuple):
    label: str
    text: str
    tone: Tone


def verdict(subject: Report | Result) -> str:
    """A dry run measured nothing, so it is never shown as a pass."""
    return DRY_RUN if subject.plan else subject.verdict


def suite_verdict(report: Report, result: Result) -> str:
    if result.rollback:
        return ROLLBACK
    return DRY_RUN if report.plan and result.verdict != "fail" else verdict(result)


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:].removesuffix(".") + "."


def headline(result: Result) -> str:
    """What blocks, and how many scenarios moved."""
    findings: list[tuple[str, ScenarioResult | MetricResult]] = [
        (scenario.name, scenario) for scenario in highlights.ranked(result.scenarios)
    ]
    blocking = [name for name, it in (*findings, *result.metrics.items()) if highlights.blocks(it)]
    cases = highlights.sampled(result) or result.scenarios
    has_rows = any(scenario.dataset for scenario in result.scenarios)
    total = numbers.count(len(cases), "case" if has_rows else "scenario")
    if result.nothing_passed:
        return "No verdict: no gated sample passed."
    if result.verdict == "incomplete":
        scored = sum(not highlights.unscored(scenario) for scenario in cases)
        return f"No verdict: {scored:,} of {total} fully scored."
    if result.rechecked:
        fell = [name for loss in result.production_got_worse for name in loss.names]
        return f"Worse than its receipts on {_some(fell)}." if fell else "As its receipts recorded."
    blocking += [SLOW_DECAY.lower()] * any(e.result.verdict == "fail" for e in result.earlier)
    if highlights.has_baseline(result):
        down, up, seen = highlights.flip_counts(result)
        total = numbers.count(seen, "case" if has_rows else "scenario")
        moves = f"{down + up:,} of {total} flipped"
        moves += f": {down:,} down, {up:,} up" * bool(down + up)
    else:
        perfect = sum(scenario.proposed.pass_rate == 1 for scenario in cases)
        moves = f"{perfect:,} of {total} passed every run"
    blocked = blocking and result.verdict == "fail"
    return f"Blocked by {_some(blocking)}. {moves}." if blocked else f"{moves}."


def sides(report: Report, against: str | None = None) -> str:
    return " → ".join(side for side in (against or report.baseline, report.proposed) if side)


def subject_path(result: Result) -> str:
    if not result.prompts:
        return result.path
    others = len(result.prompts) - 1
    return result.prompts[0].path + (f" +{others}" if others else "")


def arm_name(label: ArmLabel, other: ArmLabel | None) -> str:
    if other is not None and other.runner != label.runner:
        return f"{label.model} via {label.runner}"
    return label.model


def status(scenario: ScenarioResult) -> str:
    if not scenario.graded:
        return "no grader"
    words = _STATUS_WORDS.get(scenario.status or "", "")
    if scenario.metric and scenario.verdict != "fail":
        words = scenario.metric
    if scenario.status == "below_minimum" and scenario.min_pass_rate is not None:
        words += f" of {numbers.percent(scenario.min_pass_rate)}"
    if (
        scenario.status in ("regressed", "improved", "target_met")
        and scenario.p is not None
        and not scenario.dataset
    ):
        words += f" ({numbers.p_value(scenario.p)})"
    missing = highlights.unscored(scenario)
    parts = [
        words,
        "bypassed" if scenario.bypassed else "",
        "not gated" if scenario.kind == "compare" else "",
        f"{missing:,} unscored" if missing else "",
    ]
    return ", ".join(filter(None, parts))


def failure_reason(scenario: ScenarioResult) -> str:
    """One line on why a scenario's verdict is fail."""
    if scenario.proposed.no_artifact and not scenario.proposed.total_runs:
        return "no run of the proposed prompt left an artifact to grade"
    after = numbers.percent(scenario.proposed.pass_rate)
    if scenario.status == "below_minimum" and scenario.min_pass_rate is not None:
        minimum = numbers.percent(scenario.min_pass_rate)
        return f"the pass rate, {after}, is below its minPassRate of {minimum}"
    if scenario.baseline is None:
        return f"the pass rate is {after}"
    before = numbers.percent(scenario.baseline.pass_rate)
    if scenario.status == "target_no_gap":
        return "the baseline passed every run, so this target shows no gap to close"
    if scenario.status == "target_missed":
        return f"the target did not improve: the pass rate went from {before} to {after}"
    return f"the pass rate fell from {before} to {after}"


def finding(scenario: ScenarioResult) -> str:
    """What happened to a scenario, and how sure that is."""
    if not scenario.graded:
        return status(scenario)
    if scenario.status in ("below_minimum", "target_no_gap", "target_missed"):
        return failure_reason(scenario)
    if scenario.dataset:
        return net_change(scenario)
    if scenario.metric:
        return score_move(scenario)
    if scenario.interval is None:
        return failure_reason(scenario) if highlights.change(scenario) < 0 else status(scenario)
    span = _span(scenario.interval, lambda size: numbers.points(size) + " points")
    text = f"the pass rate is likely {span.replace(' points to ', ' to ')}"
    return f"{text}. {ground}" if (ground := _ground(scenario)) else text


def _ground(scenario: ScenarioResult) -> str:
    """What decided a regression whose interval leaves room for no loss."""
    interval = scenario.interval
    if scenario.status != "regressed" or interval is None or round(interval.high, 2) < 0:
        return ""
    scope = " The interval is for other inputs like these, and did not decide."
    return _GROUNDS[scenario.decided_by] + scope * bool(scenario.dataset)


def score_move(scenario: ScenarioResult) -> str:
    return f"{scenario.metric} {figures(scenario)}"


def outcome(scenario: ScenarioResult, output: Output) -> str:
    if not output.passed:
        return "failed"
    return "scored" if scenario.metric else "passed" if scenario.graded else "not graded"


def metric_move(name: str, metric: MetricResult) -> str:
    before, after = numbers.metric_pair(name, metric.before, metric.after)
    return after if metric.before is None else f"{before} → {after}"


def metric_tone(metric: MetricResult) -> Tone:
    if highlights.blocks(metric):
        return "bad"
    return "warn" if metric.verdict == "fail" or metric.unresolved else "quiet"


def metric_status(metric: MetricResult) -> str:
    if metric.verdict == "fail":
        return "fails, bypassed" if metric.bypassed else "fails"
    if metric.unresolved:
        return "worse, but not proven"
    return "not judged" if metric.tolerance is None else "ok"


def metric_finding(name: str, metric: MetricResult) -> str:
    """The interval in words, against what the policy allows."""
    parts = []
    if metric.interval and metric.interval.low != metric.interval.high:
        span = _span(metric.interval, lambda size: numbers.metric_value(name, size))
        parts.append(f"Likely {span}.")
    if metric.tolerance is not None and metric.before is not None:
        move = "rise" if highlights.lower_is_better(name) else "drop"
        allowed = f"a {move} of {numbers.metric_value(name, metric.tolerance)}"
        parts.append(f"The policy allows {allowed if metric.tolerance else f'no {move}'}.")
    if metric.note:
        parts.append(sentence(metric.note))
    return " ".join(parts)


def net_change(scenario: ScenarioResult) -> str:
    """A dataset's or a group's move, in a few sentences."""
    dataset, interval = scenario.dataset, scenario.interval
    assert dataset
    drawn = numbers.count(dataset.rows, "row")
    drawn = (
        f"all {drawn}"
        if dataset.rows_drawn == dataset.rows
        else f"{dataset.rows_drawn:,} of {drawn}"
    )
    flips = f"{dataset.down:,} down, {dataset.up:,} up"
    if scenario.baseline is None or scenario.baseline.recorded:  # a receipt has no rows
        flips = ""
    if not dataset.rows_drawn:
        return "no row was scored"
    if scenario.metric:
        return f"{score_move(scenario)} on {drawn}" + f": {flips}." * bool(flips)
    if interval is None:
        return f"{numbers.percent(scenario.proposed.pass_rate)} pass, on {drawn}"
    change, low, high = map(
        numbers.signed_points, (highlights.change(scenario), interval.low, interval.high)
    )
    text = f"net {change} points ({low} to {high}) on {drawn}{': ' * bool(flips)}{flips}."
    if ground := _ground(scenario):
        return f"{text} {ground}"
    if dataset.smallest_loss is None:
        return text
    return (
        f"{text} The smallest loss it can show is {numbers.points(dataset.smallest_loss)} points."
    )


def decay(earlier: EarlierComparison) -> Remark:
    found, prompt = earlier.result, f"the prompt of {earlier.commit[:7]}"
    failed = {name: each for name, each in found.metrics.items() if each.verdict == "fail"}
    fell = [each for each in highlights.ranked(found.scenarios) if each.verdict == "fail"]
    if not (failed or fell):
        text = (
            f"It was also compared with {prompt}, whose {earlier.metric} looked better on record."
        )
        return Remark("Note", f"{text} No loss of {earlier.metric} was proven.", "quiet")
    moves = [f"{each.name} {figures(each)}" for each in fell]
    if fell and len(found.scenarios) == 1:  # its pass rate would read as the whole suite's
        failed.pop(TASK_SUCCESS, None)
    for name, metric in failed.items():
        tokens = metric.tokens and f"tokens a run {metric.tokens[0]:,.0f} → {metric.tokens[1]:,.0f}"
        moves.append(tokens or f"{name} {metric_move(name, metric)}")
    commits = [f"{each.commit[:7]} {shorten(each.subject, 60)}".strip() for each in earlier.since]
    if rest := len(commits[COMMITS_NAMED:]):
        commits[COMMITS_NAMED:] = [f"and {rest:,} more"]
    text = f"this edit passes against the last prompt, but not against {prompt} ({_some(moves)})."
    text += f" The commits since then: {'; '.join(commits)}." * bool(commits)
    return Remark(SLOW_DECAY, text, "bad" if found.verdict == "fail" else "warn")


def production_loss(loss: ProductionLoss, *, rechecked: bool = False) -> str:
    was, now = numbers.percent(loss.was), numbers.percent(loss.now)
    if rechecked:
        return f"on {_some(list(loss.names))}, the receipts have {was}, and fresh samples {now}."
    return (
        f"on {_some(list(loss.names))}, the old prompt used to pass {was}, and now passes {now}. "
        "This edit is not the cause: the model or its provider has probably changed."
    )


def sensitivity(result: Result) -> str:
    if result.could_miss is None or result.verdict != "pass":
        return ""
    drop = numbers.points(result.could_miss)
    return f"Could miss one scenario's drop of under {drop} points. More `runs` see more."


def remarks(result: Result) -> list[Remark]:
    """Everything a suite's report says besides its tables, the most urgent first."""
    found = [Remark("Error", error, "bad") for error in result.errors]
    found += [
        Remark(PRODUCTION_GOT_WORSE, production_loss(each, rechecked=bool(result.rechecked)), "bad")
        for each in result.production_got_worse
    ]
    found += dict.fromkeys(map(decay, result.earlier))
    for label, override in (
        ("Waived", result.waiver),
        ("Bypassed", result.bypass),
        ("Retested", result.retest),
    ):
        if override:
            found.append(Remark(label, override_text(override), "warn"))
    if result.rollback:
        text = f"no evaluation is needed to go back to the prompt of {result.rollback[:7]}"
        found.append(Remark("Rollback", text, "warn"))
    if models := _model_change(result):
        found.append(Remark("Model", models, "quiet"))
    found += [Remark("Tests changed", change, "warn") for change in result.bench_changes]
    found += [Remark("Truncated", text, "warn") for text in _truncations(result)]
    every_arm = [
        arm for scenario in highlights.sampled(result) for _, arm in highlights.arms(scenario)
    ]
    if invalid := sum(arm.judge_invalid for arm in every_arm):
        text = f"the judge gave no verdict on {numbers.count(invalid, 'run')}, counted as failed"
        if any(
            output.passed and output.notes
            for arm in every_arm
            if arm.judge_invalid
            for output in arm.outputs
        ):
            text += " or, in a pair, as a tie"
        found.append(Remark("Warning", text, "warn"))
    found += [Remark("Warning", warning, "warn") for warning in result.warnings]
    found += [Remark("Note", note, "quiet") for note in result.notes]
    if result.receipt or result.recorded:
        text = ", ".join(filter(None, [result.receipt, result.recorded]))
        found.append(Remark("Receipt", text, "quiet"))
    return found


def fold(found: list[Remark], limit: int | None) -> list[Remark]:
    """Keeps `limit` remarks of each kind, and counts the others."""
    kept = []
    for (label, tone), run in groupby(found, key=lambda remark: (remark.label, remark.tone)):
        alike = list(run)
        shown = alike[:limit]
        kept += shown
        if rest := len(alike) - len(shown):
            kept.append(Remark(label, f"… and {rest:,} more, which --json lists", tone))
    return kept


def override_text(override: Override) -> str:
    names = ", ".join(override.names)
    return f'{names + ", " if names else ""}by {override.by}: "{override.reason}"'


def runs(output: Output, most: int | None = 6) -> str:
    """Which runs had this output: `run 3`, `runs 1-4, 7`; past `most` spans, how many."""
    spans: list[list[int]] = []
    for run in sorted(output.runs):
        if spans and spans[-1][1] == run - 1:
            spans[-1][1] = run
        else:
            spans.append([run, run])
    if most and len(spans) > most:
        return numbers.count(len(output.runs), "run")
    listed = ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in spans)
    return f"{'run' if len(output.runs) == 1 else 'runs'} {listed}"


def plan(planned: Plan) -> str:
    least, most = planned.estimated_cost_usd, planned.cost_at_most_usd
    text = f"{numbers.count(planned.calls_needed, 'call')} needed, {planned.calls_cached:,} cached"
    if planned.calls_needed:
        text += ", cost not known yet" if least is None else f", about {numbers.dollars(least)}"
    if planned.calls_at_most > planned.calls_needed:
        cost = f" and {numbers.dollars(most)}" if most else ""
        calls = numbers.count(planned.calls_at_most, "call")
        text += f"; at most {calls}{cost}, if every doubt stays open"
    runs = ". Each run of an application is counted as one call, however many it makes."
    return text + runs * planned.counts_runs


def spending(subject: Report | Result) -> str:
    if subject.plan:
        return plan(subject.plan)
    if not subject.calls and not subject.cached_calls:
        return "No calls made"
    parts = [
        f"{numbers.count(subject.calls, 'call')} made",
        f"{subject.cached_calls:,} cached",
        numbers.dollars(subject.cost_usd),
    ]
    if isinstance(subject, Report) and subject.duration_ms:
        parts.append(numbers.duration(subject.duration_ms))
    return ", ".join(parts)


def suite_tally(report: Report) -> str:
    counts = Counter(suite_verdict(report, result) for result in report.suites)
    listed = ", ".join(f"{number:,} {word}" for word, number in counts.items())
    suites = numbers.count(len(report.suites), "suite")
    return suites if report.plan else f"{suites}: {listed}"


def figures(scenario: ScenarioResult) -> str:
    return " → ".join(highlights.figure(scenario, arm) for _, arm in highlights.arms(scenario))


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if names[3:] else "")


def _span(interval: Interval, write: Callable[[float], str]) -> str:
    low, high = write(abs(interval.low)), write(abs(interval.high))
    if interval.high < 0:
        return f"down by {high}" if low == high else f"down by {high} to {low}"
    if interval.low > 0:
        return f"up by {low}" if low == high else f"up by {low} to {high}"
    return f"between {low} lower and {high} higher"


def _model_change(result: Result) -> str:
    before, after = result.baseline, result.proposed
    if before is None or after is None:
        return ""
    names = arm_name(before, after), arm_name(after, before)
    return " → ".join(names) if names[0] != names[1] else ""


def _truncations(result: Result) -> list[str]:
    counts: dict[str, Counter[str]] = {}
    places: dict[str, dict[str, None]] = {}
    for scenario in highlights.sampled(result):
        for side, arm in highlights.arms(scenario):
            for output in arm.outputs:
                if output.truncated:
                    counts.setdefault(output.truncated, Counter())[side] += len(output.runs)
                    places.setdefault(output.truncated, {})[scenario.name] = None
    texts = []
    for cap, by_side in counts.items():
        where = _some(list(places[cap]))
        split = f" ({by_side['before']:,} before, {by_side['after']:,} after)"
        replies = numbers.count(by_side.total(), "reply", "replies")
        texts.append(f"{replies}{'' if by_side['measured'] else split} hit {cap}, in {where}")
    return texts

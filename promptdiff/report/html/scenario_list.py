"""Arranges a suite's scenarios for the page: their filters, and their outputs side by side."""

from typing import NamedTuple

from promptdiff.contracts.result import ArmResult, Output, Result, ScenarioResult
from promptdiff.report.content import highlights
from promptdiff.report.html.word_diff import Span, word_diff

SHORT_LIST = 12
OPENED = 2
_ALIKE = 0.5  # outputs that share less are different answers, and marks would only be clutter


class Filter(NamedTuple):
    name: str
    label: str
    size: int


class Card(NamedTuple):
    output: Output
    spans: list[Span]


class Column(NamedTuple):
    side: str
    arm: ArmResult
    cards: list[Card]


def groups(scenario: ScenarioResult) -> list[str]:
    """The filters that keep this scenario."""
    belongs = {
        "all": True,
        "flipped": highlights.change(scenario) != 0 or bool(highlights.flips(scenario, 1)),
        "blocking": highlights.blocks(scenario),
        "imperfect": scenario.proposed.passes < scenario.proposed.total_runs,
    }
    return [name for name, member in belongs.items() if member]


def filters(result: Result) -> list[Filter]:
    labels = {
        "all": "All",
        "flipped": "Flipped",
        "blocking": "Blocking",
        "imperfect": "With a failed run",
    }
    if not highlights.has_baseline(result):
        del labels["flipped"]
    memberships = [groups(scenario) for scenario in highlights.with_rows(result.scenarios)]
    return [
        Filter(name, label, sum(name in member for member in memberships))
        for name, label in labels.items()
    ]


def first_filter(result: Result) -> str:
    """A long list starts at what flipped, unless that would hide a finding."""
    notable = [
        scenario
        for scenario in highlights.with_rows(result.scenarios)
        if highlights.stands_out(scenario)
    ]
    long = len(highlights.with_rows(result.scenarios)) > SHORT_LIST
    return (
        "flipped"
        if long and notable and all("flipped" in groups(each) for each in notable)
        else "all"
    )


def opened(result: Result) -> set[str]:
    """The scenarios whose outputs show at once."""
    blocking = [scenario for scenario in highlights.suspects(result) if highlights.blocks(scenario)]
    first = [
        *highlights.suspects(result),
        *filter(highlights.stands_out, highlights.ranked(result.scenarios)),
    ]
    return {scenario.name for scenario in blocking[:OPENED] or first[:1]}


def columns(scenario: ScenarioResult) -> list[Column]:
    """Each arm's outputs, led by the one that shows the move, with what differs marked."""
    before, after = highlights.exhibit(scenario)
    old, new = _marked(before, after)
    if scenario.baseline is None:
        return [_column("Outputs", scenario.proposed, after, new)]
    return [
        _column("Before", scenario.baseline, before, old),
        _column("After", scenario.proposed, after, new),
    ]


def _marked(before: Output | None, after: Output | None) -> tuple[list[Span], list[Span]]:
    if before is None or after is None or before.passed == after.passed:
        return [], []
    spans = word_diff(before.text, after.text)
    shared = sum(len(span.text) for span in spans if span.kind == "same")
    if shared < _ALIKE * max(len(before.text), len(after.text)):
        return [], []
    return (
        [span for span in spans if span.kind != "added"],
        [span for span in spans if span.kind != "removed"],
    )


def _column(side: str, arm: ArmResult, lead: Output | None, marks: list[Span]) -> Column:
    outputs = sorted(arm.outputs, key=lambda it: (it is not lead, it.passed, -len(it.runs)))
    cards = [
        Card(output, marks if marks and output is lead else [Span("same", output.text)])
        for output in outputs
    ]
    return Column(side, arm, cards)

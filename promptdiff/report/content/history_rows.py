"""What every format of a history says about a commit."""

import math

from promptdiff.contracts.result import HistoryEntry
from promptdiff.gating.findings import Interval
from promptdiff.report.content import numbers
from promptdiff.report.content.safe_text import one_line
from promptdiff.report.content.wording import ROLLBACK, override_text

NO_HISTORY = "No commit has changed a prompt under test."
LEGEND = "Range is the 95% interval. Only ↑ and ↓ mark a change beyond noise."


def by_suite(entries: list[HistoryEntry]) -> dict[str, list[HistoryEntry]]:
    suites: dict[str, list[HistoryEntry]] = {}
    for entry in entries:
        suites.setdefault(entry.suite, []).append(entry)
    return suites


def cells(entry: HistoryEntry) -> tuple[str, str, str, str, str, str, str]:
    """Commit, day, verdict, pass rate, its interval, cost per run, and the evaluation's cost."""
    return (
        entry.commit[:7],
        one_line(entry.date[:10]),
        verdict(entry),
        "" if entry.pass_rate is None else arrow(entry) + numbers.percent(entry.pass_rate),
        _span(entry.pass_rate_interval) if entry.pass_rate_interval else "",
        "" if entry.cost_per_run is None else numbers.dollars(entry.cost_per_run),
        "" if entry.cost_usd is None else numbers.dollars(entry.cost_usd),
    )


def arrow(entry: HistoryEntry) -> str:
    change = entry.change_interval
    return "" if change is None else "↑" if change.low > 0 else "↓" if change.high < 0 else ""


def _span(interval: Interval) -> str:
    """Rounded outwards."""
    low, high = (round(100 * bound, 6) for bound in (interval.low, interval.high))
    return f"{math.floor(low)}–{math.ceil(high)}"


def metrics(entries: list[HistoryEntry]) -> list[str]:
    """The named metrics that any of them has. Each gets a column."""
    return sorted({name for entry in entries for name in entry.metrics})


def values(entries: list[HistoryEntry], name: str) -> list[float | None]:
    return [entry.metrics.get(name) for entry in entries]


def scores(entry: HistoryEntry, names: list[str]) -> list[str]:
    return [numbers.score(entry.metrics[name]) if name in entry.metrics else "" for name in names]


def outcome(entry: HistoryEntry) -> str:
    """A rollback ships whatever its receipt says."""
    return ROLLBACK if entry.rollback else entry.verdict


def verdict(entry: HistoryEntry) -> str:
    if outcome(entry) != "none":
        return outcome(entry)
    return "no receipt" if entry.prompt_changed else "tests only"


def overrides(entry: HistoryEntry) -> list[str]:
    found = (("Bypassed", entry.bypass), ("Waived", entry.waiver))
    lines = [f"{label}: {override_text(override)}" for label, override in found if override]
    lines += [f"One evaluation covers {entry.since[:7]} to here"] if entry.since else []
    lines += [f"Back to the prompt of {entry.rollback[:7]}"] if entry.rollback else []
    return lines + [f"Tests changed: {change}" for change in entry.bench_changes]

"""What every format of a history says about a commit."""

from promptdiff.contracts.result import HistoryEntry
from promptdiff.report.content import numbers
from promptdiff.report.content.safe_text import one_line
from promptdiff.report.content.wording import override_text

NO_HISTORY = "No commit has changed a prompt under test."


def by_suite(entries: list[HistoryEntry]) -> dict[str, list[HistoryEntry]]:
    suites: dict[str, list[HistoryEntry]] = {}
    for entry in entries:
        suites.setdefault(entry.suite, []).append(entry)
    return suites


def cells(entry: HistoryEntry) -> tuple[str, str, str, str, str]:
    """Commit, day, verdict, pass rate and cost per run."""
    return (
        entry.commit[:7],
        one_line(entry.date[:10]),
        verdict(entry),
        "" if entry.pass_rate is None else numbers.percent(entry.pass_rate),
        "" if entry.cost_per_run is None else numbers.dollars(entry.cost_per_run),
    )


def metrics(entries: list[HistoryEntry]) -> list[str]:
    """The named metrics that any of them has. Each gets a column."""
    return sorted({name for entry in entries for name in entry.metrics})


def values(entries: list[HistoryEntry], name: str) -> list[float | None]:
    return [entry.metrics.get(name) for entry in entries]


def scores(entry: HistoryEntry, names: list[str]) -> list[str]:
    return [numbers.score(entry.metrics[name]) if name in entry.metrics else "" for name in names]


def verdict(entry: HistoryEntry) -> str:
    if entry.verdict != "none":
        return entry.verdict
    return "no receipt" if entry.prompt_changed else "tests only"


def overrides(entry: HistoryEntry) -> list[str]:
    found = (("Bypassed", entry.bypass), ("Waived", entry.waiver))
    lines = [f"{label}: {override_text(override)}" for label, override in found if override]
    return lines + [f"Tests changed: {change}" for change in entry.bench_changes]

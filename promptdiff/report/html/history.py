"""A prompt's history as a page: quality and cost, commit by commit."""

from promptdiff.contracts.result import HistoryEntry
from promptdiff.report.content import history_rows
from promptdiff.report.html import plots
from promptdiff.report.html.page import render_page


def render_history_html(entries: list[HistoryEntry]) -> str:
    return render_page(
        "history.html",
        suites=history_rows.by_suite(entries),
        history_rows=history_rows,
        plots=plots,
    )

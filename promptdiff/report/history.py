"""A prompt's history, as `log` prints it."""

from promptdiff.contracts.result import REPORT_FORMAT, HistoryEntry
from promptdiff.errors import Refusal
from promptdiff.report.content import history_rows, wording
from promptdiff.report.content.safe_text import one_line
from promptdiff.report.markdown import escaping
from promptdiff.report.text import columns
from promptdiff.report.text.terminal import STYLES, Block, Page, join

HISTORY_FORMATS = ("text", "json", "markdown", "html")


def render_history(
    entries: list[HistoryEntry], format: str, *, color: bool = False, width: int = 80
) -> str:
    """The whole document, ending in a newline. `entries` come, and are shown, newest first."""
    if format == "text":
        page = Page(color, width)
        blocks = [_text(page, *suite) for suite in history_rows.by_suite(entries).items()]
        return join(blocks or [[history_rows.NO_HISTORY]])
    if format == "json":
        from promptdiff.report.json_text import render_json

        return render_json({"version": REPORT_FORMAT, "entries": entries})
    if format == "markdown":
        tables = [_markdown(*suite) for suite in history_rows.by_suite(entries).items()]
        return "\n\n".join(tables or [history_rows.NO_HISTORY]) + "\n"
    if format == "html":
        from promptdiff.report.html.history import render_history_html

        return render_history_html(entries)
    raise Refusal(f"A history has no {format} format. Use one of: {', '.join(HISTORY_FORMATS)}.")


def _text(page: Page, suite: str, entries: list[HistoryEntry]) -> Block:
    named = history_rows.metrics(entries)
    rows = [("commit", "date", "verdict", "passes", "cost/run", *map(one_line, named))]
    rows += [(*history_rows.cells(each), *history_rows.scores(each, named)) for each in entries]
    sides = "<<<>>" + ">" * len(named)
    sizes = [max(map(len, column)) for column in zip(*rows, strict=True)]
    room = max(page.width - sum(sizes) - 2 * len(sizes) - 2, 12)
    lines = [page.paint(one_line(suite), "bold")]
    for entry, row in zip([None, *entries], rows, strict=True):
        cells = [f"{cell:{side}{size}}" for cell, side, size in zip(row, sides, sizes, strict=True)]
        if entry is None:
            lines.append(page.paint("  ".join(["", *cells, "subject"]), "dim"))
            continue
        cells[2] = page.paint(cells[2], STYLES[wording.VERDICT_TONES[entry.verdict]])
        subject = one_line(entry.subject)
        if columns.columns(subject) > room:
            subject = next(columns.fold(subject, room - 1)) + "…"
        lines.append("  ".join(["", *cells, subject]).rstrip())
        for remark in history_rows.overrides(entry):
            lines += page.prose(remark, "yellow", " " * (sizes[0] + 4))
    return lines


def _markdown(suite: str, entries: list[HistoryEntry]) -> str:
    rows, named = [], history_rows.metrics(entries)
    for entry in entries:
        commit, date, verdict, passes, cost = history_rows.cells(entry)
        notes = "; ".join(history_rows.overrides(entry))
        texts = map(escaping.prose, (entry.author, entry.subject, notes))
        figures = [passes, escaping.prices(cost), *history_rows.scores(entry, named)]
        rows.append([escaping.code(commit), date, verdict, *figures, *texts])
    headings = ["Commit", "Date", "Verdict", "Passes", "Cost/run", *map(escaping.code, named)]
    sides = f"lllrr{'r' * len(named)}lll"
    table = escaping.table([*headings, "Author", "Subject", "Record"], sides, rows)
    return f"### {escaping.code(suite)}\n\n{table}"

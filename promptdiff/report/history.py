"""A prompt's history, as `log` prints it."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice

from promptdiff.contracts.result import REPORT_FORMAT, HistoryEntry
from promptdiff.errors import Refusal
from promptdiff.report.content import history_rows, wording
from promptdiff.report.content.safe_text import one_line
from promptdiff.report.markdown import escaping
from promptdiff.report.text import columns
from promptdiff.report.text.terminal import STYLES, Block, Page

HISTORY_FORMATS = ("text", "json", "markdown", "html")
PAGE_ENTRIES = 40
SUBJECT_COLUMNS = 50  # git's own advice for the length of a subject


def render_history(
    entries: list[HistoryEntry], format: str, *, color: bool = False, width: int = 80
) -> str:
    """The whole document, ending in a newline. `entries` come, and are shown, newest first."""
    if format == "text":
        return "".join(history_pages(entries, color=color, width=width))
    if format == "json":
        from promptdiff.report.json_text import render_json

        return render_json({"version": REPORT_FORMAT, "entries": entries})
    if format == "markdown":
        tables = [_markdown(*suite) for suite in history_rows.by_suite(entries).items()]
        closing = history_rows.LEGEND if tables else history_rows.NO_HISTORY
        return "\n\n".join([*tables, closing]) + "\n"
    if format == "html":
        from promptdiff.report.html.history import render_history_html

        return render_history_html(entries)
    raise Refusal(f"A history has no {format} format. Use one of: {', '.join(HISTORY_FORMATS)}.")


def history_pages(entries: Iterable[HistoryEntry], *, color: bool, width: int) -> Iterator[str]:
    """The text, a few commits at a time, so that a long history starts to print at once."""
    page, gap, ranged = Page(color, width), "", False
    for suite, of_suite in groupby(entries, key=lambda entry: entry.suite):
        yield gap + page.paint(one_line(suite), "bold") + "\n"
        gap, last_heading = "\n", ""
        while some := list(islice(of_suite, PAGE_ENTRIES)):
            heading, *lines = _text(page, some)
            yield "\n".join(lines if heading == last_heading else [heading, *lines]) + "\n"
            last_heading = heading
            ranged |= any(entry.pass_rate_interval for entry in some)
    if ranged:
        yield "\n".join(["", *page.prose(history_rows.LEGEND, "dim"), ""])
    elif not gap:
        yield history_rows.NO_HISTORY + "\n"


def _text(page: Page, entries: list[HistoryEntry]) -> Block:
    named = history_rows.metrics(entries)
    headings = ("commit", "date", "verdict", "passes", "range", "cost/run", "spent")
    rows = [(*headings, *map(one_line, named))]
    rows += [(*history_rows.cells(each), *history_rows.scores(each, named)) for each in entries]
    sides = "<<<><>>" + ">" * len(named)
    sizes = [max(map(len, column)) for column in zip(*rows, strict=True)]
    room, indent = page.width - sum(sizes) - 2 * len(sizes) - 2, " " * (sizes[0] + 4)
    longest = max(columns.columns(one_line(entry.subject)) for entry in entries)
    beside = room >= min(longest, SUBJECT_COLUMNS)
    room = room if beside else page.width - len(indent)
    lines: Block = []
    for entry, row in zip([None, *entries], rows, strict=True):
        cells = [f"{cell:{side}{size}}" for cell, side, size in zip(row, sides, sizes, strict=True)]
        if entry is None:
            lines.append(page.paint("  ".join(["", *cells, *["subject"] * beside]), "dim"))
            continue
        cells[2] = page.paint(cells[2], STYLES[wording.VERDICT_TONES[history_rows.outcome(entry)]])
        subject = one_line(entry.subject)
        if columns.columns(subject) > room:
            subject = next(columns.fold(subject, room - 1)) + "…"
        lines.append("  ".join(["", *cells, subject if beside else ""]).rstrip())
        lines += [] if beside else [(indent + subject).rstrip()]
        for remark in history_rows.overrides(entry):
            lines += page.prose(remark, "yellow", indent)
    return lines


def _markdown(suite: str, entries: list[HistoryEntry]) -> str:
    rows, named = [], history_rows.metrics(entries)
    for entry in entries:
        commit, date, verdict, passes, span, *costs = history_rows.cells(entry)
        notes = "; ".join(history_rows.overrides(entry))
        texts = map(escaping.prose, (entry.author, entry.subject, notes))
        figures = [passes, span, *map(escaping.prices, costs), *history_rows.scores(entry, named)]
        rows.append([escaping.code(commit), date, verdict, *figures, *texts])
    headings = ["Commit", "Date", "Verdict", "Passes", "Range", "Cost/run", "Spent"]
    headings += map(escaping.code, named)
    sides = f"lllrlrr{'r' * len(named)}lll"
    table = escaping.table([*headings, "Author", "Subject", "Record"], sides, rows)
    return f"### {escaping.code(suite)}\n\n{table}"

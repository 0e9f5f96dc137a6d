"""The table of candidate models that `--model` prints."""

from collections.abc import Iterator
from statistics import fmean

from promptdiff.contracts.result import Report, Result
from promptdiff.gating.evidence import COST, LATENCY, TASK_SUCCESS
from promptdiff.gating.statistics.intervals import pooled_wilson
from promptdiff.report.content import highlights, numbers, wording
from promptdiff.report.content.safe_text import one_line
from promptdiff.report.formats import render
from promptdiff.report.markdown import escaping
from promptdiff.report.text import columns
from promptdiff.report.text.terminal import STYLES, Block, Page, join

_HEADINGS = {TASK_SUCCESS: "passes", COST: "cost/run", LATENCY: "p95"}
_NOT_SHOWN = ("schema_validity", "judge_score")  # the pass rate has these in it
_GATE = {"pass": "passes", "fail": "blocked", "incomplete": "no verdict"}


def render_candidates(report: Report, format: str, *, color: bool = False, width: int = 80) -> str:
    """The other formats show each candidate as a suite of its own."""
    if report.plan or format not in ("text", "markdown"):
        return render(report, format, color=color, width=width)
    suites: dict[str, list[Result]] = {}
    for result in report.suites:
        suites.setdefault(result.path, []).append(result)
    ending = f"{wording.spending(report)}. No receipt was written."
    if format == "markdown":
        return "\n\n".join([*map(_markdown, suites.values()), escaping.prices(ending)]) + "\n"
    page = Page(color, width)
    blocks = [block for results in suites.values() for block in _text(page, report, results)]
    return join([*blocks, page.prose(ending, "dim")])


def _text(page: Page, report: Report, results: list[Result]) -> list[Block]:
    rows = [[one_line(cell) for cell in row] for row in _rows(results)]
    sizes = [max(map(columns.columns, column)) for column in zip(*rows, strict=True)]
    styles = ["dim", *[""] * (len(rows) - len(results) - 1)]
    styles += [STYLES[wording.VERDICT_TONES[each.verdict]] for each in results]
    table = []
    for (name, *figures, gate), style in zip(rows, styles, strict=True):
        cells = [cell.rjust(size) for cell, size in zip(figures, sizes[1:], strict=False)]
        line = "  ".join(["", columns.pad(name, sizes[0]), *cells, gate])
        table.append(page.paint(line.rstrip(), style))
    name, *rest = map(one_line, (results[0].name, results[0].path, wording.sides(report)))
    title = "  ".join([page.paint(name, "bold"), *rest])
    return [[title], table, page.remarks(list(_remarks(results)))]


def _markdown(results: list[Result]) -> str:
    headings, *rows = _rows(results)
    cells = [[escaping.code(name), *map(escaping.prices, rest)] for name, *rest in rows]
    sides = f"l{'r' * (len(headings) - 2)}l"
    table = escaping.table([escaping.prose(each) for each in headings], sides, cells)
    remarks = [
        f"- **{escaping.prose(each.label)}:** {escaping.prose(each.text)}"
        for each in _remarks(results)
    ]
    parts = [f"### {escaping.code(results[0].name)}", table, "\n".join(remarks)]
    return "\n\n".join(filter(None, parts))


def _rows(results: list[Result]) -> list[list[str]]:
    """The headings, the baseline if anything is known of it, and each candidate."""
    named = (name for each in results for name in each.metrics if name not in _NOT_SHOWN)
    quality = [
        name for name in dict.fromkeys([TASK_SUCCESS, *named]) if name not in (COST, LATENCY)
    ]
    compared = any(map(highlights.has_baseline, results))

    def row(model: str, values: dict[str, float], spans: dict[str, str], gate: str) -> list[str]:
        shown = {name: _value(name, value) for name, value in values.items()}
        cells = [cell for name in quality for cell in (shown.get(name, ""), spans.get(name, ""))]
        return [model, *cells, shown.get(COST, ""), shown.get(LATENCY, ""), gate]

    span = "change (95%)" if compared else "95%"
    headings = [cell for name in quality for cell in (_HEADINGS.get(name, name), span)]
    rows = [["model", *headings, _HEADINGS[COST], _HEADINGS[LATENCY], "gate"]]
    # If the old model cannot run, each candidate may have the old text on itself as its baseline.
    models = {each.baseline.model for each in results if each.baseline and each.metrics}
    if len(models) == 1 and (before := _baseline(results)):
        rows.append(row(models.pop(), before, {}, "baseline" if compared else "its receipt"))
    for each in results:
        after = {n: m.after for n, m in each.metrics.items() if m.after is not None}
        spans = {name: _span(each, name) for name in quality if name in after}
        gate = (
            _GATE.get(each.verdict, each.verdict) if each.scenarios or each.errors else "the same"
        )
        rows.append(row(_model(each), after, spans, gate))
    return rows


def _baseline(results: list[Result]) -> dict[str, float]:
    """Each comparison has some samples of its own, so the figures are averaged."""
    seen: dict[str, list[float]] = {}
    for each in results:
        before = {name: metric.before for name, metric in each.metrics.items()}
        for name, value in (before | each.baseline_on_record).items():
            if value is not None:
                seen.setdefault(name, []).append(value)
    return {name: fmean(values) for name, values in seen.items()}


def _value(name: str, value: float) -> str:
    return numbers.percent(value) if name == TASK_SUCCESS else numbers.metric_value(name, value)


def _span(result: Result, name: str) -> str:
    """The change with its interval or, with no baseline, the interval of the pass rate itself."""
    metric = result.metrics[name]
    assert metric.after is not None
    if metric.before is not None and metric.interval:
        moves = (metric.after - metric.before, metric.interval.low, metric.interval.high)
        change, low, high = (
            numbers.signed_points(each)
            if name == TASK_SUCCESS
            else numbers.metric_change(name, each)
            for each in moves
        )
        return f"{change} ({low} to {high})"
    parts = [
        (e.dataset.rows, e.dataset.rows_drawn) if e.dataset else (1, e.proposed.total_runs)
        for e in result.scenarios
        if e.kind != "compare" and e.proposed.total_runs and not e.is_group
    ]
    if name != TASK_SUCCESS or not parts:
        return ""
    interval = pooled_wilson(metric.after, parts)
    return f"{numbers.percent(interval.low)} to {numbers.percent(interval.high)}"


def _model(result: Result) -> str:
    return result.proposed.model if result.proposed else ""


def _remarks(results: list[Result]) -> Iterator[wording.Remark]:
    """What several candidates share is said once."""
    said: dict[wording.Remark, list[str]] = {}
    for each in results:
        if each.verdict == "fail":
            yield wording.Remark(_model(each), wording.headline(each), "bad")
        for remark in wording.remarks(each):
            if remark.label != "Model":
                said.setdefault(remark, []).append(_model(each))
    for remark, models in said.items():
        shared = len(models) == len(results)
        yield remark if shared else remark._replace(label=f"{remark.label} ({', '.join(models)})")

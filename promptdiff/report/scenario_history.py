"""Each scenario's history, as `log --scenarios` prints it."""

from itertools import groupby

from promptdiff.contracts.result import REPORT_FORMAT, ScenarioHistory, ScenarioRun
from promptdiff.errors import Refusal
from promptdiff.report.content import numbers
from promptdiff.report.content.safe_text import one_line
from promptdiff.report.markdown import escaping
from promptdiff.report.text import columns
from promptdiff.report.text.terminal import Block, Page, join

NO_SUITE = "There is no suite in HEAD."
_MARKDOWN_EVALUATIONS = 12
# In the order of the table: the words, the colour and the advice.
_TRAITS = {
    "never_passes": ("never passes", "red", "Mend the prompt or the grader: it guards nothing."),
    "flaky": ("flaky", "yellow", "One prompt both passed and failed it, so it takes more calls."),
    None: ("", "", ""),
    "never_failed": ("never failed", "dim", "No prompt has failed it yet. Check that one could."),
}


def render_scenario_history(
    histories: list[ScenarioHistory], format: str, *, color: bool = False, width: int = 80
) -> str:
    if format == "json":
        from promptdiff.report.json_text import render_json

        return render_json({"version": REPORT_FORMAT, "scenarios": histories})
    suites = {
        suite: sorted(found, key=lambda each: list(_TRAITS).index(each.trait))
        for suite, found in groupby(histories, key=lambda each: each.suite)
    }
    traits = {each.trait for each in histories}
    advice = [f"{w.capitalize()}: {a}" for t, (w, _, a) in _TRAITS.items() if t and t in traits]
    if format == "text":
        page = Page(color, width)
        tables = [_text(page, *suite) for suite in suites.items()] or [[NO_SUITE]]
        return join([*tables, [line for each in advice for line in page.prose(each, "dim")]])
    if format == "markdown":
        sections = [_markdown(*suite) for suite in suites.items()] or [NO_SUITE]
        return "\n\n".join([*sections, *advice]) + "\n"
    raise Refusal(f"--scenarios has no {format} format. Use one of: text, json, markdown.")


def _text(page: Page, suite: str, histories: list[ScenarioHistory]) -> Block:
    rows = [("scenario", "finding", "passes")]
    for each in histories:
        name = columns.clip(one_line(each.name), page.width // 3)
        rows.append((name, _TRAITS[each.trait][0], _total(each)))
    sizes = [max(map(columns.columns, column)) for column in zip(*rows, strict=True)]
    size = max((len(_count(run)) for each in histories for run in each.evaluations), default=1)
    most = max((page.width - sum(sizes) - 2 * len(sizes) - 3) // (size + 1), 1)
    lines = [page.paint(one_line(suite), "bold")]
    for history, (name, finding, total) in zip([None, *histories], rows, strict=True):
        cells = ["", columns.pad(name, sizes[0]), finding.ljust(sizes[1]), total.rjust(sizes[2])]
        if history is None:
            lines.append(page.paint("  ".join([*cells, "each evaluation, newest first"]), "dim"))
            continue
        cells[2] = page.paint(cells[2], _TRAITS[history.trait][1])
        lines.append("  ".join([*cells, _counts(history, most, size)]))
    return lines


def _markdown(suite: str, histories: list[ScenarioHistory]) -> str:
    rows = (
        [escaping.code(e.name), _TRAITS[e.trait][0], _total(e), _counts(e, _MARKDOWN_EVALUATIONS)]
        for e in histories
    )
    headings = ["Scenario", "Finding", "Passes", "Each evaluation, newest first"]
    return f"### {escaping.code(suite)}\n\n{escaping.table(headings, 'llrl', rows)}"


def _total(history: ScenarioHistory) -> str:
    runs = sum(each.total_runs for each in history.evaluations)
    return numbers.fraction(sum(each.passes for each in history.evaluations), runs) if runs else ""


def _counts(history: ScenarioHistory, most: int, size: int = 0) -> str:
    shown = [_count(run).rjust(size) for run in history.evaluations[:most]]
    return " ".join(shown + ["…"] * (len(history.evaluations) > most)) or "not evaluated yet"


def _count(run: ScenarioRun) -> str:
    if run.score is None:
        return numbers.fraction(run.passes, run.total_runs)
    return numbers.score(run.score)

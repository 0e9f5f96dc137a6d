"""The report as a pull request comment."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from promptdiff.contracts.result import Output, PromptChange, Report, Result, ScenarioResult
from promptdiff.report.content import highlights, numbers, wording
from promptdiff.report.content.safe_text import shorten
from promptdiff.report.markdown import escaping
from promptdiff.report.markdown.line_diff import line_diff

MOST_BYTES = 60_000  # GitHub takes a comment of 65,536 characters
OUTPUT_CHARACTERS = 800
OUTPUT_LINES = 20
REFUSAL_CHARACTERS = 4000
FAILURES = 5
SAMPLES = 3
FILES = 10
_MARKS = {"bad": "❌ ", "warn": "⚠️ ", "good": "✅ ", "quiet": ""}
_CUT = "_The rest does not fit in a comment. `--format html` has all of it._"


class _Detail(NamedTuple):
    rows: int
    exhibits: int
    remarks: int
    diff_lines: int


# Tried in order, so that one suite's evidence never crowds out another's verdict.
_DETAILS = (_Detail(25, 5, 20, 120), _Detail(10, 2, 5, 20), _Detail(3, 0, 2, 0))


def render_markdown(report: Report, *, every_output: bool = False) -> str:
    for detail in _DETAILS:
        blocks = list(filter(None, _report(report, detail, every_output)))
        if sum(map(_size, blocks)) <= MOST_BYTES:
            return "\n\n".join(blocks) + "\n"
    kept, room = [], MOST_BYTES - _size(_CUT)
    for block in blocks:
        room -= _size(block)
        if room < 0:
            break
        kept.append(block)
    return "\n\n".join([*kept, _CUT]) + "\n"


def _size(block: str) -> int:
    return len(block.encode()) + 2


def _report(report: Report, detail: _Detail, every_output: bool) -> Iterator[str]:
    yield f"## promptdiff: {_verdict(wording.verdict(report))}"
    sides = " → ".join(escaping.code(side) for side in (report.baseline, report.proposed) if side)
    tally = wording.suite_tally(report) if len(report.suites) > 1 else ""
    yield " · ".join(filter(None, [sides, tally, escaping.prices(wording.spending(report))]))
    notes = report.notes[: detail.remarks]
    if report.verdict == "incomplete" and not report.suites:
        # A refusal has lines of its own, and commands that must stay whole.
        yield from (escaping.fenced(shorten(note, REFUSAL_CHARACTERS)) for note in notes)
    else:
        yield "\n".join(f"- Note: {escaping.prose(note)}" for note in notes)
    if not report.suites and not report.notes:
        yield "Nothing to evaluate."
    for result in highlights.failures_first(report.suites):
        verdict = _verdict(wording.suite_verdict(report, result))
        path = escaping.code(wording.subject_path(result))
        path += f" · against {escaping.code(result.against)}" if result.against else ""
        yield f"### {escaping.code(result.name)}: {verdict}\n\n{path}".rstrip()
        yield from _edits(result.prompts, detail.diff_lines)
        yield from _suite(result, detail, every_output)


def _suite(result: Result, detail: _Detail, every_output: bool) -> Iterator[str]:
    remarks = wording.fold(wording.remarks(result), detail.remarks)
    yield _remarks([each for each in remarks if each.label in wording.URGENT])
    if result.plan:
        yield escaping.prices(wording.plan(result.plan))
    elif result.scenarios:
        yield _scenarios(result, detail.rows)
        yield from (
            _dataset(each, detail.exhibits) for each in highlights.datasets(result)[: detail.rows]
        )
        shown = (
            highlights.ranked(highlights.sampled(result))
            if every_output
            else [*highlights.suspects(result), *highlights.ungraded(result)]
        )
        yield from map(_exhibit, shown[: detail.exhibits])
        if rest := len(shown[detail.exhibits :]):
            yield f"`--format html` has the outputs of {numbers.count(rest, 'more scenario')}."
        if not shown:
            yield _samples(result, min(detail.exhibits, SAMPLES))
        yield _metrics(result)
        yield wording.sensitivity(result)
    yield _remarks([each for each in remarks if each.label not in wording.URGENT])
    for step in result.next_steps:
        label = escaping.prose(step.label.removesuffix(":"))
        yield f"**{label}:**\n\n{escaping.fenced(step.command, 'sh')}"


def _remarks(remarks: list[wording.Remark]) -> str:
    return "\n".join(f"- **{each.label}:** {escaping.prose(each.text)}" for each in remarks)


def _edits(prompts: list[PromptChange], most_lines: int) -> Iterator[str]:
    for prompt in prompts[:FILES] if most_lines else ():
        lines = list(islice(line_diff(prompt.before or "", prompt.after or ""), most_lines + 1))
        if len(lines) > most_lines:
            lines[-1] = "@@ more in the HTML report @@"
        if lines:
            path = f"{escaping.code(prompt.path)}\n\n" if len(prompts) > 1 else ""
            yield path + escaping.fenced("\n".join(lines), "diff")
    if most_lines and (rest := len(prompts[FILES:])):
        yield f"`--format html` has the edits to {numbers.count(rest, 'more file')}."


def _samples(result: Result, most: int) -> str:
    """Where nothing failed: what a reviewer would still want to read, what moved first."""

    def reads_the_same(scenario: ScenarioResult) -> bool:
        before, after = highlights.exhibit(scenario)
        return bool(before and after and before.text == after.text)

    answered = [each for each in highlights.sampled(result) if each.proposed.outputs]
    shown = highlights.ranked(sorted(answered, key=reads_the_same))[:most]
    if not shown:
        return ""
    exhibits = "\n\n".join(_exhibit(each, wording.figures) for each in shown)
    return f"<details><summary>A few outputs</summary>\n\n{exhibits}\n\n</details>"


def _scenarios(result: Result, limit: int) -> str:
    rows = []
    for label, before, after, scenario, remark in highlights.table(result, limit):
        if scenario:
            label = escaping.code(label)
            remark = _MARKS[highlights.tone(scenario)] + _about(scenario, wording.status)
        rows.append([label, before, after, remark])
    if highlights.has_baseline(result):
        return escaping.table(["Scenario", "Before", "After", "Finding"], "lrrl", rows)
    return escaping.table(
        ["Scenario", "Passes", "Finding"], "lrl", [[a, c, d] for a, _, c, d in rows]
    )


def _dataset(scenario: ScenarioResult, most: int) -> str:
    lines = [f"{escaping.code(scenario.name)}: {_about(scenario, wording.net_change)}", ""]
    for went_down, row in highlights.flips(scenario, min(most, 3)):
        lines.append(f"- {'Down' if went_down else 'Up'}: {escaping.code(row.input or row.name)}")
    return "\n".join(lines).rstrip()


def _metrics(result: Result) -> str:
    rows = []
    for name, metric in result.metrics.items():
        before, after = map(escaping.prices, numbers.metric_pair(name, metric.before, metric.after))
        status = _MARKS[wording.metric_tone(metric)] + wording.metric_status(metric)
        finding = escaping.prose(wording.metric_finding(name, metric))
        rows.append(
            [escaping.code(name), before, after, f"{status}. {finding}" if finding else status]
        )
    return escaping.table(["Metric", "Before", "After", "Finding"], "lrrl", rows) if rows else ""


def _exhibit(
    scenario: ScenarioResult, say: Callable[[ScenarioResult], str] = wording.finding
) -> str:
    heading = f"**Scenario** {escaping.code(scenario.name)}: {_about(scenario, say)}"
    heading = heading.removesuffix(": ")
    before, after = highlights.exhibit(scenario)
    if after is None:
        return heading
    lines = _marked("> ", scenario.input) if scenario.input else []
    text = highlights.output_text(after)
    same = before and (highlights.output_text(before), before.passed) == (text, after.passed)
    if before and not same:
        old, text = highlights.from_first_difference(highlights.output_text(before), text, 200)
        lines += _marked("- ", old) + _grade(before)
    lines += _marked("  " if same else "+ ", text) + _grade(after)
    return heading + "\n\n" + escaping.fenced("\n".join(lines), "diff")


def _about(scenario: ScenarioResult, say: Callable[[ScenarioResult], str]) -> str:
    """These words are our own, unless they name a metric of the suite's."""
    return escaping.prose(say(scenario)) if scenario.metric else say(scenario)


def _grade(output: Output) -> list[str]:
    lines = _marked("! ", f"truncated: hit {output.truncated}") if output.truncated else []
    for failure in output.failures[:FAILURES]:
        lines += _marked("! ", failure)
    if rest := len(output.failures[FAILURES:]):
        lines.append(f"! … and {numbers.count(rest, 'more check')}")
    return lines + [line for note in output.notes[:FAILURES] for line in _marked("# ", note)]


def _marked(mark: str, text: str) -> list[str]:
    opening = "\n".join(text.rstrip().split("\n", OUTPUT_LINES)[:OUTPUT_LINES])
    kept = shorten(text.rstrip(), min(len(opening), OUTPUT_CHARACTERS))
    return [mark + line for line in (kept or "(no text)").split("\n")]


def _verdict(verdict: str) -> str:
    return _MARKS[wording.VERDICT_TONES[verdict]] + verdict.upper()

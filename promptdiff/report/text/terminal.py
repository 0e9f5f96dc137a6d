"""The report as a terminal shows it. Hooks print this, so it imports nothing slow."""

from collections.abc import Iterable
from itertools import islice

from promptdiff.contracts.result import (
    EarlierComparison,
    NextStep,
    Output,
    Report,
    Result,
    ScenarioResult,
)
from promptdiff.report.content import highlights, numbers, wording
from promptdiff.report.content.safe_text import one_line, printable, shorten
from promptdiff.report.text import columns

ROWS = 10
EXHIBITS = 3
FLIPS = 2  # each way
OUTPUT_LINES = 6
FAILURES = 3
FAILURE_CHARACTERS = 300
REMARKS = 8  # of each kind
NARROWEST, WIDEST = 40, 110

STYLES = {"bad": "red", "warn": "yellow", "good": "green", "quiet": ""}
_SHORT_NAMES = {"cost_per_run": "cost/run", "p95_latency_ms": "p95"}

Block = list[str]


def render_text(report: Report, *, color: bool, width: int, every_output: bool) -> str:
    return join(Page(color, width, every_output).report(report))


def join(blocks: Iterable[Block]) -> str:
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


class Page:
    """Turns the parts of a report into blocks of lines."""

    def __init__(self, color: bool, width: int, every_output: bool = False) -> None:
        self.paint = columns.painter(color)
        self.width = min(max(width, NARROWEST), WIDEST)
        self.every_output = every_output

    def report(self, report: Report) -> list[Block]:
        notes = [line for note in report.notes for line in columns.wrap(note, self.width)]
        blocks = [block for result in report.suites for block in self.suite(report, result)]
        several = len(report.suites) > 1
        # The notes alone can fail a report, and then no suite's banner says so.
        unsaid = report.verdict not in ("pass", *(result.verdict for result in report.suites))
        if not several and not (unsaid and not report.plan):
            return [*blocks, notes] if blocks or notes else [["Nothing to evaluate."]]
        title = wording.suite_tally(report) if several else "promptdiff"
        total = [self.banner(title, "", wording.verdict(report))]
        total += [line for note in report.notes for line in self.prose(note, "")]
        return [*blocks, total + (self.prose(wording.spending(report), "dim") if several else [])]

    def suite(self, report: Report, result: Result) -> list[Block]:
        verdict = wording.suite_verdict(report, result)
        title = self.banner(
            result.name,
            wording.subject_path(result),
            verdict,
            wording.sides(report, result.against),
        )
        remarks = wording.remarks(result)
        urgent = [each for each in remarks if each.label in wording.URGENT]
        closing = self.remarks([each for each in remarks if each not in urgent])
        if sensitivity := wording.sensitivity(result):
            closing += self.prose(sensitivity, "dim")
        if result.plan or result.calls or result.cached_calls:
            alone = len(report.suites) == 1 and not result.plan and report.calls == result.calls
            whole = alone and report.cached_calls == result.cached_calls
            closing += self.prose(wording.spending(report if whole else result), "dim")
        if result.plan or not result.scenarios:
            return [[title, *closing], self.next_steps(result.next_steps)]
        return [
            [title],
            self.remarks(urgent),
            self.table(result),
            *map(self.dataset, highlights.datasets(result)),
            *self.evidence(result),
            self.metrics(result),
            *(block for each in result.earlier for block in self.earlier(each)),
            closing,
            self.next_steps(result.next_steps),
        ]

    def earlier(self, earlier: EarlierComparison) -> list[Block]:
        found = earlier.result
        if found.verdict != "fail" or highlights.lower_is_better(earlier.metric):
            return []
        heading = self.prose(f"Against the prompt of {earlier.commit[:7]}:", "bold")
        return [heading + self.table(found), *self.evidence(found)]

    def banner(self, name: str, path: str, verdict: str, sides: str = "") -> str:
        room = self.width - len(verdict) - 2
        name = columns.clip(one_line(name), room // 2 if path or sides else room)
        rest = ""
        for part in (sides, path):
            left = room - columns.columns(name + rest) - 2
            if part and left >= min(12, len(part)):
                rest = f"  {columns.clip(one_line(part), left)}{rest}"
        gap = " " * (self.width - columns.columns(name + rest) - len(verdict))
        style = f"bold {STYLES[wording.VERDICT_TONES[verdict]]}"
        return self.paint(name, "bold") + rest + gap + self.paint(verdict.upper(), style)

    def table(self, result: Result) -> Block:
        compared = highlights.has_baseline(result)
        heading = highlights.Row("scenario", "before" * compared, "after" if compared else "passes")
        rows = [heading, *highlights.table(result, None if self.every_output else ROWS)]
        labels = [one_line(row.label) for row in rows]
        remarks = [wording.status(row.scenario) if row.scenario else row.remark for row in rows]
        before = max(len(row.before) for row in rows) + 3 * compared
        after = max(len(row.after) for row in rows) + 3
        room = self.width - 5 - before - after - max(map(len, remarks))
        names = min(max(map(columns.columns, labels)), max(room, self.width // 4))
        lines = []
        for row, label, remark in zip(rows, labels, remarks, strict=True):
            name = columns.pad(columns.clip(label, names), names)
            cells = f"  {name}{row.before:>{before}}{row.after:>{after}}"
            style = STYLES[highlights.tone(row.scenario)] if row.scenario else "dim"
            if columns.columns(cells) + 3 + len(remark) <= self.width:
                lines.append(self.paint(f"{cells}   {remark}".rstrip(), style))
            else:
                lines += [self.paint(cells, style), *self.prose(remark, style, "    ")]
        return lines

    def dataset(self, scenario: ScenarioResult) -> Block:
        lines = self.labelled(one_line(scenario.name), wording.net_change(scenario), "bold")
        # The rows of a dataset that blocks are shown in full, below.
        for went_down, row in highlights.flips(
            scenario, 0 if highlights.blocks(scenario) else FLIPS
        ):
            mark, style = ("    down  ", "red") if went_down else ("    up    ", "green")
            text = columns.clip(one_line(row.input or row.name), self.width - len(mark))
            lines.append(self.paint(mark, style) + text)
        return lines

    def evidence(self, result: Result) -> list[Block]:
        if self.every_output:
            every = highlights.with_rows(highlights.ranked(result.scenarios))
            return [self.all_outputs(scenario) for scenario in every if not scenario.dataset]
        suspects = highlights.suspects(result)
        blocks = [self.exhibit(scenario) for scenario in suspects[:EXHIBITS]]
        if rest := len(suspects[EXHIBITS:]):
            blocks.append(self.prose(f"… and {rest:,} more", "dim"))
        ungraded = highlights.ungraded(result)
        blocks += [self.exhibit(scenario) for scenario in ungraded[:ROWS]]
        if rest := len(ungraded[ROWS:]):
            blocks.append(self.prose(f"… and {rest:,} more, which --format html shows", "dim"))
        return blocks

    def exhibit(self, scenario: ScenarioResult) -> Block:
        lines = self.introduction(scenario)
        if scenario.input:
            lines += self.quote(scenario.input, "    > ", "dim", 2)
        before, after = highlights.exhibit(scenario)
        if after is None:
            return lines
        text = highlights.output_text(after)
        passing = "green" if scenario.graded else ""
        if before:
            old, text = highlights.from_first_difference(
                highlights.output_text(before), text, self.width
            )
            lines += self.quote(old, "    - ", passing if before.passed else "red", OUTPUT_LINES)
            lines += self.cut_short(before)
        lines += self.quote(text, "    + ", passing if after.passed else "red", OUTPUT_LINES)
        return lines + self.grade(after)

    def all_outputs(self, scenario: ScenarioResult) -> Block:
        if not any(arm.outputs for _, arm in highlights.arms(scenario)):
            return self.introduction(scenario) if scenario.verdict == "fail" else []
        lines = self.introduction(scenario)
        if scenario.input:
            lines += self.quote(scenario.input, "    > ", "dim", None)
        for side, arm in highlights.arms(scenario):
            for output in arm.outputs:
                heading = f"{side}, {wording.runs(output)}: {wording.outcome(scenario, output)}"
                lines += self.prose(heading, "green" if output.passed else "red", "    ")
                mark = "    - " if side == "before" else "    + "
                lines += self.quote(highlights.output_text(output), mark, "", None)
                lines += self.grade(output)
        return lines

    def introduction(self, scenario: ScenarioResult) -> Block:
        finding = wording.finding(scenario) if highlights.stands_out(scenario) else ""
        return self.labelled(one_line(scenario.name), finding, "bold")

    def grade(self, output: Output) -> Block:
        lines = self.cut_short(output)
        failures = list(output.failures)
        if not self.every_output:
            failures = [shorten(failure, FAILURE_CHARACTERS) for failure in failures[:FAILURES]]
            if rest := len(output.failures[FAILURES:]):
                failures.append(f"… and {numbers.count(rest, 'more check')}")
        for failure in failures:
            lines += columns.wrap(failure, self.width, "    ✗ ", "      ")
        for note in output.notes:
            lines += columns.wrap(note, self.width, "    · ", "      ")
        if detail := output.detail.rstrip():
            tail = detail.split("\n")
            if not self.every_output and len(tail) > OUTPUT_LINES:
                tail = ["…", *tail[-OUTPUT_LINES:]]
            for line in filter(None, tail):
                lines += self.quote(line, "      | ", "dim", None if self.every_output else 2)
        if output.sandbox:
            lines.append(f"      sandbox: {one_line(output.sandbox)}")
        return lines

    def cut_short(self, output: Output) -> Block:
        if not output.truncated:
            return []
        return self.prose(f"[truncated: hit {output.truncated}]", "yellow", "      ")

    def quote(self, text: str, mark: str, style: str, limit: int | None) -> Block:
        """Marks every line, so that a model's text cannot be mistaken for the report's."""
        if not text.strip():
            return [self.paint(mark, style) + self.paint("(no text)", "dim")]
        room = self.width - len(mark)
        whole = printable(text.rstrip("\n")).expandtabs(4)
        pieces = (
            piece for line in whole.split("\n") for piece in columns.fold_at_spaces(line, room)
        )
        shown = list(islice(pieces, limit))
        lines = [self.paint((mark + piece).rstrip(), style) for piece in shown]
        if rest := sum(len(piece) for piece in pieces):
            more = f"… {numbers.count(rest, 'more character')}"
            lines.append(self.paint(" " * len(mark) + more, "dim"))
        return lines

    def metrics(self, result: Result) -> Block:
        lines, steady = [], []
        for name, metric in result.metrics.items():
            move, tone = wording.metric_move(name, metric), wording.metric_tone(metric)
            if tone == "quiet" and not metric.note:
                steady.append(f"{_SHORT_NAMES.get(name, one_line(name))} {move}")
                continue
            heading = f"{one_line(name)} {move}   {wording.metric_status(metric)}"
            lines += self.prose(heading, STYLES[tone])
            if finding := wording.metric_finding(name, metric):
                lines += self.prose(finding, "", "    ")
        return lines + columns.flow(steady, self.width, "  ", "  ", "    ")

    def remarks(self, remarks: list[wording.Remark]) -> Block:
        lines = []
        for label, text, tone in wording.fold(remarks, None if self.every_output else REMARKS):
            lines += self.labelled(label, text, STYLES[tone])
        return lines

    def next_steps(self, steps: list[NextStep]) -> Block:
        """A command is never wrapped or clipped: it has to work when it is copied."""
        labels = [one_line(step.label).removesuffix(":") + ":" for step in steps]
        commands = [printable(step.command) for step in steps]
        column = max(map(columns.columns, labels), default=0) + 2
        beside = all(2 + column + columns.columns(command) <= self.width for command in commands)
        lines = []
        for label, command in zip(labels, commands, strict=True):
            if beside:
                lines.append(f"  {columns.pad(label, column)}{self.paint(command, 'bold')}")
            else:
                lines += [*self.prose(label, ""), f"    {self.paint(command, 'bold')}"]
        return lines

    def labelled(self, label: str, text: str, style: str) -> Block:
        lines = columns.wrap(f"{label}: {text}" if text else label, self.width, "  ", "    ")
        lines[0] = lines[0].replace(label, self.paint(label, style), 1)
        return lines

    def prose(self, text: str, style: str, indent: str = "  ") -> Block:
        return [self.paint(line, style) for line in columns.wrap(text, self.width, indent)]

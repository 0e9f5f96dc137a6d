"""What `compare` and `measure` print: every scenario, and why each failing run failed."""

from promptdiff.contracts.result import ArmLabel, ArmResult, Result, ScenarioResult
from promptdiff.report.content import highlights, numbers, wording
from promptdiff.report.content.safe_text import one_line, printable
from promptdiff.report.content.wording import failure_reason
from promptdiff.report.text import columns
from promptdiff.report.text.terminal import Block, Page, join

SIGNIFICANCE = 0.05
GRADER_LINES = 10
OUTPUTS, OUTPUT_LINES = 3, 12  # of one arm in one scenario
FLIPS = 3  # of a dataset, each way


def render_summary(result: Result) -> str:
    """The whole summary, ending in a newline."""
    page = Page(color=False, width=80, every_output=True)
    labels = _arm_labels(result.baseline, result.proposed)
    if not highlights.has_baseline(result):
        labels = "", result.proposed.model if result.proposed else "measured"
    title = page.banner(result.name, result.path, wording.verdict(result))
    sensitivity = wording.sensitivity(result)
    return join(
        [
            [title],
            *(
                _scenario(scenario, labels) + _outputs(page, scenario)
                for scenario in result.scenarios
            ),
            page.metrics(result),
            page.prose(sensitivity, "") if sensitivity else [],
            page.remarks(wording.remarks(result)) + page.prose(wording.spending(result), ""),
            page.next_steps(result.next_steps),
        ]
    )


def _arm_labels(before: ArmLabel | None, after: ArmLabel | None) -> tuple[str, str]:
    if before and after and (before.model, before.runner) != (after.model, after.runner):
        names = wording.arm_name(before, after), wording.arm_name(after, before)
        return f"baseline ({names[0]})", f"proposed ({names[1]})"
    return "baseline", "proposed"


def _scenario(scenario: ScenarioResult, labels: tuple[str, str]) -> Block:
    name, baseline = one_line(scenario.name), scenario.baseline
    column = max(columns.columns(one_line(label)) for label in labels)
    if not scenario.graded:
        return [f"  {name} (no grader)"]
    lines = [f"  {name} ({scenario.kind})" if baseline else f"  {name}"]
    for label, arm in zip(labels, (baseline, scenario.proposed), strict=True):
        if arm:
            lines.append(f"    {columns.pad(one_line(label), column)}  {_rate(scenario, arm)}")
    if baseline and baseline.total_runs and scenario.proposed.total_runs:
        change = highlights.change(scenario)
        cost = numbers.metric_change("cost_per_run", scenario.proposed.cost_usd - baseline.cost_usd)
        lines.append(f"    {'delta':{column}}  {numbers.signed_points(change)} points, {cost}")
        if change and not scenario.metric and scenario.p is not None and scenario.p > SIGNIFICANCE:
            p = numbers.p_value(scenario.p)
            lines.append(f"    Note: this delta could be sampling noise (Fisher's exact {p})")
    if scenario.verdict == "fail":
        label = "BYPASSED" if scenario.bypassed else "FAIL"
        lines.append(f"    {label}: {failure_reason(scenario)}")
    if scenario.dataset:
        lines += columns.wrap(wording.net_change(scenario), 80, "    ")
    for went_down, row in highlights.flips(scenario, FLIPS):
        lines.append(
            f"    {'down' if went_down else 'up'}: {columns.clip(one_line(row.input), 68)}"
        )
    if baseline:
        lines += _runs("baseline ", baseline)
    return lines + _runs("proposed " if baseline else "", scenario.proposed)


def _outputs(page: Page, scenario: ScenarioResult) -> Block:
    """For `measure`, and for a scenario with no grader."""
    if scenario.graded and scenario.baseline:
        return []
    lines = []
    for each in highlights.rows_of(scenario)[:OUTPUTS] or [scenario]:
        lines += page.quote(each.input, "    > ", "", 2) if each.input else []
        for side, arm in highlights.arms(each):
            commonest = sorted(arm.outputs, key=lambda output: -len(output.runs))
            for output in commonest[:OUTPUTS]:
                lines.append(f"    {f'{side}, ' * bool(each.baseline)}{wording.runs(output)}:")
                lines += page.quote(highlights.output_text(output), "      | ", "", OUTPUT_LINES)
                notes = output.notes if each.graded else output.failures
                lines += [f"      {one_line(note)}" for note in notes]
            if rest := len(commonest[OUTPUTS:]):
                lines.append(f"    … and {numbers.count(rest, 'more output')}, which --json lists")
    return lines


def _rate(scenario: ScenarioResult, arm: ArmResult) -> str:
    text = f"{numbers.fraction(arm.passes, arm.total_runs)} pass"
    if scenario.metric:
        text = f"{one_line(scenario.metric)} {highlights.figure(scenario, arm)}"
    elif arm.total_runs:
        text += f" ({numbers.percent(arm.pass_rate)})"
    text += f", {numbers.dollars(arm.cost_usd)}"
    if arm.no_artifact:
        text += f", {arm.no_artifact:,} more with no artifact"
    if arm.unscored:
        text += f", {arm.unscored:,} unscored"
    if arm.cached:
        text += " (cached)" if arm.cached >= arm.total_runs else f" ({arm.cached:,} cached)"
    return text


def _runs(side: str, arm: ArmResult) -> Block:
    lines = []
    for output in arm.outputs:
        which = f"    {side}{wording.runs(output, most=None)}"
        lines += [f"{which} failed: {one_line(failure)}" for failure in output.failures]
        if not output.passed and output.detail.strip():
            tail = printable(output.detail.rstrip()).split("\n")[-GRADER_LINES:]
            lines += [f"      | {line}".rstrip() for line in tail]
        if output.truncated:
            lines.append(f"{which} truncated: hit {one_line(output.truncated)}")
        if output.sandbox:
            lines.append(f"{which} sandbox: {one_line(output.sandbox)}")
    return lines

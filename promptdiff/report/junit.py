"""The report as JUnit XML: a test suite per suite, a test case per scenario and metric."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from promptdiff.contracts.result import MetricResult, Report, Result, ScenarioResult
from promptdiff.report.content import highlights, wording
from promptdiff.report.content.safe_text import one_line, printable, shorten

OUTPUT_CHARACTERS = 4_000


def render_junit(report: Report) -> str:
    root = Element("testsuites", name="promptdiff", time=f"{report.duration_ms / 1000:.3f}")
    root.extend(_suite(report, result) for result in report.suites)
    if report.verdict != "pass" and not report.plan and not _has_problem(root):
        # A failure about no suite in particular must still turn the build red.
        overall = Result(name="promptdiff", verdict=report.verdict, errors=report.notes)
        root.append(_suite(report, overall))
    _count(root)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _suite(report: Report, result: Result) -> Element:
    suite = Element("testsuite", name=one_line(result.name))
    verdict = wording.suite_verdict(report, result)
    remarks = [f"{remark.label}: {remark.text}" for remark in wording.remarks(result)]
    steps = [f"{step.label}: {step.command}" for step in result.next_steps]
    if verdict != wording.DRY_RUN:
        for scenario in result.scenarios:
            _scenario(_case(suite, result, "scenarios", scenario.name), scenario, result)
        for name, metric in result.metrics.items():
            _metric(_case(suite, result, "metrics", name), name, metric, result)
    if verdict == "incomplete":
        message = result.errors[0] if result.errors else "the evaluation did not finish"
        _outcome(_case(suite, result, "suite", "verdict"), "error", message, result.errors)
    elif verdict == "fail" and not _has_problem(suite):
        message = remarks[0] if remarks else "the suite failed"
        _outcome(_case(suite, result, "suite", "verdict"), "failure", message, remarks)
    elif verdict in ("waived", wording.DRY_RUN):
        message = f"dry run: {wording.plan(result.plan)}" if result.plan else verdict
        _outcome(_case(suite, result, "suite", "verdict"), "skipped", message, remarks)
    elif not len(suite):
        _case(suite, result, "suite", "verdict")
    log = [f"Verdict: {verdict}", *remarks, wording.spending(result), *steps]
    SubElement(suite, "system-out").text = printable("\n".join(log))
    _count(suite)
    return suite


def _case(suite: Element, result: Result, group: str, name: str) -> Element:
    case = SubElement(
        suite, "testcase", classname=f"{one_line(result.name)}.{group}", name=one_line(name)
    )
    if result.path:
        case.set("file", one_line(result.path))
    return case


def _scenario(case: Element, scenario: ScenarioResult, result: Result) -> None:
    if scenario.verdict == "fail":
        _failure(case, scenario, result, wording.failure_reason(scenario), _evidence(scenario))
    elif scenario.verdict == "none" and result.verdict == "incomplete":
        _outcome(case, "skipped", "the evaluation did not finish")
    elif scenario.kind == "compare":
        _outcome(case, "skipped", "kind compare only reports" if scenario.graded else "no grader")
    summary = f"{wording.figures(scenario)} {wording.status(scenario)}"
    SubElement(case, "system-out").text = summary.strip()


def _metric(case: Element, name: str, metric: MetricResult, result: Result) -> None:
    move, finding = wording.metric_move(name, metric), wording.metric_finding(name, metric)
    if metric.verdict == "fail":
        _failure(case, metric, result, f"{name} {move}", [finding])
    SubElement(case, "system-out").text = printable(f"{move} {finding}".strip())


def _failure(
    case: Element,
    finding: ScenarioResult | MetricResult,
    result: Result,
    message: str,
    lines: list[str],
) -> None:
    if not finding.bypassed and result.verdict != "waived":
        _outcome(case, "failure", message, lines)
        return
    word, override = ("bypassed", result.bypass) if finding.bypassed else ("waived", result.waiver)
    who = f" by {override.by} ({override.reason})" if override else ""
    _outcome(case, "skipped", f"{word}{who}: {message}", lines)


def _evidence(scenario: ScenarioResult) -> list[str]:
    lines = [wording.finding(scenario)]
    lines += [
        f"went down: {one_line(shorten(row.input, 200))}"
        for down, row in highlights.flips(scenario, 10)
        if down
    ]
    if scenario.input:
        lines += ["", "input:", shorten(scenario.input, OUTPUT_CHARACTERS)]
    for side, output in zip(("before", "after"), highlights.exhibit(scenario), strict=True):
        if output:
            lines += ["", f"{side}, {wording.runs(output)}:"]
            lines.append(shorten(highlights.output_text(output), OUTPUT_CHARACTERS))
            lines += [f"truncated: hit {output.truncated}"] if output.truncated else []
            lines += [f"failed: {failure}" for failure in output.failures]
            lines += [output.detail] if output.detail else []
    return lines


def _outcome(case: Element, tag: str, message: str, lines: list[str] | None = None) -> None:
    SubElement(case, tag, message=one_line(message)).text = printable("\n".join(lines or []))


def _has_problem(element: Element) -> bool:
    return any(child.tag in ("failure", "error") for child in element.iter())


def _count(element: Element) -> None:
    tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for attribute, tag in tags.items():
        element.set(attribute, str(sum(1 for _ in element.iter(tag))))

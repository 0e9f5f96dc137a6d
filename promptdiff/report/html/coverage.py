"""A prompt with the scenario that guards each line, as a page."""

from promptdiff.contracts.probes import Coverage, ProbeReport
from promptdiff.report.content import probe_wording
from promptdiff.report.html.page import render_page


def render_coverage_html(report: ProbeReport[Coverage]) -> str:
    return render_page("coverage.html", report=report, probe_wording=probe_wording)

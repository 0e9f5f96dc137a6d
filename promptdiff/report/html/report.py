"""The report as a page, with every output in it."""

from promptdiff.contracts.result import Report
from promptdiff.report.html import plots, scenario_list
from promptdiff.report.html.page import render_page
from promptdiff.report.html.word_diff import prompt_diff


def render_html(report: Report) -> str:
    return render_page(
        "report.html",
        report=report,
        plots=plots,
        scenario_list=scenario_list,
        prompt_diff=prompt_diff,
    )

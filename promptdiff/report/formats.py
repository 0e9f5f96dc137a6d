"""The report formats. Each is imported when asked for, since a hook pays for every import."""

from promptdiff.contracts.result import Report
from promptdiff.errors import Refusal

FORMATS = ("text", "json", "markdown", "html", "junit")


def render(
    report: Report,
    format: str,
    *,
    color: bool = False,
    width: int = 80,
    every_output: bool = False,
) -> str:
    """The whole document, ending in a newline. `color` and `width` are for text alone.

    `every_output` widens text and Markdown; JSON and HTML always hold every output.
    """
    if format == "text":
        from promptdiff.report.text.terminal import render_text

        return render_text(report, color=color, width=width, every_output=every_output)
    if format == "json":
        from promptdiff.report.json_text import render_json

        return render_json(report)
    if format == "markdown":
        from promptdiff.report.markdown.report import render_markdown

        return render_markdown(report, every_output=every_output)
    if format == "html":
        from promptdiff.report.html.report import render_html

        return render_html(report)
    if format == "junit":
        from promptdiff.report.junit import render_junit

        return render_junit(report)
    raise Refusal(f"There is no report format {format!r}. Use one of: {', '.join(FORMATS)}.")

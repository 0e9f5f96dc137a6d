"""Leaves a report where a CI system shows it: files, the job's summary and the pull request."""

from pathlib import Path
from typing import Any

import msgspec

from promptdiff.ci.pipeline import Pipeline
from promptdiff.contracts.result import Report
from promptdiff.errors import Unfinished
from promptdiff.masking import Secrets, masked
from promptdiff.report.formats import render

FILES = {
    "html": "report.html",
    "markdown": "report.md",
    "json": "report.json",
    "junit": "junit.xml",
}


def without_secrets(report: Report, secrets: Secrets) -> Report:
    """A CI system masks its secrets in the log, and not in a comment or an uploaded file.

    Done before rendering, which escapes, shortens and splits text, and so would disguise them.
    """

    def cleaned(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: cleaned(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return list(map(cleaned, value))
        return masked(value, secrets) if isinstance(value, str) else value

    return msgspec.convert(cleaned(msgspec.to_builtins(report)), Report)


def write_reports(report: Report, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for format, name in FILES.items():
        (folder / name).write_text(render(report, format), "utf-8", "replace")


def write_summary(report: Report, pipeline: Pipeline) -> None:
    if pipeline.summary_file:
        with open(pipeline.summary_file, "a", encoding="utf-8", errors="replace") as file:
            file.write(render(report, "markdown"))


def keep_comment(report: Report, pipeline: Pipeline) -> str | None:
    """Returns why it could not. The verdict stands without a comment."""
    if pipeline.thread is None:
        return None
    link = f"\n[The run, with the HTML report]({pipeline.run_url})\n" if pipeline.run_url else ""
    concerns_prompts = bool(report.suites) or report.verdict != "pass"
    try:
        pipeline.thread.keep(render(report, "markdown") + link, create=concerns_prompts)
    except Unfinished as error:
        return f"The pull request's comment was not written: {error}."
    return None

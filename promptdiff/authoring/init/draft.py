"""What `init` has found out about a prompt, and the suite's text for it."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from promptdiff.files.documents import Plain

_NO_SCENARIOS = [
    "  # Add scenarios with `git promptdiff import FILE` or `git promptdiff suggest`.",
    "  # Or write a message that your users send, and what a good answer holds:",
    "  # - name: refund",
]


@dataclass(kw_only=True)
class Draft:
    arm: list[str]  # the lines that name the prompt
    # What the prompt's file says of its model. `model_source` is None if `chat` reads it.
    model: str | None = None
    model_source: str | None = None
    provider: str | None = None
    parameters: dict[str, str] = field(default_factory=dict)  # by name, a selector for each
    needs_api: bool = False  # it has turns, parameters or functions, which not every runner sends
    syntax: str = "default"
    input: str | None = None  # the variable that takes a scenario's prompt
    variables: dict[str, str] = field(default_factory=dict)  # the others, each with a remark
    takes_prompt: bool = True
    scenarios: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # what the user must still see to


def suite_text(draft: Draft, model_lines: list[str]) -> str:
    lines = ["# A promptdiff suite. Paths are relative to this file.", *draft.arm, *model_lines]
    lines += _render_lines(draft)
    lines += ["runs: 5  # samples of each scenario, before and after an edit", "", "scenarios:"]
    return "\n".join([*lines, *(draft.scenarios or _example(draft)), ""])


def scalar(text: Any) -> str:
    is_plain = re.fullmatch(r"[A-Za-z/][\w./#*-]*( [\w./-]+)*", text)
    is_text = isinstance(Plain(text).resolved(), str)
    return text if is_plain and is_text else json.dumps(text, ensure_ascii=False)


def _render_lines(draft: Draft) -> list[str]:
    """No variable gets a value: one that is made up may switch a part of the prompt off."""
    lines = [f"  syntax: {draft.syntax}"] if draft.syntax != "default" else []
    if draft.input not in (None, "input"):
        lines.append(f"  input: {scalar(draft.input)}  # takes each scenario's `prompt`")
    if draft.variables:
        lines.append("  vars:  # as your application binds them, here or in each scenario")
        lines += [
            f"    # {scalar(name)}:{remark and f'  # {remark}'}"
            for name, remark in draft.variables.items()
        ]
    return ["render:", *lines] if lines else []


def _example(draft: Draft) -> list[str]:
    given = "prompt: I was charged twice."
    if not draft.takes_prompt:
        values = ", ".join(f"{scalar(name)}: …" for name in draft.variables)
        given = f"render: {{vars: {{{values}}}}}"
    asked = [f"  #   {given}"] if draft.takes_prompt or draft.variables else []
    return [*_NO_SCENARIOS, *asked, "  #   grader: {type: text, contains: [refund]}"]

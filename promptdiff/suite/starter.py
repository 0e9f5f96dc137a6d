"""The suite that `init` writes."""

import json
import re
from typing import NamedTuple

from promptdiff.suite.format.keys import Render
from promptdiff.suite.templates.filling import placeholders
from promptdiff.suite.templates.template import Template

INSTRUCTION_FILES = ("CLAUDE.md", "AGENTS.md")
_GUESS = "# a guess: name the one that production uses"
_PLACEHOLDER = re.compile(r"\{\{\s*([A-Za-z_]\w*)\s*\}\}")


class Model(NamedTuple):
    runner: str
    name: str
    base_url: str | None = None
    guessed: bool = False


def prompt_suite(prompt: str, template: Template, model: Model) -> str:
    lines = [f"agent: {_scalar(prompt)}", *_model_lines(model)]
    if prompt.endswith((".j2", ".jinja", ".jinja2")):
        variables = sorted(placeholders(template, Render(syntax="jinja")))
        lines += ["render:", "  syntax: jinja", "  vars:  # as your application binds them"]
        lines += [f"    {name}: example" for name in variables]
    elif names := list(dict.fromkeys(_PLACEHOLDER.findall(template.text))):
        lines += [
            "",
            "# To fill in the prompt's placeholders, give them values:",
            "# render:",
            "#   vars:",
        ]
        lines += [f"#     {name}: some text, or a file's path" for name in names]
    return _suite(lines, _plain_scenario("Hello. What can you help me with?"))


def instructions_suite(file: str, model: Model) -> str:
    lines = ["# Put into each run's folder, where Claude Code loads it as it does for you."]
    lines += ["files:", f"  {file}: {file}", *_model_lines(model)]
    return _suite(lines, _plain_scenario("What should I know before I change this project?"))


def skill_suite(name: str, model: Model) -> str:
    lines = ["# The folder is installed as a skill, so an edit to its description is tested too."]
    lines += ["skills: [.]", "delivery: install", "tools: Skill,Read", *_model_lines(model)]
    scenarios = [
        "  # Reword this as a request that should set the skill off without naming it.",
        "  - name: fires",
        f"    prompt: {_scalar(f'Use the {name} skill.')}",
        f"    grader: {{type: skill, used: [{_scalar(name)}]}}",
        "  - name: stays-quiet",
        "    prompt: What is 2 + 2?",
        f"    grader: {{type: skill, notUsed: [{_scalar(name)}]}}",
    ]
    return _suite(lines, scenarios)


def has_guessed_model(suite: bytes, usual_model: str | None) -> bool:
    """Whether the model's line is still as `init` wrote it."""
    return f"model: {usual_model}  {_GUESS}".encode() in suite.splitlines()


def _plain_scenario(prompt: str) -> list[str]:
    return [
        "  # Replace this with messages that your users send, and what a good answer holds:",
        "  #   grader: {type: text, contains: [refund], notContains: [sorry]}",
        """  #   grader: {type: json, assert: ['queue == "billing"']}""",
        "  - name: answers",
        f"    prompt: {prompt}",
        r"    grader: {type: text, regex: ['\S']}",
    ]


def _model_lines(model: Model) -> list[str]:
    remark = f"  {_GUESS}" if model.guessed else ""
    lines = [f"runner: {model.runner}", f"model: {_scalar(model.name)}{remark}"]
    lines += [f"baseUrl: {_scalar(model.base_url)}"] if model.base_url else []
    if model.runner == "local":
        lines += ["requestParams: {max_tokens: 32}", "gate: {p95_latency_ms: false}  # CPU timing"]
    return lines


def _suite(arm: list[str], scenarios: list[str]) -> str:
    header = "# A promptdiff suite. Paths are relative to this file."
    runs = "runs: 5  # samples of each scenario, before and after an edit"
    return "\n".join([header, *arm, runs, "", "scenarios:", *scenarios, ""])


def _scalar(text: str) -> str:
    plain = re.fullmatch(r"[A-Za-z][\w./-]*( [\w./-]+)*", text) and text.lower() != "null"
    return text if plain else json.dumps(text, ensure_ascii=False)

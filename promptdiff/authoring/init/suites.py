"""Recognises what a path names, and writes the first suite for it."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from promptdiff.authoring.init import applications
from promptdiff.authoring.init.candidates import choice_in
from promptdiff.authoring.init.draft import Draft, scalar, suite_text
from promptdiff.authoring.init.models import Choices, model_lines
from promptdiff.authoring.init.prompts import chat_draft, text_draft
from promptdiff.contracts.folders import SUITE_SUFFIXES
from promptdiff.errors import Refusal
from promptdiff.files.disk import DiskSource
from promptdiff.files.documents import DOCUMENT_SUFFIXES, parse_document
from promptdiff.suite.arm.arm import read_arm
from promptdiff.suite.arm.chat.recognition import CODE_SUFFIXES, holds_turns, is_chat_file
from promptdiff.suite.arm.chat.roles import Role
from promptdiff.suite.arm.skills import SKILL_FILE, read_skills
from promptdiff.suite.assembly.chat_requests import ChatWriter
from promptdiff.suite.format.decoding import SuiteDecoder, to_suite
from promptdiff.suite.format.keys import Render, Suite
from promptdiff.suite.format.loading import SuiteFile
from promptdiff.suite.reader import Reader
from promptdiff.suite.templates.template import Variables

_INSTRUCTION_FILES = ("CLAUDE.md", "AGENTS.md")


class FirstSuite(NamedTuple):
    path: Path
    text: str
    remarks: list[str]  # what the user must still see to


def suite_for(written: str, choices: Choices) -> FirstSuite:
    """Raises Refusal where the suite would not send what production does."""
    reader = Reader(DiskSource(), SuiteFile("", Suite()))
    file, _, selector = (
        written.partition("#") if reader.has_selector(written) else (written, "", "")
    )
    path = Path(file) / SKILL_FILE if os.path.isdir(file) else Path(file)
    if not path.is_file():
        raise Refusal(f"{path} does not exist. Name a file that holds a prompt.")
    name = "-".join([path.stem.removesuffix(".prompt"), *re.findall(r"\w+", selector.lower())])
    if path.name in (SKILL_FILE, *_INSTRUCTION_FILES):
        if choices.runner not in (None, "claude-p"):
            raise Refusal(f"Only Claude Code loads a {path.name}. Leave out --runner.")
        choices = choices._replace(runner="claude-p")
        name = read_skills(reader, [str(path)])[0].name if path.name == SKILL_FILE else name
        draft = _skill_draft(name) if path.name == SKILL_FILE else _instructions_draft(path.name)
    else:
        draft = _draft(reader, path, selector, choices.role)
    lines, remarks = _app_lines(choices) if draft.arm[0] == "app:" else model_lines(draft, choices)
    remarks += draft.remarks
    if needed := [name for name, remark in draft.variables.items() if not remark]:
        remarks.append(f"Its placeholders have no values yet: {', '.join(needed)}. See `render`.")
    suite = FirstSuite(path.with_name(f"{name}.promptdiff.yaml"), suite_text(draft, lines), remarks)
    _try_out(suite)
    return suite


def _draft(reader: Reader, path: Path, selector: str, role: Role | None) -> Draft:
    file = str(path)
    if selector and path.suffix == ".py":
        if function := applications.functions_in(path).get(selector):
            return applications.function_draft(path, function)
    elif path.suffix.lower() in CODE_SUFFIXES:
        if applications.reads_scenario(path):
            return applications.command_draft(path)
        if path.suffix == ".py":
            raise choice_in(path)
        raise Refusal(
            f"{path} is source code, so gate the application. Write a script that reads one JSON "
            "object with a `prompt` from stdin, calls your code and prints the answer. Name that "
            "script here, or as `app.command` in a suite."
        )
    if selector:
        if holds_turns(reader.selected(f"{file}#{selector}")[1]):
            return chat_draft(reader, file, selector)
        return text_draft(reader, file, selector, role)
    if file.endswith(SUITE_SUFFIXES):
        raise Refusal(f"{path} is a suite already. Name the file that holds a prompt.")
    if path.name.startswith("_") and path.suffix == ".prompt":
        raise Refusal(f"{path} is a partial. Name a prompt that includes it.")
    if is_chat_file(reader.source, file):
        return chat_draft(reader, file, "")
    if path.suffix.lower() in DOCUMENT_SUFFIXES:
        raise choice_in(path)
    return text_draft(reader, file, "", role)


def _app_lines(choices: Choices) -> tuple[list[str], list[str]]:
    if choices.model:
        raise Refusal("An application names its own models. Leave out --model.")
    endpoint = [f"runner: {choices.runner}"] if choices.runner and choices.base_url else []
    endpoint += [f"baseUrl: {scalar(choices.base_url)}"] if choices.base_url else []
    return endpoint, ["Check that its `inputs` list every file that the application reads."]


def _instructions_draft(file: str) -> Draft:
    remark = "# Put into each run's folder, where Claude Code loads it as it does for you."
    return Draft(arm=[remark, "files:", f"  {file}: {file}"])


def _skill_draft(name: str) -> Draft:
    remark = "# The folder is installed as a skill, so an edit to its description is tested too."
    scenarios = [
        "  # Reword this as a request that should set the skill off without naming it.",
        "  - name: fires",
        f"    prompt: {scalar(f'Use the {name} skill.')}",
        f"    grader: {{type: skill, used: [{scalar(name)}]}}",
        "  - name: stays-quiet",
        "    prompt: What is 2 + 2?",
        f"    grader: {{type: skill, notUsed: [{scalar(name)}]}}",
    ]
    arm = [remark, "skills: [.]", "delivery: install", "tools: Skill,Read"]
    return Draft(arm=arm, scenarios=scenarios)


def _try_out(suite: FirstSuite) -> None:
    """Finds now what would refuse every scenario that is added later."""
    path = str(suite.path)
    decoder = SuiteDecoder(path, move=lambda written: written, is_file=lambda written: False)
    file = SuiteFile(path, to_suite(decoder.suite(parse_document(suite.text, path)), path))
    try:
        arm = read_arm(DiskSource(), file, file.keys)
    except Refusal as refusal:
        raise Refusal(str(refusal).removeprefix(f"{path}: ")) from None
    if not arm.chat:
        return
    try:
        _ = ChatWriter(arm, arm.chat).settings
        if any(template.format == "dotprompt" for template in arm.templates):
            arm.chat.turns(Render(), Variables({}), [])
    except Refusal as refusal:
        start = "\n  ".join(suite.text.partition("\nruns:")[0].splitlines()[1:])
        raise Refusal(
            f"{refusal}\nNothing was written. {path} could start with:\n  {start}"
        ) from None

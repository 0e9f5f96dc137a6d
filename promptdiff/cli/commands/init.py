"""`git promptdiff init`."""

import os
import re
import shlex
import shutil
from argparse import Namespace
from pathlib import Path

from promptdiff.cli.harness_flags import RUNNER_NAMES
from promptdiff.cli.parsing import Parser
from promptdiff.cli.terminal import say
from promptdiff.errors import PASSED, Refusal
from promptdiff.files.disk import DiskSource
from promptdiff.files.documents import DOCUMENT_SUFFIXES
from promptdiff.runners.registry import RUNNERS
from promptdiff.suite import starter
from promptdiff.suite.arm.skills import SKILL_FILE, read_skills
from promptdiff.suite.format.keys import Suite
from promptdiff.suite.format.loading import SuiteFile
from promptdiff.suite.reader import Reader
from promptdiff.suite.starter import Model


def add_arguments(parser: Parser) -> None:
    what = "a prompt file, FILE#SELECTOR, a skill, or a CLAUDE.md or AGENTS.md"
    parser.add_argument("prompts", nargs="+", metavar="PROMPT", help=what)
    parser.value("--runner", None, "default: what this machine has", choices=RUNNER_NAMES)
    parser.value("--model", "MODEL", "the one that production uses; default: a guess")
    parser.value("--base-url", "URL", "the endpoint of an HTTP runner")


def run(arguments: Namespace) -> int:
    suites: dict[Path, str] = {}
    for prompt in arguments.prompts:
        path, text = _suite_for(prompt, arguments)
        if path.exists() or path in suites:
            raise Refusal(f"{path} is there already. Edit it, or move it away first.")
        suites[path] = text
    for path, text in suites.items():
        path.write_text(text, "utf-8")
        say(f"Wrote {path}")
    if not arguments.model:
        say("Its `model` is a guess. Change it to the one that production uses.")
    if not (arguments.runner or arguments.base_url or _available_runner()):
        say("No key or model was found here. Set OPENAI_API_KEY, or change `runner` in the suite.")
    first = shlex.quote(str(next(iter(suites))))
    say("\nPut your own scenarios in it. Then:")
    say(f"  Try the prompt as it is:  git promptdiff measure --scenario {first}")
    say("  Compare an edit to it:    git promptdiff")
    say("  Gate commits and pushes:  git promptdiff install")
    return PASSED


def _suite_for(written: str, arguments: Namespace) -> tuple[Path, str]:
    reader = Reader(DiskSource(), SuiteFile("", Suite()))
    file, _, selector = (
        written.partition("#") if reader.has_selector(written) else (written, "", "")
    )
    path = Path(file) / SKILL_FILE if os.path.isdir(file) else Path(file)
    if not path.is_file():
        raise Refusal(f"{path} does not exist. Name a file that holds a prompt.")
    for_agent = path.name in (SKILL_FILE, *starter.INSTRUCTION_FILES)
    if for_agent and arguments.runner not in (None, "claude-p"):
        raise Refusal(f"Only Claude Code loads a {path.name}. Leave out --runner.")
    if path.name == SKILL_FILE:
        name = read_skills(reader, [str(path)])[0].name
        text = starter.skill_suite(name, _model(arguments, "claude-p"))
    elif path.name in starter.INSTRUCTION_FILES:
        name, text = path.stem, starter.instructions_suite(path.name, _model(arguments, "claude-p"))
    elif not selector and path.name.endswith((".py", *DOCUMENT_SUFFIXES)):
        raise Refusal(f"Say which value in {path} is the prompt: '{path}#NAME'.")
    else:
        model = _model(
            arguments, "openai" if arguments.base_url else _available_runner() or "openai"
        )
        within_folder = f"{path.name}#{selector}" if selector else path.name
        text = starter.prompt_suite(within_folder, reader.template(written), model)
        name = "-".join([path.stem, *re.findall(r"\w+", selector.lower())])
    return path.with_name(f"{name}.promptdiff.yaml"), text


def _model(arguments: Namespace, usual_runner: str) -> Model:
    runner = arguments.runner or usual_runner
    name = arguments.model or RUNNERS[runner].usual_model
    return Model(runner, name, arguments.base_url, guessed=not arguments.model)


def _available_runner() -> str | None:
    for name, kind in RUNNERS.items():
        if (
            any(map(os.environ.get, kind.set_up_by))
            or (kind.program and shutil.which(kind.program))
            or (kind.library and kind.is_installed())
        ):
            return name
    return None

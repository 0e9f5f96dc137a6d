"""Tells a program that this machine lacks from a mistake of the model's.

The first says nothing about the prompt, so it is never a grade. The second is a failure.
"""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from promptdiff.graders.shell import simple_commands
from promptdiff.processes import Tail, run_process

NOT_FOUND = 127

# As dash, bash, env, make and timeout say it.
_PROGRAM = re.compile(
    r"^(?P<speaker>[^\s:]+): (?:(?:line )?\d+: )?(?:exec: |eval: |failed to run command )?"
    r"['\u2018]?(?P<name>[^:\n]+?)['\u2019]?: "
    r"(?P<why>(?:command )?not found|No such file or directory)$",
    re.MULTILINE,
)
# As `python -m` and `python -c` say it.
_MODULE = re.compile(
    r"(?:^\S*python[\d.]*: (?:Error while finding module .*)?"
    r'|^  File "<string>", line \d+.*\n(?:    .*\n)*ModuleNotFoundError: )'
    r"(?P<error>No module named '?(?P<name>\w+).*?)\)?$",
    re.MULTILINE,
)
# No agent is asked to write one of these.
_PYTHON_TOOL = re.compile(
    r"pytest|mypy|pyright|ruff|flake8|pylint|black|coverage|tox|nox|jsonschema|pip|build"
)
_IMPORT = re.compile(
    r'^  File "(?P<file>.+)", line \d+.*\n(?:    .*\n)*(?P<error>ModuleNotFoundError: .*)',
    re.MULTILINE,
)
_PATH_INTO_SANDBOX = re.compile(r"\bPATH=(\S*:)?[\"']?(\$\{?PWD|\$\(pwd|\./|bin\b)")


async def missing_first_program(command: str, environment: Mapping[str, str]) -> str | None:
    """Only the first is sure to be needed, and to be looked for on the PATH as it is now."""
    name = next((words[0] for words in simple_commands(command)), "")
    folders = environment.get("PATH", "/").split(os.pathsep)
    is_plain = re.fullmatch(r"/[\w./+-]+|\w[\w.+-]*", name) and not re.search(r"\(\s*\)", command)
    if not is_plain or not all(os.path.isabs(folder) for folder in folders if folder):
        return None
    code = await run_process(
        ["/bin/sh", "-c", 'command -v "$1"', "sh", name],
        cwd=Path("/"),
        environment=environment,
        timeout_s=60,
        stdout=Tail(),
    )
    return f"{name}: not found" if code else None


def mentions_not_found(printed: str) -> bool:
    return any(each.search(printed) for each in (_MODULE, _IMPORT)) or any(
        "not found" in found["why"] for found in _PROGRAM.finditer(printed)
    )


@dataclass(frozen=True, kw_only=True)
class CommandRun:
    command: str
    code: int
    passed: bool
    printed: str
    sandbox: Path
    cwd: Path
    models_text: str  # its answer, and the arguments of its tool calls
    is_users_file: Callable[[Path], bool]  # an input, or a seed's file that the agent left alone
    agent_writes: bool

    def lacking(self) -> str | None:
        """The line that says what this machine lacks, if there is one."""
        if self.passed and "||" in self.command:  # it had a fallback
            return None
        lines = [found[0] for found in _PROGRAM.finditer(self.printed) if self._is_lacking(found)]
        modules = _MODULE.finditer(self.printed)
        lines += [found["error"] for found in modules if self._lacks_module(found)]
        if not (self.passed or self.agent_writes):
            imports = _IMPORT.finditer(self.printed)
            lines += [
                found["error"] for found in imports if self.is_users_file(self.cwd / found["file"])
            ]
        return next((line for line in lines if line not in self.models_text), None)

    def _lacks_module(self, found: re.Match[str]) -> bool:
        name, is_imported = found["name"], "<string>" in found[0]
        if not is_imported and _PYTHON_TOOL.fullmatch(name):
            return True
        if self.agent_writes or re.search(rf"\b{name}(\.py\b|/)", self.command):
            return False  # the agent was to write it, or the command makes it from the answer
        if _has_word(self.command, name):
            return True
        return not (self.passed or _has_word(self.models_text, name))

    def _is_lacking(self, found: re.Match[str]) -> bool:
        speaker, name = found["speaker"], found["name"]
        is_fatal = self.code == NOT_FOUND or f"Error {NOT_FOUND}" in self.printed
        if "not found" not in found["why"] and not (is_fatal and speaker not in ("sh", "bash")):
            return False  # a file that some program could not open
        if "/" in name and (self.sandbox / name).is_relative_to(self.sandbox):
            return False  # a file that the agent did not write
        if self.agent_writes and _PATH_INTO_SANDBOX.search(self.command):
            return False
        if speaker == "/bin/sh" and _has_word(self.command, name):
            return True
        if self.passed:
            return False
        is_models_word = _has_word(self.models_text, name)
        if self.is_users_file(self.cwd / speaker):
            script = (self.cwd / speaker).read_text(errors="replace")
            return _has_word(script, name) or not is_models_word
        if os.path.isfile(self.cwd / speaker) and not os.path.isabs(speaker):
            return False  # the agent's own script
        return is_fatal and (_has_word(self.command, name) or not is_models_word)


def _has_word(text: str, word: str) -> bool:
    return bool(re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", text))

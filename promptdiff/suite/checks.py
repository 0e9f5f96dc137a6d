"""A scenario's graders, with the files that they name read in."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from promptdiff.suite import format as keys
from promptdiff.suite.job import (
    Check,
    CommandCheck,
    JsonCheck,
    JudgeCheck,
    SkillCheck,
    TextCheck,
    ToolCheck,
)
from promptdiff.suite.reader import Reader
from promptdiff.suite.templates import as_text

# A column must not change which programs a grader's shell runs, or how.
_RESERVED_VARIABLE = re.compile(
    r"PATH|HOME|IFS|ENV|SHELL|PWD|TMPDIR|CDPATH|PS4|SHELLOPTS"
    r"|(LD_|DYLD_|BASH|PYTHON|NODE_|GIT_|PROMPTDIFF_).*|(?i:.*_proxy)"
)


def read_check(reader: Reader, grader: keys.AnyGrader) -> Check:
    match grader:
        case keys.TextGrader():
            return TextCheck(
                tuple(grader.contains),
                tuple(grader.not_contains),
                tuple(grader.regex),
                grader.equals,
                grader.ignore_case,
            )
        case keys.JsonGrader():
            schema = reader.data(grader.schema) if isinstance(grader.schema, str) else grader.schema
            return JsonCheck(tuple(grader.assertions), schema, grader.strict)
        case keys.ToolGrader():
            return ToolCheck(
                tuple(grader.called), tuple(grader.not_called), tuple(grader.assertions)
            )
        case keys.SkillGrader():
            return SkillCheck(tuple(grader.used), tuple(grader.not_used))
        case keys.CommandGrader():
            return CommandCheck(
                grader.command, grader.cwd, grader.expect_exit_code, grader.timeout_ms
            )
        case keys.JudgeGrader():
            rubric = reader.text(grader.rubric)[1]
            return JudgeCheck(rubric, grader.runner, grader.model, grader.base_url)


def for_row(check: Check, row: Mapping[str, Any]) -> Check:
    if isinstance(check, TextCheck | JsonCheck | ToolCheck):
        return replace(check, row={name.lower(): as_text(value) for name, value in row.items()})
    if isinstance(check, CommandCheck):
        return replace(check, variables=_environment(row))
    return check


def _environment(row: Mapping[str, Any]) -> dict[str, str]:
    variables = {}
    for heading, value in row.items():
        written = re.sub(r"\W", "_", heading, flags=re.ASCII)
        for name in (written.lower(), written, written.upper()):
            if name.isidentifier() and not _RESERVED_VARIABLE.fullmatch(name):
                variables[name] = as_text(value)
    return variables

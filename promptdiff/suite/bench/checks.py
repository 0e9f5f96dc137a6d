"""A scenario's graders, with the files that they name read in."""

import re
from collections.abc import Mapping
from typing import Any, get_args

from msgspec.structs import asdict, replace

from promptdiff.contracts.checks import (
    Check,
    CommandCheck,
    JsonCheck,
    TextCheck,
    ToolCheck,
)
from promptdiff.contracts.headers import headers_id
from promptdiff.contracts.request import as_text
from promptdiff.runners.registry import RUNNERS
from promptdiff.suite.bench.grader_inputs import read_inputs
from promptdiff.suite.format.keys import CommandKeys, GraderKeys, JudgeKeys
from promptdiff.suite.reader import Reader

# A column must not change which programs a grader's shell runs, or how.
_RESERVED_VARIABLE = re.compile(
    r"PATH|HOME|IFS|ENV|SHELL|PWD|TMPDIR|CDPATH|PS4|SHELLOPTS"
    r"|(LD_|DYLD_|BASH|PYTHON|NODE_|GIT_|PROMPTDIFF_).*|(?i:.*_proxy)"
)


_CHECKS = {check.__struct_config__.tag: check for check in get_args(Check)}


def read_check(reader: Reader, grader: GraderKeys) -> Check:
    """Each field of the check is the key of that name, or the content of the file that it names."""
    check_type = _CHECKS[grader.__struct_config__.tag]
    fields: dict[str, Any] = {}
    for name, value in asdict(grader).items():
        if name in grader.text_files:
            fields[name] = reader.text(value)[1]
        elif name in grader.data_files:
            fields[name] = reader.data(value) if isinstance(value, str) else value
        elif name in check_type.__struct_fields__:
            fields[name] = tuple(value) if isinstance(value, list) else value
    if isinstance(grader, CommandKeys):
        fields["inputs"] = tuple(each.mount for each in read_inputs(reader, grader))
    if isinstance(grader, JudgeKeys):
        kind = RUNNERS[grader.runner]
        fields["api"] = kind.api_for(grader.api)
        fields["headers_id"] = headers_id(grader.headers) if kind.takes_endpoint else ""
    check: Check = check_type(**fields)
    return check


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

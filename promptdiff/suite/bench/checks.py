"""A scenario's graders, with the files that they name read in."""

import hashlib
from typing import Any, get_args

from msgspec.structs import asdict

from promptdiff.contracts.checks import Check
from promptdiff.contracts.folders import place_of
from promptdiff.contracts.headers import headers_id
from promptdiff.errors import Refusal
from promptdiff.runners.registry import RUNNERS
from promptdiff.suite.bench.grader_inputs import function_parts, read_inputs
from promptdiff.suite.format.keys import (
    CommandKeys,
    GraderKeys,
    JudgingKeys,
    ModelKeys,
    PairwiseKeys,
    PythonKeys,
)
from promptdiff.suite.reader import Reader

_CHECKS = {check.__struct_config__.tag: check for check in get_args(Check)}


def read_check(reader: Reader, grader: GraderKeys) -> Check:
    """Each field of the check is the key of that name, or the content of the file that it names."""
    check_type = _CHECKS[grader.__struct_config__.tag]
    fields: dict[str, Any] = {}
    for name, value in asdict(grader).items():
        if name in grader.text_files:
            fields[name] = value and reader.text(value)[1]
        elif name in grader.data_files:
            fields[name] = reader.data(value) if isinstance(value, str) else value
        elif name in check_type.__struct_fields__:
            fields[name] = tuple(value) if isinstance(value, list) else value
    if isinstance(grader, CommandKeys | PythonKeys):
        fields["inputs"] = tuple(each.mount for each in read_inputs(reader, grader))
    if isinstance(grader, PythonKeys):
        file, name = function_parts(grader)
        fields["function"] = f"{place_of(file)}#{name}"
    if isinstance(grader, ModelKeys):
        if not grader.model:
            shared = ", here or under the suite's `judge`" * isinstance(grader, JudgingKeys)
            raise Refusal(f"needs `model`{shared}.")
        takes_endpoint = RUNNERS[grader.runner].takes_endpoint
        fields["headers_id"] = headers_id(grader.headers) if takes_endpoint else ""
    if isinstance(grader, JudgingKeys):
        fields["api"] = RUNNERS[grader.runner].api_for(grader.api)
        if grader.fixtures:
            text = reader.text(grader.fixtures)[1]
            fields["fixtures_id"] = hashlib.sha256(text.encode()).hexdigest()
    if isinstance(grader, PairwiseKeys) and grader.min_score is not None:
        raise Refusal("`pairwise` takes no `minScore`. Set its metric's tolerance under `gate`.")
    check: Check = check_type(**fields)
    return check

"""Which of a suite's headers can change an answer."""

import hashlib
import json
from collections.abc import Mapping

from promptdiff.masking import VARIABLE


def is_literal(value: str) -> bool:
    return not VARIABLE.search(value)


def headers_id(headers: Mapping[str, str]) -> str:
    """A hash of the headers with literal values, since one may be a key. Empty if there are none.

    It is part of digests and cache keys.
    """
    literal = {name.lower(): value.strip() for name, value in headers.items() if is_literal(value)}
    if not literal:
        return ""
    return hashlib.sha256(json.dumps(literal, sort_keys=True).encode()).hexdigest()

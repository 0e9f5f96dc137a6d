"""Which of a suite's headers can change an answer."""

import hashlib
import json
import re
from collections.abc import Mapping

from promptdiff.masking import VARIABLE

_SCHEMES = {"bearer", "basic", "token", "key", "apikey"}


def is_literal(value: str) -> bool:
    return not VARIABLE.search(value)


def has_own_text(name: str, value: str) -> bool:
    """False for a value that only passes variables on, as `${KEY}` and `Bearer ${KEY}` do."""
    words = set(re.findall(r"[^\W_]+", VARIABLE.sub(" ", value).lower()))
    is_login = name.lower().endswith("authorization") or words <= _SCHEMES
    return is_literal(value) or not is_login


def headers_id(headers: Mapping[str, str]) -> str:
    """A hash, since one may be a key, of the headers with text of their own. Empty if none has.

    It is part of digests and cache keys. Variables are hashed by name.
    """
    own = {name.lower(): v.strip() for name, v in headers.items() if has_own_text(name, v)}
    return hashlib.sha256(json.dumps(own, sort_keys=True).encode()).hexdigest() if own else ""

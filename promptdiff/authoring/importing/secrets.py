"""Finds the keys in an imported file, so that none is written or printed."""

import re
from collections.abc import Iterator
from typing import Any

from promptdiff.masking import REDACTED, Secrets, in_url, masked

_NAME = re.compile(
    r"(?:api|access|secret|private|subscription)[-_]?key(?:[-_]?id)?$|^key$|[-_]key$"
    r"|(?:token|secret|password|authorization|cookie|credentials?)$",
    re.IGNORECASE,
)
# The providers' own prefixes, which mark a key wherever it stands.
_SHAPE = re.compile(
    r"\b(?:sk-[\w-]{20,}|(?:gh[pousr]_|github_pat_|gsk_|hf_|xai-|xox[abp]-)[\w-]{24,}"
    r"|AIza[\w-]{35}|AKIA[A-Z0-9]{16})",
    re.ASCII,
)
_URL = re.compile(r"https?://\S+")
_SHORTEST = 8


def is_secret_name(name: str) -> bool:
    return bool(_NAME.search(name))


def keys_in(settings: Any, name: str = "") -> Iterator[str]:
    """In settings, and not in a test's data, where `password` may name a decoy."""
    if isinstance(settings, dict):
        for key, value in settings.items():
            yield from keys_in(value, key)
    elif isinstance(settings, list):
        for value in settings:
            yield from keys_in(value, name)
    elif isinstance(settings, str) and "{{" not in settings and "${" not in settings:
        found = list(in_url(settings)) if _URL.fullmatch(settings) else []
        found += settings.split()[-1:] if is_secret_name(name) else []
        yield from (each for each in found if len(each) >= _SHORTEST)


class Redactor:
    def __init__(self, keys: set[str]) -> None:
        self._keys: Secrets = dict.fromkeys(keys, REDACTED)
        self.found_any = False

    def __call__(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self(key): self(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self(item) for item in value]
        if not isinstance(value, str):
            return value
        # An image's bytes are no key, whatever they spell.
        clean = value if value.startswith("data:") else _SHAPE.sub(self._shaped, value)
        clean = masked(clean, self._keys)
        self.found_any |= clean != value
        return clean

    @staticmethod
    def _shaped(found: re.Match[str]) -> str:
        """A name such as sk-learn-for-beginners-guide has no digit."""
        return REDACTED if re.search(r"\d", found[0]) else found[0]

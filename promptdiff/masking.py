"""Finds the secrets that we know of, and takes them out of text that is stored or shown."""

import base64
import re
from collections.abc import Mapping
from urllib.parse import unquote, unquote_plus, urlsplit

Secrets = dict[str, str]  # each value, and what is shown in its place

REDACTED = "[redacted]"
VARIABLE = re.compile(r"\$\{(\w+)\}")  # as a header's value names one
SHORTEST = 4
SHORTEST_IN_ANSWERS = 12  # answers are graded, and a short key such as "ollama" is also a word
_SHORTEST_GUESSED = 12
_SHORTEST_HEADER_WORD = 8
_SECRET_VARIABLE = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_URL_VARIABLE = re.compile("(BASE_URL|_PROXY)$", re.IGNORECASE)
_SECRET_FIELD = re.compile("key|token|secret|password|auth|cookie|sig|^code$", re.IGNORECASE)
_LONG_RUN = re.compile("[A-Za-z0-9]{12,}")


def masked(text: str, secrets: Secrets, shortest: int = SHORTEST) -> str:
    """Mask text before shortening it, which could cut a secret in half."""
    found = [value for value in secrets if len(value) >= shortest and value in text]
    if not found:
        return text
    found.sort(key=len, reverse=True)  # one secret may hold another
    return re.sub("|".join(map(re.escape, found)), lambda match: secrets[match[0]], text)


def in_environment(environment: Mapping[str, str]) -> Secrets:
    """Going by the variables' names. A program's output may list its whole environment."""
    secrets: Secrets = {}
    for name, value in environment.items():
        if _SECRET_VARIABLE.search(name):
            secrets[value.strip()] = f"${name}"
        elif _URL_VARIABLE.search(name):
            secrets |= in_url(value)
    return {value: shown for value, shown in secrets.items() if len(value) >= _SHORTEST_GUESSED}


def of_endpoint(
    environment: Mapping[str, str],
    url: str | None,
    key_variable: str | None,
    headers: Mapping[str, str],
) -> Secrets:
    """`headers` are as the suite has them, with each ${VAR} still in place."""
    names = [key_variable or "", *VARIABLE.findall(" ".join(headers.values()))]
    keys = {
        name: value
        for name, value in headers.items()
        if not VARIABLE.search(value) and (_SECRET_FIELD.search(name) or _is_token(value))
    }
    values = {environment[name].strip(): f"${name}" for name in names if name in environment}
    return in_headers(keys) | in_url(url) | values


def in_headers(headers: Mapping[str, str]) -> Secrets:
    """Each word, since a server may quote a token without its "Bearer"."""
    words = " ".join(headers.values()).split()
    return {word: REDACTED for word in words if len(word) >= _SHORTEST_HEADER_WORD}


def in_url(url: str | None) -> Secrets:
    """The login, and what is named or shaped like a key in the path and the query."""
    try:
        parts = urlsplit((url or "").strip())
    except ValueError:
        return {url or "": REDACTED}
    found = []
    if parts.username or parts.password:
        user, password = parts.username or "", parts.password or ""
        login = base64.b64encode(unquote(f"{user}:{password}").encode()).decode()
        found += [password, login, user if _is_token(user) or not password else ""]
    segments = parts.path.split("/")
    for before, segment in zip(["", *segments], segments, strict=False):
        is_named = len(segment) >= _SHORTEST_GUESSED and _SECRET_FIELD.search(before + segment)
        found += [segment] if is_named or _is_token(segment) else []
    for name, _, value in (pair.partition("=") for pair in parts.query.split("&")):
        found += [value or name] if _SECRET_FIELD.search(name) or _is_token(value or name) else []
    spellings = (each for value in found for each in (value, unquote(value), unquote_plus(value)))
    return dict.fromkeys(filter(None, spellings), REDACTED)


def _is_token(text: str) -> bool:
    """Whether it holds a long run of letters and digits that is no ordinary word."""
    return any(
        len(run) >= 20 or not (run.isalpha() and (run.islower() or run.istitle()))
        for run in _LONG_RUN.findall(text)
    )

"""What a provider's error reply means: for the user, and for whether to try again."""

import math
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import msgspec

from promptdiff.runners.protocol import Call, Failure, RunnerError

EXCERPT_CHARACTERS = 400
SHORTEST_SECRET = 8

FATAL_STATUSES = {401, 402, 403, 404, 405, 407}
THROTTLING_STATUSES = {429, 529}
# These arrive under statuses that otherwise mean "try later" or "this request alone".
FATAL_CODES = {
    "insufficient_quota",
    "billing_hard_limit_reached",
    "billing_not_active",
    "billing_error",
    "credit_balance_exhausted",
    "enforced_spend_limit_reached",
    "api_key_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "organization_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
    "invalid_api_key",
    "model_not_found",
    "unsupported_parameter",
    "unsupported_value",
    "unknown_parameter",
}
# Where a provider has no code for it, only its words tell.
PHRASES: dict[str, Failure] = {
    "credit balance is too low": "fatal",  # Anthropic, under 400
    "api usage limits": "fatal",  # Anthropic's spend limit, under 400
    "request too large for": "permanent",  # OpenAI, under 429: over a whole minute's allowance
    "image input is not supported": "permanent",  # llama.cpp, under 500
}


def failure_of(
    call: Call, place: str, status: int, headers: Mapping[str, str], body: bytes
) -> RunnerError:
    error = _error_in(body)
    said = str(error.get("message") or body.decode(errors="replace"))
    if status < 300 and isinstance(error.get("code"), int):
        status = error["code"]  # a gateway that had sent its 200 before the provider failed
    failure = _classify(status, error, said)
    message = f"{place} answered {status}"
    if said.strip():
        message += f": {excerpt(said, call)}"
    if advice := _advice(call, status, headers):
        message = f"{message.rstrip('.')}. {advice}"
    return RunnerError(message, failure, retry_after_s=retry_after(headers))


def excerpt(text: str, call: Call) -> str:
    """One printable line. Masks secrets before shortening, which could cut one in half."""
    for value in (call.api_key or "", *call.headers.values()):
        for word in value.split():
            if len(word) >= SHORTEST_SECRET:
                text = text.replace(word, "[redacted]")
    line = " ".join(text.split())
    shown = "".join(c if c.isprintable() else "\ufffd" for c in line[:EXCERPT_CHARACTERS])
    return shown + ("…" if len(line) > EXCERPT_CHARACTERS else "")


def retry_after(headers: Mapping[str, str]) -> float | None:
    if (milliseconds := _number(headers.get("retry-after-ms", ""))) is not None:
        return milliseconds / 1000
    value = headers.get("retry-after", "")
    if (seconds := _number(value)) is not None:
        return seconds
    if (moment := _moment(value)) is None:
        return None
    # By the server's own clock, if it tells it, because ours may be off.
    return max(0.0, moment - (_moment(headers.get("date", "")) or time.time()))


def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return max(0.0, number) if math.isfinite(number) else None


def _moment(text: str) -> float | None:
    try:
        parsed = parsedate_tz(text)
        return mktime_tz(parsed) if parsed else None
    except (ValueError, OverflowError):
        return None


def _error_in(body: bytes) -> dict[str, Any]:
    try:
        reply = msgspec.json.decode(body)
    except (ValueError, RecursionError):
        return {}
    match reply:
        case {"error": dict(error)} | [{"error": dict(error)}, *_]:
            return error
        case {"error": str(message)} | {"message": str(message)} | {"detail": str(message)}:
            return {"message": message}
    return {}


def _codes(error: dict[str, Any]) -> set[str]:
    codes = [error.get("code"), error.get("type")]
    if isinstance(details := error.get("details"), dict):
        codes.append(details.get("error_code"))
    return set(map(str, codes))


def _classify(status: int, error: dict[str, Any], said: str) -> Failure:
    if status in FATAL_STATUSES or 300 <= status < 400:
        return "fatal"
    if FATAL_CODES & _codes(error):
        return "fatal"
    for phrase, failure in PHRASES.items():
        if phrase in said.lower():
            return failure
    if status in THROTTLING_STATUSES:
        return "throttled"
    return "transient" if status in (408, 409) or status >= 500 else "permanent"


def _advice(call: Call, status: int, headers: Mapping[str, str]) -> str | None:
    if status == 401:
        return "Check the API key" if call.api_key or call.headers else "No API key was sent"
    if status in (404, 405):
        return f"Check baseUrl, which usually ends in /v1, and the model's name ({call.model})"
    if 300 <= status < 400:
        target = excerpt(headers.get("location", "elsewhere").partition("?")[0], call)
        return f"It redirects to {target}; a key is never sent on, so correct baseUrl"
    return None

"""What a provider's error reply means: for the user, and for whether to try again."""

import math
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import msgspec

from promptdiff.masking import in_headers, in_url, masked
from promptdiff.runners.keyless import KeylessError
from promptdiff.runners.outcomes import Outcome, outcome_of_error
from promptdiff.runners.protocol import Call, Failure, RunnerError

EXCERPT_CHARACTERS = 400
_AWS_ERROR = "x-amzn-errortype"


def failure_of(
    call: Call, place: str, status: int, headers: Mapping[str, str], body: bytes
) -> RunnerError:
    error = _error_in(body)
    said = str(error.get("message") or body.decode(errors="replace"))
    if quoted := _inner(error, "metadata").get("raw"):  # OpenRouter quotes the provider there
        said += f" ({quoted})"
    if status < 300 and isinstance(error.get("code"), int):
        status = error["code"]  # a gateway that had sent its 200 before the provider failed
    codes = _codes(error)
    if kind := headers.get(_AWS_ERROR, "").partition(":")[0]:
        said, codes = f"{kind}: {said}", [*codes, kind]
    # SageMaker answers 424 to any error of the container's, and gives that status in the body.
    if error.get("OriginalStatusCode") in range(400, 600):
        status = error["OriginalStatusCode"]
    outcome = outcome_of_error(status, codes, said)
    if outcome.effect == "rejected":
        written = error.get("failed_generation")  # Groq's
        return RunnerError(
            f"{outcome.meaning} ({status}: {excerpt(said, call)})",
            "rejected",
            output=written if isinstance(written, str) else "",
        )
    message = f"{place} answered {status}"
    if said.strip():
        message += f": {excerpt(said, call)}"
    if advice := outcome.advice or _advice(call, status, headers):
        message = f"{message.rstrip('.')}. {advice}"
    wait = retry_after(headers)
    keyless = status in (401, 403) and not (call.api_key or call.headers)
    return (KeylessError if keyless else RunnerError)(
        message,
        _failure(outcome, headers.get("x-should-retry")),
        retry_after_s=_retry_delay(error) if wait is None else wait,
    )


def excerpt(text: str, call: Call) -> str:
    """One printable line, with nothing in it that the call was authorised by."""
    sent = {**call.headers, "": call.api_key or ""}
    text = masked(text, in_headers(sent) | in_url(call.base_url))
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


def _retry_delay(error: dict[str, Any]) -> float | None:
    """Gemini says how long to wait in the body, as a RetryInfo among the error's details."""
    for detail in error["details"] if isinstance(error.get("details"), list) else ():
        match detail:
            case {"retryDelay": str(delay)}:
                return _number(delay.removesuffix("s"))
    return None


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
        case {"error": str(message)} | {"detail": str(message)}:
            return {"message": message}
        case {"Message": str(message)}:  # AWS
            return {**reply, "message": message}
        case {"errors": [dict(error), *_]} | ({"message": str()} as error):
            return dict(error)
    return {}


def _inner(error: dict[str, Any], key: str) -> dict[str, Any]:
    return error[key] if isinstance(error.get(key), dict) else {}


def _codes(error: dict[str, Any]) -> list[str]:
    codes = (
        error.get("code"),
        error.get("type"),
        _inner(error, "details").get("error_code"),  # Anthropic
        _inner(error, "innererror").get("code"),  # Azure
        _inner(error, "metadata").get("error_type"),  # OpenRouter
    )
    return [code for code in codes if isinstance(code, str)]


def _failure(outcome: Outcome, should_retry: str | None) -> Failure:
    """The server's word on whether to try again comes before the table's."""
    is_retried = outcome.effect in ("transient", "throttled")
    if should_retry == "true" and not is_retried:
        return "transient"
    return "permanent" if should_retry == "false" and is_retried else outcome.failure


def _advice(call: Call, status: int, headers: Mapping[str, str]) -> str | None:
    if status == 401:
        return "Check the API key" if call.api_key or call.headers else "No API key was sent"
    if status == 404 and _AWS_ERROR in headers:
        return f"Check the region in baseUrl, and the model's name ({call.model})"
    if status in (404, 405):
        return f"Check baseUrl, which usually ends in /v1, and the model's name ({call.model})"
    if 300 <= status < 400:
        target = excerpt(headers.get("location", "elsewhere").partition("?")[0], call)
        return f"It redirects to {target}; a key is never sent on, so correct baseUrl"
    return None

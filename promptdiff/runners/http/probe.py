"""Asks an endpoint for its models, which is free, to see whether it would accept calls."""

from collections.abc import Mapping

import httpx

from promptdiff.errors import Refusal
from promptdiff.runners.protocol import Call

TIMEOUT_S = 10.0


def probe(call: Call, url: httpx.URL, headers: Mapping[str, str]) -> str:
    try:
        response = httpx.get(url, headers={**headers, **call.headers}, timeout=TIMEOUT_S)
    except (httpx.HTTPError, ValueError) as error:
        reason = type(error).__name__
        raise Refusal(f"{url.host} cannot be reached ({reason}). Check baseUrl.") from None
    if response.status_code == httpx.codes.UNAUTHORIZED:
        raise Refusal(f"{url.host} rejects the key (HTTP 401).")
    return "the endpoint answers"

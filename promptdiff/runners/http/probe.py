"""Asks an endpoint for its models, which costs nothing, to see whether calls would get in."""

from collections.abc import Mapping

import httpx

from promptdiff.runners import anthropic, openai
from promptdiff.runners.http.exchange import url_under

TIMEOUT_S = 10.0


def obstacle(
    runner: str, base_url: str | None, key: str | None, headers: Mapping[str, str]
) -> str | None:
    if runner == "anthropic":
        url = url_under(base_url or anthropic.DEFAULT_BASE_URL, "/models", version="/v1")
        access = {"anthropic-version": anthropic.API_VERSION} | ({"x-api-key": key} if key else {})
    else:
        url = url_under(base_url or openai.DEFAULT_BASE_URL, "/models")
        access = {"authorization": f"Bearer {key}"} if key else {}
    try:
        status = httpx.get(url, headers=access | dict(headers), timeout=TIMEOUT_S).status_code
    except (httpx.HTTPError, ValueError) as error:
        return f"{url.host} cannot be reached ({type(error).__name__}). Check baseUrl."
    return f"{url.host} rejects the key (HTTP 401)." if status == httpx.codes.UNAUTHORIZED else None

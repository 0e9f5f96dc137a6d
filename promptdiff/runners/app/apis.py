"""The calls that the gateway passes on: their paths, and how their replies are read."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from promptdiff.contracts.reply import Reply
from promptdiff.runners.app import gemini, streams
from promptdiff.runners.http import anthropic, chat_completions, embeddings, responses
from promptdiff.runners.http.exchange import Exchange

_GEMINI_MODEL = r"(?P<version>/v1(?:alpha|beta)?)(?P<path>/(?:tunedM|m)odels/(?P<model>\w[\w.-]*)"


class Api(NamedTuple):
    provider: str
    pattern: str  # of the path that an application asks for
    read: Callable[[Exchange], Reply]
    joined: Callable[[list[Any]], Any] = streams.last  # a stream's events as one reply
    version: str = ""  # goes before the path, unless the base URL has it
    # Asked for in a stream, which would otherwise not say what it cost.
    stream_params: Mapping[str, Any] = {}
    embeds: bool = False


APIS = (
    Api(
        "openai",
        "/v1(?P<path>/chat/completions)",
        chat_completions.reply_of,
        streams.completion,
        stream_params={"stream_options": {"include_usage": True}},
    ),
    Api("openai", "/v1(?P<path>/responses)", responses.reply_of, streams.response),
    Api("openai", "/v1(?P<path>/embeddings)", embeddings.usage_of, embeds=True),
    # Anthropic's SDKs add the version to the base URL, and Vercel's does not.
    Api("anthropic", "(/v1)?(?P<path>/messages)", anthropic.reply_of, streams.message, "/v1"),
    Api("gemini", f"{_GEMINI_MODEL}:(g|streamG)enerateContent)", gemini.reply_of, gemini.joined),
    Api(
        "gemini",
        f"{_GEMINI_MODEL}:(embedContent|batchEmbedContents))",
        gemini.embedding_usage,
        embeds=True,
    ),
)


class Target(NamedTuple):
    api: Api
    version: str
    path: str
    model: str | None  # if the path names it


def target_of(provider: str, path: str) -> Target | None:
    for api in APIS:
        if api.provider == provider and (found := re.fullmatch(api.pattern, path, re.ASCII)):
            parts = found.groupdict()
            return Target(api, parts.get("version", api.version), parts["path"], parts.get("model"))
    return None

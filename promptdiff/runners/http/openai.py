"""The `openai` runner: any endpoint that speaks chat completions or the Responses API."""

import httpx

from promptdiff.contracts.reply import Reply
from promptdiff.runners.http import chat_completions, embeddings, responses
from promptdiff.runners.http.connections import Connections
from promptdiff.runners.http.exchange import post, url_under
from promptdiff.runners.http.probe import probe
from promptdiff.runners.protocol import Call, Runner
from promptdiff.runners.registry import PROVIDERS

DEFAULT_BASE_URL = PROVIDERS["openai"].url
_APIS = {"responses": responses, "embeddings": embeddings}


class OpenAIRunner(Runner):
    def __init__(self) -> None:
        self._connections = Connections()

    async def call(self, call: Call) -> Reply:
        api = _APIS.get(call.api or "", chat_completions)
        url, body = _url(call, api.PATH), api.body_of(call)
        reply: Reply = api.reply_of(await post(self._connections, call, url, _headers(call), body))
        return reply

    def diagnose(self, call: Call) -> str:
        return probe(call, _url(call, "/models"), _headers(call))

    async def close(self) -> None:
        await self._connections.close()


def _url(call: Call, path: str) -> httpx.URL:
    return url_under(call.base_url or DEFAULT_BASE_URL, path)


def _headers(call: Call) -> dict[str, str]:
    key = (call.api_key or "").strip()
    return {"authorization": f"Bearer {key}"} if key else {}

"""An application's environment: its SDKs find the gateway, and a token in place of each key."""

from collections.abc import Collection, Mapping
from urllib.parse import urlsplit

from promptdiff.masking import SHORTEST_IN_ANSWERS
from promptdiff.runners.registry import PROVIDERS

_WITHHELD = ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS", "OPENAI_WEBSOCKET_BASE_URL")
_SETTINGS = {
    # It would send every sample to OpenAI's dashboard, with the token for a key.
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYTHONUNBUFFERED": "1",
}


def environment_for(
    environment: Mapping[str, str], gateway: str, token: str, keys: Collection[str]
) -> dict[str, str]:
    """`keys` are the real ones, which the application gets under no name."""
    own = {
        name: token if len(value) >= SHORTEST_IN_ANSWERS and value.strip() in keys else value
        for name, value in environment.items()
        if name not in _WITHHELD
    }
    for name, provider in PROVIDERS.items():
        own |= dict.fromkeys(
            provider.url_variables, f"{gateway}/{name}{urlsplit(provider.url).path}"
        )
        own |= dict.fromkeys(provider.key_variables, token)
    direct = environment.get("no_proxy") or environment.get("NO_PROXY")
    if direct != "*":
        direct = ",".join(filter(None, [direct, urlsplit(gateway).hostname]))
    own.setdefault("PYTHONHASHSEED", "0")  # or a set in a prompt would change its order
    return own | _SETTINGS | {"no_proxy": direct, "NO_PROXY": direct}

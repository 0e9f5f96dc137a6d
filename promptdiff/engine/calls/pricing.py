"""What one request cost, from its usage."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from promptdiff.contracts.job import Price
from promptdiff.contracts.reply import Usage

Tariff = Callable[[Usage], float]

_OLLAMA_PORT = 11434
# Names by which servers of one's own load a model: an ollama tag, or OpenAI's open weights.
_DOWNLOADED = re.compile(r"[^/]+:[^/]+|(openai/)?gpt-oss.*")


def listed_tariff(price: Price) -> Tariff:
    cached = price.input if price.cached_input is None else price.cached_input
    written = price.input if price.cache_write is None else price.cache_write

    def cost(usage: Usage) -> float:
        prompt = usage.input * price.input + usage.cached_input * cached
        return (prompt + usage.cache_write * written + usage.output * price.output) / 1e6

    return cost


def known_tariff(
    model: str, base_url: str | None, moment: datetime, seller: str | None = None
) -> Tariff | None:
    """The prices at that moment: the provider's own or, behind a gateway, the maker's."""
    is_downloaded = _is_on_this_machine(base_url) and _DOWNLOADED.fullmatch(model)
    if not seller and (_is_ollama(base_url) or is_downloaded):
        return None
    import genai_prices

    for name, provider in (
        [(model, {"provider_id": seller})] if seller else _lookups(model, base_url)
    ):
        with suppress(LookupError):
            found = genai_prices.calc_price(genai_prices.Usage(), name, **provider)
            break
    else:
        return None

    @lru_cache(maxsize=1024)
    def cost(usage: Usage) -> float:
        calculation = found.model.calc_price(
            genai_prices.Usage(**_units(usage)),
            found.provider,
            genai_request_timestamp=moment,
            price_context={"service_tier": usage.service_tier, "speed": usage.speed},
        )
        return float(calculation.total_price)

    return cost


def _lookups(model: str, base_url: str | None) -> Iterator[tuple[str, dict[str, Any]]]:
    yield model, {"provider_api_url": base_url}
    maker, slash, name = model.partition("/")
    if slash:  # as gateways name models
        yield name, {"provider_id": maker}
    yield model, {}
    yield model, {"provider_id": "openai"}  # whose embedding models it does not know by name alone


def _units(usage: Usage) -> dict[str, int]:
    """In genai-prices' terms, where a total includes its parts, and no part may exceed it."""
    audio_output = min(usage.audio_output, usage.output)
    units = {
        "input_tokens": usage.input + usage.cached_input + usage.cache_write,
        "cache_read_tokens": usage.cached_input,
        "cache_write_tokens": usage.cache_write,
        "cache_write_1h_tokens": min(usage.cache_write_1h, usage.cache_write),
        "input_audio_tokens": min(usage.audio_input, usage.input),
        "cache_audio_read_tokens": 0,
        "output_tokens": usage.output,
        "output_audio_tokens": audio_output,
        "output_reasoning_tokens": min(usage.reasoning, usage.output - audio_output),
        "web_searches": usage.web_searches,
        "storage_searches": usage.file_searches,
    }
    return {unit: max(0, count) for unit, count in units.items()}


def needs_no_price(base_url: str | None) -> bool:
    """Whether the endpoint is the user's own, or gives each reply's cost itself."""
    reports_costs = urlsplit(base_url or "").hostname == "openrouter.ai"
    return reports_costs or _is_ollama(base_url) or _is_on_this_machine(base_url)


def _is_ollama(base_url: str | None) -> bool:
    return urlsplit(base_url or "").port == _OLLAMA_PORT


def _is_on_this_machine(base_url: str | None) -> bool:
    host = urlsplit(base_url or "").hostname or ""
    with suppress(ValueError):
        return ip_address(host).is_loopback or ip_address(host).is_unspecified
    return host in ("localhost", "host.docker.internal") or host.endswith(".localhost")

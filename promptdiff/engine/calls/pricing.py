"""What a reply cost, from its token counts."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from promptdiff.contracts.job import Price
from promptdiff.contracts.reply import Usage

Tariff = Callable[[Usage], float]


def listed_tariff(price: Price) -> Tariff:
    cached = price.input if price.cached_input is None else price.cached_input
    written = price.input if price.cache_write is None else price.cache_write

    def cost(usage: Usage) -> float:
        prompt = usage.input * price.input + usage.cached_input * cached
        return (prompt + usage.cache_write * written + usage.output * price.output) / 1e6

    return cost


@lru_cache(maxsize=256)
def known_tariff(model: str, base_url: str | None) -> Tariff | None:
    """The provider's own price or, behind a gateway, the maker's."""
    if is_local(base_url) and ":" in model:
        return None  # an ollama tag, not the hosted model of that name
    import genai_prices

    for place in (base_url, None):
        with suppress(LookupError):
            found = genai_prices.calc_price(genai_prices.Usage(), model, provider_api_url=place)
            break
    else:
        return None

    @lru_cache(maxsize=1024)
    def cost(usage: Usage) -> float:
        counts = genai_prices.Usage(
            input_tokens=usage.input + usage.cached_input + usage.cache_write,
            cache_read_tokens=usage.cached_input,
            cache_write_tokens=usage.cache_write,
            output_tokens=usage.output,
        )
        return float(found.model.calc_price(counts, found.provider).total_price)

    return cost


def is_local(base_url: str | None) -> bool:
    host = urlsplit(base_url or "").hostname or ""
    with suppress(ValueError):
        return ip_address(host).is_loopback or ip_address(host).is_unspecified
    return host in ("localhost", "host.docker.internal") or host.endswith(".localhost")

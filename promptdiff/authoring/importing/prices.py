"""Tells of an imported suite that loads, but that a gate would refuse for want of a price."""

import os
from datetime import UTC, datetime

from promptdiff.engine.calls.pricing import known_tariff, needs_no_price
from promptdiff.runners.registry import RUNNERS
from promptdiff.suite.format.keys import Suite


def price_notes(keys: Suite) -> list[str]:
    kind = RUNNERS[keys.runner]
    url = keys.base_url or os.environ.get(kind.url_variable or "")
    is_settled = keys.pricing or keys.gate.cost_per_run is False or needs_no_price(url)
    if is_settled or kind.billing != "tokens" or not isinstance(keys.model, str):
        return []
    if kind.has_known_models and known_tariff(keys.model, url, datetime.now(UTC), kind.sold_by):
        return []
    return [
        f"No price is known for {keys.model}. Before it can gate, the suite needs `pricing`, or "
        "`gate: {cost_per_run: false}`."
    ]

"""The outputs behind a receipt. They stay in this machine's cache."""

from contextlib import closing, suppress

import msgspec

from promptdiff import locations
from promptdiff.cache import Cache
from promptdiff.contracts.result import Result
from promptdiff.errors import PromptdiffError
from promptdiff.receipts.receipt import (
    Receipt,
)


def keep_outputs(results: list[Result]) -> None:
    """Outputs stay on this machine, in the cache, where `show` finds them by receipt."""
    with closing(Cache(locations.cache_folder())) as cache:
        for result in results:
            if result.receipt and result.scenarios:
                cache.put("report", result.receipt.encode(), 0, msgspec.msgpack.encode(result))


def with_outputs(receipt: Receipt) -> Result:
    result = receipt.as_result()
    add_outputs(result)
    return result


def add_outputs(result: Result) -> None:
    """To a result that was read from a receipt, if the cache has them."""
    with (
        suppress(PromptdiffError, msgspec.DecodeError),
        closing(Cache(locations.cache_folder())) as cache,
    ):
        kept = msgspec.msgpack.decode(
            cache.get((result.receipt or "").encode()) or b"", type=Result
        )
        result.scenarios, result.prompts = kept.scenarios, kept.prompts
        result.earlier = kept.earlier
        # Here, rows and groups have their own names, not a receipt's labels.
        result.to_excuse, result.could_miss = kept.to_excuse, kept.could_miss

"""Which servers an evaluation goes to, as fingerprints: a URL may hold a key, or a private name."""

import hashlib
import os

from promptdiff.changes.matching import Change
from promptdiff.receipts.receipt import Receipt
from promptdiff.runners.registry import RUNNERS


def endpoint_of(change: Change) -> str:
    arm = change.suite.arm
    urls = filter(None, map(os.environ.get, RUNNERS[arm.keys.runner].url_variables))
    return _fingerprint(arm.base_url or " ".join(urls) or arm.keys.runner)


def chosen_by_environment(change: Change) -> dict[str, str]:
    """A `baseUrl` is part of the digests. One that a variable gives is not, so receipts hold it."""
    arms = filter(None, (change.baseline, change.suite.arm))
    callers = [(arm.keys.runner, arm.base_url) for arm in arms]
    callers += [(keys.runner, keys.base_url) for keys in change.tests.bench.callers]
    names = {name for runner, url in callers if not url for name in RUNNERS[runner].url_variables}
    return {name: _fingerprint(url) for name in sorted(names) if (url := os.environ.get(name))}


def is_from_here(receipt: Receipt, change: Change) -> bool:
    """Whether its samples, if it has any, came from the servers that would be called now."""
    return not receipt.scenarios or receipt.environment == chosen_by_environment(change)


def endpoint_notes(receipt: Receipt) -> list[str]:
    return [
        f"It was evaluated at the endpoint that {name} named then (fingerprint {fingerprint})."
        for name, fingerprint in receipt.environment.items()
    ]


def _fingerprint(url: str) -> str:
    return hashlib.sha256(os.fsencode(url.strip().rstrip("/"))).hexdigest()[:12]

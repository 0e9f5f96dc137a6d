"""Bypasses, retests and waivers. Each goes into the receipt with a name and a reason."""

from collections.abc import Iterable
from typing import NamedTuple

from promptdiff.contracts.result import Override
from promptdiff.errors import Refusal


class Overrides(NamedTuple):
    bypass: Override | None = None
    retest: Override | None = None
    waiver: Override | None = None


def overrides_of(
    *, bypassed: Iterable[str], retest: bool, waive: bool, reason: str | None, by: str | None
) -> Overrides:
    names = tuple(dict.fromkeys(bypassed))
    if not (names or retest or waive):
        if reason is not None:
            raise Refusal("--reason goes with --bypass, --retest or --waive.")
        return Overrides()
    if waive and (names or retest):
        raise Refusal("--waive skips the evaluation, so it cannot go with --bypass or --retest.")
    reason = (reason or "").strip().encode(errors="replace").decode()
    if not reason:
        raise Refusal('This goes on the record, so say why: --reason "…".')
    if not by:
        raise Refusal("This goes on the record, so say who: set git's user.name and user.email.")
    plain = Override(by=by, reason=reason)
    return Overrides(
        bypass=Override(by=by, reason=reason, names=names) if names else None,
        retest=plain if retest else None,
        waiver=plain if waive else None,
    )

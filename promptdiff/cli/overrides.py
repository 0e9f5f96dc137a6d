"""The flags that put something on the record."""

from argparse import Namespace

from promptdiff.cli.parsing import Parser
from promptdiff.engine.result import Override
from promptdiff.errors import Refusal


def add_override_flags(parser: Parser) -> None:
    parser.values("--bypass", name="NAME", help="excuse a metric or a scenario")
    parser.switch("--retest", help="replace the cached samples with fresh ones")
    parser.switch("--waive", help="ship with no evaluation")
    parser.value("--reason", "TEXT", "why, for the record")


def read_overrides(
    arguments: Namespace, identity: str | None
) -> tuple[Override | None, Override | None, Override | None]:
    """The bypass, the retest and the waiver."""
    waive, reason = arguments.waive, (arguments.reason or "").strip()
    reason = reason.encode(errors="replace").decode()
    if not (arguments.bypass or arguments.retest or waive):
        if arguments.reason is not None:
            raise Refusal("--reason goes with --bypass, --retest or --waive.")
        return None, None, None
    if waive and (arguments.bypass or arguments.retest):
        raise Refusal("--waive skips the evaluation, so it cannot go with --bypass or --retest.")
    if not reason:
        raise Refusal('This goes on the record, so say why: --reason "…".')
    if not identity:
        raise Refusal("This goes on the record, so say who: set git's user.name and user.email.")
    plain = Override(by=identity, reason=reason)
    names = tuple(dict.fromkeys(arguments.bypass or ()))
    return (
        Override(by=identity, reason=reason, names=names) if names else None,
        plain if arguments.retest else None,
        plain if waive else None,
    )

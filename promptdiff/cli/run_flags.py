"""The flags that say how a comparison is run."""

from argparse import Namespace

from promptdiff.cli.override_flags import add_override_flags, read_overrides
from promptdiff.cli.parsing import Parser, add_dry_run_flag, add_full_flag, add_only_flag
from promptdiff.workflow.verdicts import RunOptions


def add_run_flags(parser: Parser, *, trust_help: str) -> None:
    add_dry_run_flag(parser)
    parser.switch("--trust", help=trust_help)
    add_only_flag(parser)
    add_full_flag(parser)
    add_override_flags(parser)


def read_run_options(arguments: Namespace, identity: str | None) -> RunOptions:
    bypass, retest, waiver = read_overrides(arguments, identity)
    return RunOptions(
        bypass=bypass,
        retest=retest,
        waiver=waiver,
        trust=arguments.trust,
        dry_run=arguments.dry_run,
        full=arguments.full,
        only=tuple(arguments.only or ()),
        flags=_flags_to_repeat(arguments),
    )


def _flags_to_repeat(arguments: Namespace) -> tuple[str, ...]:
    flags = [f"--bypass={name}" for name in arguments.bypass or ()]
    for name in ("retest", "full", "reason", "jobs", "max_total_usd", "no_daemon"):
        flag, value = f"--{name.replace('_', '-')}", getattr(arguments, name)
        if value is not None and value is not False:
            flags.append(flag if value is True else f"{flag}={value}")
    return tuple(flags)

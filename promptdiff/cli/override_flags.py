"""The flags for a bypass, a retest and a waiver."""

from argparse import Namespace

from promptdiff.cli.parsing import Parser
from promptdiff.workflow.overrides import Overrides, overrides_of


def add_override_flags(parser: Parser) -> None:
    parser.values("--bypass", name="NAME", help="excuse a metric or a scenario")
    parser.switch("--retest", help="replace the cached samples with fresh ones")
    parser.switch("--waive", help="ship with no evaluation")
    parser.value("--reason", "TEXT", "why, for the record")


def read_overrides(arguments: Namespace, identity: str | None) -> Overrides:
    return overrides_of(
        bypassed=arguments.bypass or (),
        retest=arguments.retest,
        waive=arguments.waive,
        reason=arguments.reason,
        by=identity,
    )

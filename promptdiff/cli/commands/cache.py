"""`git promptdiff cache`."""

import os
from argparse import Namespace
from contextlib import closing

from promptdiff import limits, locations
from promptdiff.cache import Cache, CacheStats, Retention
from promptdiff.cli.parsing import Parser
from promptdiff.cli.terminal import say, tell
from promptdiff.errors import PASSED
from promptdiff.report.content import numbers
from promptdiff.report.json_text import render_json


def add_arguments(parser: Parser) -> None:
    parser.add_argument("action", choices=("stats", "prune", "clear"))
    parser.switch("--json", help="print the figures as JSON")


def run(arguments: Namespace) -> int:
    with closing(Cache(locations.cache_folder())) as cache:
        if arguments.action != "stats":
            retention = Retention.from_environment(os.environ)
            dropped = cache.clear() if arguments.action == "clear" else cache.prune(retention)
            tell(f"Removed {numbers.count(dropped, 'entry', 'entries')}.")
        stats = cache.stats()
    say(render_json(stats).rstrip() if arguments.json else describe(stats))
    return PASSED


def describe(stats: CacheStats) -> str:
    size = f"{stats.bytes / limits.MEBIBYTE:.1f} MiB"
    return (
        f"Cache: {numbers.count(stats.samples, 'sample')}, {size}, in {stats.path}\n"
        f"Spent today: {numbers.dollars(stats.spent_today_usd)}"
    )

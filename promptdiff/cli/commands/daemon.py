"""`git promptdiff daemon`."""

from argparse import Namespace
from contextlib import closing

from promptdiff import locations
from promptdiff.cache import Cache
from promptdiff.cli.commands.cache import describe
from promptdiff.cli.parsing import Parser
from promptdiff.cli.terminal import say
from promptdiff.daemon import address, client
from promptdiff.errors import PASSED, Unfinished
from promptdiff.report.content import numbers
from promptdiff.report.json_text import render_json


def add_arguments(parser: Parser) -> None:
    parser.add_argument("action", choices=("start", "stop", "status"))
    parser.switch("--json", help="print the status as JSON")


def run(arguments: Namespace) -> int:
    try:
        if arguments.action == "stop":
            stopped = client.stop()
            if not arguments.json:
                say("The daemon is stopped." if stopped else "No daemon is running.")
                return PASSED
        status = client.start() if arguments.action == "start" else client.status()
    except address.Unavailable as reason:
        raise Unfinished(f"No daemon can run: {reason}.") from None
    with closing(Cache(locations.cache_folder())) as cache:
        stats = cache.stats()
    if arguments.json:
        described = {
            "running": status is not None,
            "pid": status and status.pid,
            "version": status and status.version,
            "uptimeS": status and round(status.uptime_s),
            "socket": str(address.socket_path()),
            "jobs": status.jobs if status else [],
            "cache": stats,
            "spentTodayUsd": stats.spent_today_usd,
        }
        print(render_json(described), end="")
        return PASSED
    if status is None:
        say("No daemon is running. One starts when it is needed.")
    else:
        jobs = numbers.count(len(status.jobs), "job")
        say(f"The daemon is running (pid {status.pid}), with {jobs}.")
        for job in status.jobs:
            cost = numbers.dollars(job.cost_usd)
            say(f"  {job.label}: {job.done:,}/{job.total:,} samples, {cost}")
    say(describe(stats))
    return PASSED

"""argparse, with the rules that every command shares."""

import argparse
import math
from collections.abc import Callable
from typing import Any, NoReturn

from promptdiff import limits
from promptdiff.errors import Refusal


class _Once(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, flag: str | None = None) -> None:
        if getattr(namespace, self.dest) is not None:
            parser.error(f"{flag} is given twice")
        setattr(namespace, self.dest, values)


class Parser(argparse.ArgumentParser):
    def __init__(self, program: str, description: str) -> None:
        layout = argparse.RawDescriptionHelpFormatter
        super().__init__(
            program, description=description, formatter_class=layout, allow_abbrev=False
        )

    def value(self, flag: str, name: str | None, help: str, **options: Any) -> None:
        self.add_argument(flag, metavar=name, help=help, action=_Once, **options)

    def values(self, *flags: str, name: str, help: str, **options: Any) -> None:
        self.add_argument(
            *flags, metavar=name, help=f"{help} (repeatable)", action="append", **options
        )

    def switch(self, *flags: str, help: str) -> None:
        self.add_argument(*flags, help=help, action="store_true")

    def actions(self) -> list[argparse.Action]:
        return self._actions

    def error(self, message: str) -> NoReturn:
        raise Refusal(f"{message}. See `{self.prog} -h`.")

    def read(self, words: list[str]) -> argparse.Namespace:
        """What follows `--` ends up in `paths`, for the commands that have them."""
        flags = {flag: action for action in self._actions for flag in action.option_strings}
        pending, joined = list(words), []
        while pending and pending[0] != "--":
            word = pending.pop(0)
            # argparse would take a value that starts with a dash for a flag.
            if word in flags and flags[word].nargs != 0 and pending and pending[0] not in flags:
                word = f"{word}={pending.pop(0)}"
            joined.append(word)
        if self.get_default("paths") is None:
            return self.parse_args(joined + pending)
        arguments = self.parse_intermixed_args(joined)
        arguments.paths = pending[1:]
        return arguments


def whole_number(most: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not text.isdecimal() or not 1 <= int(text) <= most:
            raise argparse.ArgumentTypeError(f'"{text}" is not a whole number from 1 to {most:,}')
        return int(text)

    return convert


def dollars(text: str) -> float:
    try:
        amount = float(text)
    except ValueError:
        amount = math.nan
    if not 0 <= amount < math.inf:
        raise argparse.ArgumentTypeError(f'"{text}" is not an amount such as 0.50')
    return amount


def assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError("write it as NAME=VALUE")
    return name, value


def add_bounds(parser: Parser) -> None:
    parser.value("--jobs", "N", "calls in flight", type=whole_number(limits.CONCURRENCY))
    parser.value("--max-total-usd", "X", "stop when this much is spent", type=dollars)
    parser.switch("--no-daemon", help="run in this process")


def add_only_flag(parser: Parser) -> None:
    parser.values("--only", name="NAME", help="run just this scenario, and write no receipt")


def add_dry_run_flag(parser: Parser) -> None:
    parser.switch(
        "--dry-run", help="show the least and the most that it can cost, and spend nothing"
    )


def add_full_flag(parser: Parser) -> None:
    parser.switch("--full", help="draw every row of a dataset, with no early stop")

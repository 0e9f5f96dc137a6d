"""The man page, made from the parsers. docs/git-promptdiff.1 is its copy for the wheel."""

from argparse import Action
from collections.abc import Iterator

from promptdiff.cli.registry import COMMANDS, DEFAULT, parser_for

_DESCRIPTION = """\
A suite is a file named *.promptdiff.yaml, .yml, .json or .toml that names a prompt, a model and
scenarios. With no command, each suite whose inputs differ between the two sides is evaluated, and
the verdict is kept as a receipt in refs/notes/promptdiff. The hooks block a commit that makes
quality, cost or latency worse, and a push of a prompt that has no receipt."""
_SECTIONS = {
    "EXIT STATUS": {
        "0": "Passed, or nothing to do.",
        "1": "Failed, or a receipt is missing.",
        "2": "Refused before any spending.",
        "3": "Could not finish.",
        "130": "Interrupted.",
    },
    "CONFIGURATION": {
        "promptdiff.onCommit": "block (the default), warn or off.",
        "promptdiff.production": "The branch that is in production, if not the remote's default.",
        "promptdiff.protect": "Patterns of the refs that a push checks. All, by default. Every "
        "tag is checked too, unless a pattern starts with refs/tags/.",
        "promptdiff.pushNotes": "Whether a push publishes the receipts. True by default.",
        ".promptdiffconfig": "The team's onCommit, production and protect, as production has them.",
    },
    "ENVIRONMENT": {
        "PROMPTDIFF_HOME": "One folder for the cache, the socket and the logs.",
        "PROMPTDIFF_CACHE_DAYS": "How long a sample is kept. 30 by default.",
        "PROMPTDIFF_CACHE_MB": "The cache's size cap. 1024 by default.",
        "PROMPTDIFF_NO_DAEMON": "If set, commands and hooks run in their own process.",
        "NO_COLOR": "If set, output has no colour.",
    },
}


def man_page() -> str:
    lines = [".TH GIT-PROMPTDIFF 1", ".SH NAME", f"git-promptdiff \\- {DEFAULT.summary}"]
    lines += [".SH SYNOPSIS", ".B git promptdiff", _roff("[OPTIONS] [REV [REV]] [-- PATH...]")]
    lines += [".br", ".B git promptdiff", "COMMAND ...", ".SH DESCRIPTION", _roff(_DESCRIPTION)]
    lines += [".SH OPTIONS", *_arguments(""), ".SH COMMANDS"]
    for name, command in COMMANDS.items():
        lines += [f".SS {name}", _roff(f"{command.summary}."), *_arguments(name)]
    for heading, entries in _SECTIONS.items():
        lines += [f".SH {heading}", *(_entry(term, text) for term, text in entries.items())]
    return "\n".join([*lines, ""])


def _arguments(command: str) -> Iterator[str]:
    for action in parser_for(command).actions():
        if action.dest != "help":
            yield _entry(_synopsis(action), action.help or "")


def _synopsis(action: Action) -> str:
    value = "|".join(action.choices) if action.choices else action.metavar or ""
    return f"{', '.join(action.option_strings)} {value}".strip()


def _entry(term: str, text: str) -> str:
    return f".TP\n\\fB{_roff(term)}\\fR\n{_roff(text)}"


def _roff(text: str) -> str:
    return "\\&" + text.replace("\\", "\\e").replace("-", "\\-")

"""What an import did, as text and as JSON."""

import shlex
import textwrap
from collections.abc import Iterator
from typing import Any

from promptdiff.authoring.importing.importer import Imported

_PLACES_SHOWN = 4


def as_data(source: str, imported: Imported, *, dry_run: bool) -> dict[str, Any]:
    return {
        "file": source,
        "format": imported.format,
        "dryRun": dry_run,
        "tests": imported.tests,
        "checks": imported.checks,
        "written": list(imported.files),
        "suites": imported.suites,
        "paste": imported.paste,
        "pasteInto": imported.paste_into,
        "problems": imported.problems,
        "leftOut": [each._asdict() for each in imported.omissions],
        "changed": [
            {"difference": difference, "places": list(dict.fromkeys(places))}
            for difference, places in imported.changes.items()
        ],
        "notes": imported.notes,
    }


def as_lines(command: list[str], imported: Imported, width: int, *, dry_run: bool) -> Iterator[str]:
    """`command` is what was typed after `import`, the file first."""

    def item(text: str, indent: str = "  ") -> str:
        return textwrap.fill(
            text,
            max(width, 40),
            initial_indent=indent,
            subsequent_indent=f"{indent}  ",
            break_long_words=False,
            break_on_hyphens=False,
        )

    def listed(heading: str, places_of: dict[str, list[str]]) -> Iterator[str]:
        yield from ["", heading] if places_of else []
        for text, places in places_of.items():
            names = list(dict.fromkeys(places))
            more = f", and {len(names) - _PLACES_SHOWN:,} more" if names[_PLACES_SHOWN:] else ""
            yield item(f"{text}.")
            yield item(f"in {', '.join(names[:_PLACES_SHOWN])}{more}", "      ")

    checks = f" and {_counted(imported.checks, 'check')}" if imported.checks else ""
    yield f"{_counted(imported.tests, 'test')}{checks} from {command[0]} ({imported.format})"
    for path in imported.files:
        yield f"  {'Would write' if dry_run else 'Wrote'} {path}"
    if imported.addition:
        yield f"  {'Would add' if dry_run else 'Added'} the scenarios to {imported.addition[0]}"
    reasons: dict[str, list[str]] = {}
    for part, place, reason in imported.omissions:
        reasons.setdefault(f"{part.capitalize()}: {reason}", []).append(place)
    yield from listed("Not carried over", reasons)
    yield from listed("Carried over, with a difference", imported.changes)
    yield from ["", *(item(note, "") for note in imported.notes)] if imported.notes else []
    if imported.problems:
        yield "\nThe suite needs an edit before it can run these tests"
        yield from map(item, imported.problems)
    if imported.paste:
        where = imported.paste_into or "your suite, with the paths made relative to it"
        yield f"\nPut this under `scenarios:` in {where}:\n"
        yield textwrap.indent(imported.paste.rstrip("\n"), "  ")
    steps = [] if dry_run else list(_next_steps(command, imported))
    yield from [""] if steps else []
    for label, step in steps:
        yield f"  {label + ':':22}git promptdiff {shlex.join(step)}"


def _next_steps(command: list[str], imported: Imported) -> Iterator[tuple[str, list[str]]]:
    if imported.paste and not imported.paste_into:
        yield "With no suite yet", ["init", "PROMPT"]
    if imported.paste and not imported.problems:
        yield "Or have it added", ["import", *command, "--suite", imported.paste_into or "SUITE"]
    if imported.suites and imported.has_judges:
        yield "Calibrate the judge", ["calibrate", *imported.suites]
    for suite in imported.suites[:1]:
        yield "Try it", ["measure", "--scenario", suite]


def _counted(count: int, word: str) -> str:
    return f"{count:,} {word}{'s' * (count != 1)}"

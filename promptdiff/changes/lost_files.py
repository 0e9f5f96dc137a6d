"""Refuses a variable that held a file's text, and would now hold a path as its text."""

from collections.abc import Sequence

from promptdiff.changes.matching import Change
from promptdiff.errors import Refusal, in_suite
from promptdiff.suite.reader import WrittenBinding


def refuse_lost_files(change: Change) -> None:
    with in_suite(change.suite.path):
        if change.baseline:
            _refuse(change.baseline.written_bindings, change.suite.arm.written_bindings)
        if change.earlier_bench:
            _refuse(change.earlier_bench.written_bindings, change.suite.bench.written_bindings)


def _refuse(before: Sequence[WrittenBinding], after: Sequence[WrittenBinding]) -> None:
    known = set(before)
    were_files = {each.name for each in before if each.is_file}
    for each in after:
        if each.is_file or each in known:
            continue
        if each._replace(is_file=True) in known or (each.name in were_files and each.is_path_like):
            raise Refusal(
                f"`render.vars.{each.name}` held a file's text, but no file is named "
                f'"{each.value}" now, so those words would be sent in its place. Give the new path '
                f"of the file, or write {{text: {each.value}}} if you mean the words."
            )

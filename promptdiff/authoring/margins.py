"""Lays a prompt's instructions out by line."""

from collections.abc import Iterator
from itertools import groupby

from promptdiff.authoring.instructions import Prompt
from promptdiff.contracts.probes import Instruction, Line, Row, Status

_WORST_FIRST: tuple[Status, ...] = ("unguarded", "unknown", "guarded")


def rows_of(prompt: Prompt) -> Iterator[Row]:
    """Of a file of code or data, only the lines that hold an instruction."""
    for path, text in prompt.texts.items():
        pending = [(n, i.span) for n, i in enumerate(prompt.instructions) if i.path == path][::-1]
        start = 0
        for number, line in enumerate(text.rstrip("\n").split("\n"), 1):
            end = start + len(line)
            here: list[tuple[int, int]] = []  # each instruction, and where its row starts
            while pending and pending[-1][1].start < end:
                here.append((pending[-1][0], pending[-1][1].start if here else start))
                if pending[-1][1].end > end:
                    break
                pending.pop()
            for (instruction, left), (_, right) in zip(here, [*here[1:], (0, end)], strict=False):
                yield Row(path=path, line=number, text=text[left:right], instruction=instruction)
            if not here and path in prompt.whole_files:
                yield Row(path=path, line=number, text=line, instruction=None)
            start = end + 1


def lines_of(rows: list[Row], instructions: list[Instruction]) -> Iterator[Line]:
    for (path, line), parts in groupby(rows, lambda row: (row.path, row.line)):
        if here := [instructions[row.instruction] for row in parts if row.instruction is not None]:
            yield Line(
                path=path,
                line=line,
                status=min((each.status for each in here), key=_WORST_FIRST.index),
                scenarios=list(dict.fromkeys(name for each in here for name in each.scenarios)),
            )

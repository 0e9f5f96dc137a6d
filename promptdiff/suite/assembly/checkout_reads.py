"""Finds an edited input that a program opens in the checkout, for both sides alike.

$PROMPTDIFF_CHECKOUT shows each side its own inputs. A full path, or an editable install of a
package that is not among them, still leads to the checkout.
"""

import glob
import os
import posixpath
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

from promptdiff.suite.arm.program import Program


@contextmanager
def edits_opened(
    old: Program | None, new: Program | None, environment: Mapping[str, str]
) -> Iterator[set[str]]:
    """When the block ends, the set has the edited inputs that were opened in the checkout."""
    found: set[str] = set()
    if not (inputs := edited_places(old, new, environment)):
        yield found
        return
    from promptdiff.files.watching import watching

    with watching(inputs) as opened:
        yield found
        found.update(inputs[place] for place in opened())


def edited_places(
    old: Program | None, new: Program | None, environment: Mapping[str, str]
) -> dict[str, str]:
    """The inputs that differ, each by the places in the checkout where it could be read."""
    if not (old and new):
        return {}
    return {
        place: file
        for file in _edited(old, new)
        for place in _with_bytecode(new.source.on_disk(file), environment)
    }


def _edited(old: Program, new: Program) -> Collection[str]:
    """A deleted file cannot be watched, so the inputs beside it stand in for it."""
    emptied = {posixpath.dirname(file) for file in old.files if new.source.kind(file) is None}
    return [
        file
        for file in new.files
        if posixpath.dirname(file) in emptied
        or old.source.kind(file) != "file"
        or old.source.content_id(file) != new.source.content_id(file)
    ]


def _with_bytecode(place: str, environment: Mapping[str, str]) -> Iterator[str]:
    """Python does not open a module whose compiled copy is up to date."""
    yield place
    folder, name = os.path.split(place)
    if name.endswith(".py"):
        prefix = environment.get("PYTHONPYCACHEPREFIX")
        compiled = prefix + folder if prefix else f"{folder}/__pycache__"
        yield from glob.glob(glob.escape(f"{compiled}/{name.removesuffix('.py')}") + ".*.pyc")

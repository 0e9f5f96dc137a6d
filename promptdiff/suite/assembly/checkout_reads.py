"""Finds an edited input that a build command took from the checkout, for both sides alike.

$PROMPTDIFF_CHECKOUT shows each side its own inputs. A full path, or a link such as a workspace's
in node_modules, still leads to the checkout. Then the requests hold the file's text, although the
command prints the same without the file. An input that is never read leaves no text in them.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from promptdiff.suite.arm.build import BuildCommand

Phrase = tuple[str, ...]

_WORD = re.compile(r"\d+\.\d+|\w+")
_LONGEST = 3  # words


def read_from_checkout(
    old: BuildCommand,
    new: BuildCommand,
    *,
    before: Any,
    after: Any,
    given: Any,
    prints_same: Callable[[BuildCommand], bool],
) -> Iterator[str]:
    """`before` and `after` are each side's requests, and `given` the scenarios, as plain data."""
    edited = new.edited_since(old)
    phrases = {file: (_phrases(_text(old, file)), _phrases(_text(new, file))) for file in edited}
    wanted = set().union(*chain.from_iterable(phrases.values()))
    in_before, in_after = _found(wanted, _texts(before)), _found(wanted, _texts(after))
    for file, (was, now) in phrases.items():
        if (now - was) & (in_after - in_before) or (was - now) & (in_before - in_after):
            continue  # each side has its own version
        # One or two words are too likely to be there by chance, unless they are the edit.
        telling = {each for each in was | now if len(each) == _LONGEST} | (was ^ now)
        held = telling & in_before & in_after
        held -= _found(held, chain([new.command], _texts(given)))
        if not held:
            continue
        # Another input may have the same words. Those with the rarest phrase are left out too.
        holding = {each: _found(held, [_text(new, each)]) for each in new.files if each != file}
        holders = ([each for each in holding if phrase in holding[each]] for phrase in sorted(held))
        left_out = (file, *min(holders, key=len))
        kept = tuple(each for each in new.files if each not in left_out)
        if prints_same(replace(new, files=kept, left_out=left_out)):
            yield file


def _text(build: BuildCommand, file: str) -> str:
    data = build.source.read(file) if file in build.files else b""
    return re.sub(r"\\[nrt]", "\n", data.decode(errors="replace"))


def _phrases(text: str) -> set[Phrase]:
    """Each run of three words in a line, string or value, and each of those that is shorter."""
    parts = (_WORD.findall(part) for part in re.split(r"[\n\"'`:=,{}]", text))
    return {run for words in parts if words for run in _runs(words, min(len(words), _LONGEST))}


def _found(wanted: set[Phrase], texts: Iterable[str]) -> set[Phrase]:
    found: set[Phrase] = set()
    for words in map(_WORD.findall, set(texts) if wanted else ()):
        for length in range(1, _LONGEST + 1):
            found |= wanted.intersection(_runs(words, length))
    return found


def _runs(words: list[str], length: int) -> Iterator[Phrase]:
    return zip(*(words[start:] for start in range(length)), strict=False)


def _texts(data: Any) -> Iterator[str]:
    if isinstance(data, dict):
        data = [value for key, value in data.items() if key not in ("role", "type")]
    if isinstance(data, list | tuple):
        for item in data:
            yield from _texts(item)
    elif data is not None:
        yield str(data)

"""Picks some rows of many, so that a rare kind of input is not crowded out by a common one."""

import random
import re
import zlib
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")

_BUCKETS = 512
_WORDS_READ = 200
_MOST_CANDIDATES = 20_000
_MOST_PICKED_APART = 500


def varied(rows: Sequence[T], count: int, text_of: Callable[[T], str]) -> list[T]:
    """`count` of the rows, in their order. The same rows always give the same choice.

    Half are each the least like those before it in wording, which finds the rare kinds. The rest
    are drawn at random, which keeps the common kinds common.
    """
    if len(rows) <= count:
        return list(rows)
    shuffled = random.Random(0).sample(range(len(rows)), len(rows))
    candidates = shuffled[:_MOST_CANDIDATES]
    texts = [text_of(rows[number]) for number in candidates]
    apart = _least_alike(texts, min(count // 2 + 1, _MOST_PICKED_APART))
    chosen = list(dict.fromkeys([*(candidates[place] for place in apart), *shuffled]))
    return [rows[number] for number in sorted(chosen[:count])]


def _least_alike(texts: list[str], count: int) -> list[int]:
    import numpy

    words = numpy.zeros((len(texts), _BUCKETS), numpy.float32)
    for vector, text in zip(words, texts, strict=True):
        # Numbers are left out: two tickets that differ in an order number are of one kind.
        found = re.findall(r"[\u3040-\u9fff]|[^\W\d\u3040-\u9fff]+", text.casefold())
        vector[[zlib.crc32(word.encode()) % _BUCKETS for word in found[:_WORDS_READ] or [""]]] = 1
    words /= numpy.linalg.norm(words, axis=1, keepdims=True)
    likeness, picked = numpy.zeros(len(texts), numpy.float32), []
    for _ in range(count):
        picked.append(place := int(likeness.argmin()))
        likeness = numpy.maximum(likeness, words @ words[place])
        likeness[place] = numpy.inf
    return picked

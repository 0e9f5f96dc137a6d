"""Regular expressions in JavaScript's syntax, searched under a deadline."""

import re
from functools import lru_cache

import regex

from promptdiff.errors import Refusal
from promptdiff.graders.matching.cells import PLACEHOLDER, Row, cell, filled
from promptdiff.graders.matching.quoting import one_line
from promptdiff.graders.matching.time_limit import LIMIT_S, TooSlow, seconds_left
from promptdiff.graders.protocol import GraderError

_TOKEN = re.compile(
    r"""\\u\{[0-9a-fA-F]{1,6}\} | \\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}
      | \\[pP]\{[^{}]*\} | \\k<\w+> | \\c[A-Za-z] | \\. | \{[0-9]{1,9}(?:,[0-9]*)?\}
      | \[:[a-z]+:\] | .""",
    re.VERBOSE | re.DOTALL,
)
_MEANINGLESS_ESCAPES = frozenset("\\" + letter for letter in "ceijkloqyCEFHIJLOQTVY")
_NO_CHARACTER = r"\P{Any}"  # around a cell in a class, which may be blank or stand beside a -
_MOST_REPEATS = 100_000
# ECMA-262's meanings. In a class, each stands between two empty sets, so that a - beside it is a -.
_CLASSES = {
    r"\d": "0-9",
    r"\D": r"\x00-/:-\U0010ffff",
    r"\w": "0-9A-Z_a-z",
    r"\W": r"\x00-/:-@\[-\^`\{-\U0010ffff",
    r"\s": r"\t-\r\p{Zs}\u2028\u2029\ufeff",
    r"\S": r"\x00-\x08\x0e-\x1f!-\x9f\xa1-\u167f\u1681-\u1fff\u200b-\u2027\u202a-\u202e"
    r"\u2030-\u205e\u2060-\u2fff\u3001-\ufefe\uff00-\U0010ffff",
}
_EXACT_IN_CLASS = {name: f"{_NO_CHARACTER}{each}{_NO_CHARACTER}" for name, each in _CLASSES.items()}
_EXACT = {name: f"[{each}]" for name, each in _CLASSES.items()} | {
    r"\b": r"(?a:\b)",
    r"\B": r"(?a:\B)",
    ".": r"[^\n\r\u2028\u2029]",
    "$": r"\Z",
}


class Pattern:
    def __init__(
        self, source: str, row: Row | None = None, *, ignore_case: bool = False, exact: bool = False
    ) -> None:
        r"""With `exact`, as JSON Schema demands, \d, \w and \b are ASCII, and $ is the very end."""
        self._exact = exact
        self._source = source
        self._row = row or {}
        self._flags = regex.IGNORECASE | regex.FULLCASE if ignore_case else 0
        self.shown = f"/{one_line(filled(source, self._row))}/"
        # A cell cannot change the syntax, so one check serves every row of a dataset.
        if fault := _fault(source, bool(row)):
            raise Refusal(f"the regex /{one_line(source)}/ is not valid: {fault}")

    def found_in(self, text: str) -> bool:
        pieces = _translate(self._source, bool(self._row), self._exact)
        expression = "".join(
            _literal(cell(piece, self._row)) if index % 2 else piece
            for index, piece in enumerate(pieces)
        )
        try:
            compiled = _compile(expression, self._flags)
            timeout = max(seconds_left(), 0.001)
            return compiled.search(text, timeout=timeout, concurrent=True) is not None
        except regex.error as error:
            raise GraderError(f"the regex {self.shown} is not valid: {error}") from None
        except (TimeoutError, MemoryError):
            raise TooSlow(
                f"the regex {self.shown} did not finish within {LIMIT_S:g} s on "
                f"{len(text):,} characters. Rewrite repeats that can match the same text "
                "in many ways, such as (a|aa)+"
            ) from None


def _literal(text: str) -> str:
    # By code point: a digit must not extend a preceding \1, nor a letter a (?flag).
    return "".join(f"\\U{ord(character):08x}" for character in text)


@lru_cache(maxsize=1024)
def _compile(expression: str, flags: int) -> regex.Pattern[str]:
    return regex.compile(expression, flags, cache_pattern=False)


@lru_cache(maxsize=1024)
def _fault(source: str, has_row: bool) -> str | None:
    try:
        pieces = _translate(source, has_row)
        _compile("".join("x" if index % 2 else piece for index, piece in enumerate(pieces)), 0)
    except regex.error as error:
        return str(error).partition(" at position")[0]  # a position in the translation
    except (RecursionError, OverflowError, ValueError):
        return "it is nested too deeply or holds a number that is out of range"
    return None


@lru_cache(maxsize=1024)
def _translate(source: str, has_row: bool, exact: bool = False) -> tuple[str, ...]:
    """The `regex` module's spelling, alternating with the placeholders."""
    pieces = [""]
    in_class = False
    sizes = [[0, 0]]  # for each open group: its unrolled size, and its last item's
    position = 0
    while match := (has_row and PLACEHOLDER.match(source, position)) or _TOKEN.match(
        source, position
    ):
        token, position = match[0], match.end()
        if match.re is PLACEHOLDER:
            pieces[-1] += _NO_CHARACTER if in_class else "(?:"
            pieces += [token, _NO_CHARACTER if in_class else ")"]
        elif in_class:
            in_class = token != "]"
            pieces[-1] += (exact and _EXACT_IN_CLASS.get(token)) or _spelling(token)
        elif token == "[" and source.startswith(("]", "^]"), position):
            pieces[-1] += "(?!)" if source[position] == "]" else r"[\s\S]"
            position = source.index("]", position) + 1
        else:
            in_class = token == "["
            pieces[-1] += (exact and _EXACT.get(token)) or _spelling(token)
            _count_repeats(token, sizes)
    return tuple(pieces)


def _spelling(token: str) -> str:
    if token == "{":
        return r"\{"  # or x{e} would ask for fuzzy matching
    if token in _MEANINGLESS_ESCAPES:
        return token[1]
    if token.startswith("\\u{"):
        return _literal(chr(int(token[3:-1], 16)))
    if token.startswith("\\u") and len(token) > 2:
        return _literal(bytes.fromhex(token.replace("\\u", "")).decode("utf-16-be"))
    if token.startswith("\\k<"):
        return f"(?P={token[3:-1]})"
    if token.startswith("\\c"):
        return _literal(chr(ord(token[2]) % 32))
    return token


def _count_repeats(token: str, sizes: list[list[int]]) -> None:
    """Compiling unrolls {N}, with no timeout, so ((a{999}){999}){999} would fill the memory."""
    if token == "(":
        sizes.append([0, 0])
    elif token.startswith("{") and len(token) > 1:
        total, last = sizes[-1]
        unrolled = last * max(int(token[1:-1].partition(",")[0]), 1)
        sizes[-1] = [total - last + unrolled, unrolled]
    else:
        last = sizes.pop()[0] if token == ")" and len(sizes) > 1 else 1
        sizes[-1] = [sizes[-1][0] + last, last]
    if sizes[-1][0] > _MOST_REPEATS:
        raise regex.error(f"its repeat counts multiply to more than {_MOST_REPEATS:,}")

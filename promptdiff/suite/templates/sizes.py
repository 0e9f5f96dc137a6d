"""Upper bounds on the text that an operation can make from small operands."""

import re
from collections.abc import Mapping, Sequence, Sized
from string import Formatter
from typing import Any

# Their numbers are widths or counts.
_PADDERS = ("center", "ljust", "rjust", "zfill", "batch", "slice", "to_bytes")
_PERCENT_SPECIFIER = re.compile(r"%(?:%|(?:\([^()]*\))?([-#+ \d.*]*))")
# Arithmetic on a number takes far longer than copying text of its length.
_CHARACTERS_PER_BIT = 1000


def numbers_in(specifier: str) -> int:
    """The width and precision that a format specifier asks for, together."""
    return sum(int(digits.lstrip("0")[:18] or 0) for digits in re.findall(r"\d+", specifier))


def size_of_power(base: Any, exponent: Any) -> int:
    whole = isinstance(base, int) and isinstance(exponent, int) and abs(base) > 1
    return base.bit_length() * exponent * _CHARACTERS_PER_BIT if whole else 0


def size_of_product(left: Any, right: Any) -> int:
    whole = isinstance(left, int) and isinstance(right, int)
    return (left.bit_length() + right.bit_length()) * _CHARACTERS_PER_BIT if whole else 0


def size_of_result(name: str, subject: Any, arguments: Sequence[Any]) -> int:
    """For a filter or method of this name. 0 if the result is at most a few times its input."""
    if name in _PADDERS:
        return _largest_number(arguments)
    if name == "round":
        return size_of_power(10, _largest_number(arguments))
    if name == "join":
        return _length(subject) * max(map(_length, arguments), default=0)
    if name == "replace" and len(arguments) > 1:
        return str(subject).count(str(arguments[0])) * len(str(arguments[1]))
    if name in ("format", "format_map"):
        specifiers = [each for _, _, each, _ in Formatter().parse(subject) if each is not None]
        return _size_of_format(specifiers, arguments)
    if name == "%":
        return _size_of_format(_PERCENT_SPECIFIER.findall(str(subject)), arguments)
    if name not in ("indent", "wordwrap", "expandtabs", "tojson", "translate", "urlize"):
        return 0
    text, added = str(subject), _longest_text(arguments)
    if name == "indent":
        return (len(text.splitlines()) + 1) * max(added, _largest_number(arguments))
    if name == "expandtabs":
        return text.count("\t") * _largest_number(arguments)
    return len(text) * max(added, _largest_number(arguments) if name == "tojson" else 0)


def _size_of_format(specifiers: list[str], arguments: Sequence[Any]) -> int:
    size = sum(map(numbers_in, specifiers)) + len(specifiers) * _longest_text(arguments)
    computed_widths = sum("*" in each or "{" in each for each in specifiers)
    return size + (computed_widths and computed_widths * numbers_in(str(arguments)))


def _largest_number(arguments: Sequence[Any]) -> int:
    return max((abs(each) for each in arguments if isinstance(each, int)), default=0)


def _longest_text(value: Any) -> int:
    if isinstance(value, list | tuple | dict):
        return max(
            map(_longest_text, value.values() if isinstance(value, Mapping) else value), default=0
        )
    return len(value) if isinstance(value, str) else 0


def _length(value: Any) -> int:
    return len(value) if isinstance(value, Sized) else 0

"""Scenarios' names as parts of file names."""

import re
from itertools import count

_LONGEST_SLUG = 200


def slugs_of(names: list[str]) -> list[str]:
    """File names for the scenarios. Names that would share one get a number."""
    plain = [
        re.sub(r"[^a-z0-9_-]+", "-", name.lower()).strip("-")[:_LONGEST_SLUG] or "scenario"
        for name in names
    ]
    reserved, taken = set(plain), dict[str, None]()
    numbers = {slug: count(2) for slug in plain}
    for slug in plain:
        numbered = (f"{slug}-{number}" for number in numbers[slug])
        free = next(each for each in numbered if each not in reserved) if slug in taken else slug
        taken[free] = None
    return list(taken)

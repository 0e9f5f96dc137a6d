"""A list of numbers that remembers its summaries, since the rule reads them after every round."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property

NOTHING = 1e-12  # stands for 0 in a logarithm or a ratio


def mean(values: Sequence[float]) -> float:
    return math.fsum(values) / len(values)


class Numbers(list[float]):
    def __init__(self, values: Iterable[float | None]) -> None:
        super().__init__(value for value in values if value is not None)
        self.mean = mean(self) if self else 0.0

    @cached_property
    def squares(self) -> float:
        """The sum of squared distances from the mean."""
        return sum((value - self.mean) ** 2 for value in self)

    @cached_property
    def logs(self) -> "Numbers":
        return Numbers(math.log(max(value, NOTHING)) for value in self)
